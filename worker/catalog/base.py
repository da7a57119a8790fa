"""What the built-in catalogs share: one current snapshot, checked against a scope.

What is valid depends on the runtime: on its providers, tools and data sources. So a catalog belongs
to the runtime that takes it, and until that one is closed others get views of its definitions.
"""

import copy
import threading
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self

from worker.catalog.definition import IntentDefinition
from worker.catalog.scope import Scope
from worker.catalog.snapshot import Snapshot
from worker.checks.registries import TypeRegistry, ValidatorRegistry
from worker.concurrency.listeners import Listeners
from worker.errors import DefinitionError, Problem


class CheckedCatalog(ABC):
    def __init__(self, types: TypeRegistry | None, validators: ValidatorRegistry | None) -> None:
        self._snapshot = Snapshot()
        self._listeners: Listeners[Snapshot] = Listeners()
        # Held while listeners run, so that they see snapshots in order; they may call back in.
        self._lock = threading.RLock()
        self._views: weakref.WeakSet[Any] = weakref.WeakSet([self])  # shared, like the lock
        self.is_in_use = False  # by a runtime that has not been closed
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

    def checked_against(self, scope: Scope) -> Self:
        """This catalog, or a view of it, for the runtime that has this scope."""
        with self._lock:
            view = self
            if self.is_in_use:
                view = copy.copy(self)
                view._listeners = Listeners()
            former = view.scope
            try:
                view._adopt(scope)
                view._recheck(everything=True)
            except DefinitionError:
                view.scope = former
                raise
            view.is_in_use = True
            self._views.add(view)
            return view

    def _adopt(self, scope: Scope) -> None:
        self.scope = scope
        for registry in (scope.types, scope.validators):
            registry.changes.subscribe_weakly(self._on_registered)

    def _on_registered(self, _: None) -> None:
        with self._lock:
            self._recheck(everything=False)

    @abstractmethod
    def _recheck(self, *, everything: bool) -> None:
        """With `everything` the scope was replaced. Without, it gained a type or a validator."""

    def _publish(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._listeners.notify(snapshot)
