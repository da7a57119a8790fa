"""The counts of one intent version: plain numbers, turned into series only at a scrape."""

from bisect import bisect_left
from collections import defaultdict
from typing import Any, get_args

from worker import strictjson
from worker.catalog.intent import Intent
from worker.providers.calls import Cause
from worker.providers.gateway import Target
from worker.runtime.events import Finished, ModelCalled
from worker.runtime.result import Reason

BOUNDS = (0.01, 0.05, 0.1, 0.25, 0.5, 1, 2, 4, 8, 15, 30, 60, 120, 300, 600)
_UNRESOLVED = ("invalid_request", "unknown_intent", "not_allowed", "too_large")
_MOST_ENUM_VALUES = 200
Labels = tuple[str, ...]


def label(value: Any) -> str:
    return value if isinstance(value, str) else strictjson.dumps(value)


class Histogram:
    def __init__(self) -> None:
        self.counts = [0] * (len(BOUNDS) + 1)
        self.sum = 0.0

    def observe(self, seconds: float) -> None:
        self.counts[bisect_left(BOUNDS, seconds)] += 1
        self.sum += seconds


class Tally:
    def __init__(self) -> None:
        self.counters: dict[str, dict[Labels, float]] = defaultdict(lambda: defaultdict(int))
        self.duration = Histogram()
        self.queue = Histogram()
        self.intent: Intent | None = None
        self._values: frozenset[str] = frozenset()

    def start_at_zero(self, intent: Intent | None, targets: list[Target]) -> None:
        """`rate` and `increase` miss the first event of a series that appears with it."""
        self.intent = intent
        known: dict[str, list[Labels]] = {"requests": [(reason,) for reason in _UNRESOLVED]}
        if intent:
            flags = ("true", "false")
            models = [(target.lane.name, target.model) for target in targets]
            enum = intent.shape.current().enum or ()
            self._values = frozenset(map(label, enum if len(enum) <= _MOST_ENUM_VALUES else ()))
            known = {
                "requests": [(outcome,) for outcome in ("success", *get_args(Reason))],
                "attempts": [(passed, first) for passed in flags for first in flags],
                "issues": [("rule", code) for r in intent.rules for code in r.codes.values()],
                "model_calls": [(*m, str(status)) for m in models for status in ("ok", *Cause)],
                "tokens": [(*m, kind) for m in models for kind in ("input", "output")],
                "cost": list(models),
                "values": [(value,) for value in sorted(self._values)],
                "memory_hits": [()],
            }
        for name, series in known.items():
            for labels in series:
                self.counters[name][labels] += 0

    def count_call(self, call: ModelCalled) -> None:
        counters, provider, model = self.counters, call.provider, call.model
        counters["model_calls"][provider, model, call.status] += 1
        tokens = counters["tokens"]
        tokens[provider, model, "input"] += call.input_tokens or 0
        tokens[provider, model, "output"] += call.output_tokens or 0
        if call.cost:
            counters["cost"][provider, model] += call.cost

    def count_result(self, event: Finished) -> None:
        counters, result = self.counters, event.result
        counters["requests"][result.outcome,] += 1
        for attempt in result.attempts:
            passed, first = "true" if attempt.passed else "false", attempt.number == 1
            counters["attempts"][passed, "true" if first else "false"] += 1
        for issue in result.issues:
            counters["issues"][issue.source, issue.code] += 1
        if result.from_memory:
            counters["memory_hits"][()] += 1
        if self._values and result.success and (value := label(result.value)) in self._values:
            counters["values"][value,] += 1
        self.duration.observe(result.duration_ms / 1000)
        if event.queue_seconds is not None:
            self.queue.observe(event.queue_seconds)
