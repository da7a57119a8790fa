"""Where a record stands in a fair route's queue."""

from weakref import WeakKeyDictionary

from worker.catalog.intent import Intent
from worker.kafka.consuming.fairness import AT_ONCE, Standing
from worker.records.reading import Read
from worker.runtime.engine import Engine
from worker.runtime.request import Request


class Standings:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._priorities: WeakKeyDictionary[Intent, int] = WeakKeyDictionary()

    def of(self, read: Read) -> Standing:
        """By the definition that it would get now. It runs on the one that it gets at its turn."""
        if not isinstance(request := read.outcome, Request):
            return AT_ONCE
        try:
            snapshot = self._engine.catalog.snapshot
            intent = snapshot.resolve(request.intent, request.version, key=request.canary_key)
        except Exception:  # its run meets the same, and says so
            return AT_ONCE
        if (priority := self._priorities.get(intent)) is None:
            priority = self._priorities[intent] = intent.describe().priority
        return Standing(priority, request.tenant)
