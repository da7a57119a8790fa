"""A catalog that code fills: for tests, and as the front of a database."""

from collections.abc import Iterable
from typing import Any

from worker.catalog.base import CheckedCatalog
from worker.catalog.definition import IntentDefinition
from worker.catalog.intent import Intent
from worker.catalog.snapshot import Snapshot
from worker.checks.registries import TypeRegistry, ValidatorRegistry
from worker.errors import DefinitionError, Problem

Definition = IntentDefinition | dict[str, Any]


class InMemoryCatalog(CheckedCatalog):
    """Thread-safe. A change with problems raises DefinitionError and changes nothing."""

    def __init__(
        self,
        definitions: Iterable[Definition] = (),
        *,
        types: TypeRegistry | None = None,
        validators: ValidatorRegistry | None = None,
    ) -> None:
        super().__init__(types, validators)
        self._intents: dict[tuple[str, str], Intent] = {}
        self.add(*definitions)

    def add(self, *definitions: Definition) -> None:
        """A name and version that is already here is a problem."""
        with self._lock:
            self._store(self._with(self._intents, definitions, replace=False))

    def replace(self, *definitions: Definition) -> None:
        """Adds each, in place of the one with its name and version if there is one."""
        with self._lock:
            self._store(self._with(self._intents, definitions, replace=True))

    def remove(self, name: str, version: str | None = None) -> None:
        """One version, or all of them. Raises IntentNotFoundError."""
        with self._lock:
            self._snapshot.find(name, version)
            gone = {k for k in self._intents if k[0] == name.lower() and version in (None, k[1])}
            self._store({key: kept for key, kept in self._intents.items() if key not in gone})

    def _with(
        self, base: dict[tuple[str, str], Intent], definitions: Iterable[Definition], replace: bool
    ) -> dict[tuple[str, str], Intent]:
        intents, problems = dict(base), list[Problem]()
        for definition in definitions:
            try:
                intent = Intent.from_code(definition, self.scope)
            except DefinitionError as error:
                problems += error.problems
                continue
            key = intent.name.lower(), intent.version
            if key in intents and not replace:
                message = f"{intent.name} version {intent.version} is already in the catalog."
                problems.append(Problem(intent.source, None, message, intent.name))
            intents[key] = intent
        if problems:
            raise DefinitionError(problems)
        return intents

    def _store(self, intents: dict[tuple[str, str], Intent]) -> None:
        self._intents = intents
        self._publish(Snapshot(intents.values()))

    def _recheck(self, *, everything: bool) -> None:
        if everything:
            definitions = [intent.describe() for intent in self._intents.values()]
            self._store(self._with({}, definitions, replace=False))
