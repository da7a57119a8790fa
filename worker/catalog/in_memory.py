"""A catalog that code fills: for tests, and as the front of a database."""

from collections.abc import Iterable
from typing import Any

from worker.catalog.base import CheckedCatalog
from worker.catalog.definition import IntentDefinition
from worker.catalog.intent import Intent
from worker.catalog.linking import linked
from worker.catalog.snapshot import Snapshot
from worker.checks.registries import TypeRegistry, ValidatorRegistry
from worker.errors import DefinitionError, Problem

Definition = IntentDefinition | dict[str, Any]
_Key = tuple[str, str]  # the name in lower case, and the version


class InMemoryCatalog(CheckedCatalog):
    """Thread-safe. A change with problems raises DefinitionError and changes nothing.

    Where runtimes share the catalog, a definition need be valid for only one of them.
    """

    def __init__(
        self,
        definitions: Iterable[Definition] = (),
        *,
        types: TypeRegistry | None = None,
        validators: ValidatorRegistry | None = None,
    ) -> None:
        super().__init__(types, validators)
        self._definitions: dict[_Key, IntentDefinition] = {}  # shared by all views
        self._checked: dict[_Key, Intent | DefinitionError] = {}
        self.add(*definitions)

    def add(self, *definitions: Definition) -> None:
        """A name and version that is already here is a problem."""
        self._put(definitions, replace=False)

    def replace(self, *definitions: Definition) -> None:
        """Adds each, in place of the one with its name and version if there is one."""
        self._put(definitions, replace=True)

    def remove(self, name: str, version: str | None = None) -> None:
        """One version, or all of them. Raises IntentNotFoundError."""
        with self._lock:
            named = [key for key in self._definitions if key[0] == name.lower()]
            gone = {key for key in named if version in (None, key[1])}
            if not gone:
                self._snapshot.find(name, version)  # raises, with suggestions
            for key in gone:
                del self._definitions[key]
            for view in list(self._views):
                view._store({k: kept for k, kept in view._checked.items() if k not in gone})

    def _put(self, definitions: Iterable[Definition], replace: bool) -> None:
        with self._lock:
            checked = {view: view._checked.copy() for view in (self, *self._views)}
            added, problems = dict[_Key, IntentDefinition](), list[Problem]()
            for definition in definitions:
                found = {view: view._check(definition) for view in checked}
                deciding = [found[view] for view in found if view.is_in_use] or [found[self]]
                intent = next((one for one in deciding if isinstance(one, Intent)), None)
                if intent is None:
                    problems += _problems(deciding[:1])
                    continue
                if intent.catalog_key in checked[self] and not replace:
                    message = f"{intent.name} version {intent.version} is already in the catalog."
                    problems.append(Problem(intent.source, None, message, intent.name))
                added[intent.catalog_key] = intent.describe()
                for view in checked:
                    checked[view][intent.catalog_key] = found[view]
            if not problems:
                now = self._linked(checked[self]).problems
                known = {*self.problems, *_problems(checked[self].values())}
                problems = [problem for problem in now if problem not in known]
            if problems:
                raise DefinitionError(problems)
            self._definitions.update(added)
            for view in checked:
                view._store(checked[view])

    def _check(self, definition: Definition) -> Intent | DefinitionError:
        try:
            return Intent.from_code(definition, self.scope)
        except DefinitionError as error:
            return error.with_traceback(None)

    def _store(self, checked: dict[_Key, Intent | DefinitionError]) -> None:
        self._checked = checked
        self._publish(self._linked(checked))

    def _linked(self, checked: dict[_Key, Intent | DefinitionError]) -> Snapshot:
        intents = [one for one in checked.values() if isinstance(one, Intent)]
        earlier = {one.catalog_key: one for one in self._snapshot if one.scope is self.scope}
        return linked(intents, _problems(checked.values()), lambda i: earlier.get(i.catalog_key))

    def _recheck(self, *, everything: bool) -> None:
        if everything or self.problems:
            checked = {key: self._check(one) for key, one in self._definitions.items()}
            if everything and (problems := self._linked(checked).problems):
                raise DefinitionError(problems)
            self._store(checked)


def _problems(checked: Iterable[Intent | DefinitionError]) -> list[Problem]:
    return [p for one in checked if isinstance(one, DefinitionError) for p in one.problems]
