"""What the built-in catalogs share: one current snapshot, checked against a scope."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable

from worker.catalog.definition import IntentDefinition
from worker.catalog.scope import Scope
from worker.catalog.snapshot import Snapshot
from worker.checks.registries import TypeRegistry, ValidatorRegistry
from worker.concurrency.listeners import Listeners
from worker.errors import Problem


class CheckedCatalog(ABC):
    def __init__(self, types: TypeRegistry | None, validators: ValidatorRegistry | None) -> None:
        self._snapshot = Snapshot()
        self._listeners: Listeners[Snapshot] = Listeners()
        # Held while listeners run, so that they see snapshots in order; they may call back in.
        self._lock = threading.RLock()
        self._subscriptions: list[Callable[[], None]] = []
        self._adopt(Scope(types or TypeRegistry(), validators or ValidatorRegistry()))

    @property
    def snapshot(self) -> Snapshot:
        return self._snapshot

    @property
    def problems(self) -> tuple[Problem, ...]:
        return self.snapshot.problems

    def subscribe(self, callback: Callable[[Snapshot], object]) -> Callable[[], None]:
        return self._listeners.subscribe(callback)

    def describe(self, name: str, version: str | None = None) -> IntentDefinition:
        """A copy to edit."""
        return self.snapshot.describe(name, version)

    def check_against(self, scope: Scope) -> None:
        """A runtime calls this with its providers and registries."""
        with self._lock:
            self._adopt(scope)
            self._recheck(everything=True)

    def _adopt(self, scope: Scope) -> None:
        for unsubscribe in self._subscriptions:
            unsubscribe()
        self.scope = scope
        self._subscriptions = [
            registry.changes.subscribe(self._on_registered)
            for registry in (scope.types, scope.validators)
        ]

    def _on_registered(self, _: None) -> None:
        with self._lock:
            self._recheck(everything=False)

    @abstractmethod
    def _recheck(self, *, everything: bool) -> None:
        """The scope is another, or, without `everything`, has gained a type or a validator."""

    def _publish(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._listeners.notify(snapshot)
