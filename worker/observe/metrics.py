"""Prometheus metrics. No label ever comes from a request, so their number is the catalog's."""

import asyncio
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate
from types import SimpleNamespace
from typing import Any, cast

from prometheus_client import PROCESS_COLLECTOR, generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)

from worker.catalog.intent import Intent
from worker.catalog.snapshot import Snapshot
from worker.errors import UnknownNameError
from worker.observe.tally import BOUNDS, Tally
from worker.runtime.engine import Engine
from worker.runtime.events import Event, Finished, ModelCalled, Skipped

_VERSION = ("intent", "version")
_COUNTERS = {
    "requests": ("Documents delivered.", ("outcome",)),
    "attempts": ("Attempts that finished their checks.", ("passed", "first")),
    "issues": ("Findings in delivered documents.", ("source", "code")),
    "model_calls": ("Calls sent, turned-away ones included.", ("provider", "model", "status")),
    "tokens": ("Tokens that providers reported.", ("provider", "model", "kind")),
    "cost": ("Spend, in the currency of the configured prices.", ("provider", "model")),
    "values": ("Accepted answers of enum shapes.", ("value",)),
    "memory_hits": ("Results that came from memory.", ()),
}
_HISTOGRAMS = {
    "duration": "From the start of a run to its result.",
    "queue": "From a record's timestamp to the start of its run.",
}
_EDGES = [*(str(float(bound)) for bound in BOUNDS), "+Inf"]
Readings = Callable[[], Iterable[tuple[tuple[str, ...], float]]]


class Metrics:
    """An observer. Gauges are read when a scrape asks."""

    def __init__(self, engine: Engine, routes: Iterable[str]) -> None:
        self.lag: Readings = tuple
        self.oldest_request: Readings = tuple
        self._engine = engine
        self._tallies = {("", ""): Tally()}
        self._tallies["", ""].start_at_zero(None, [])
        self._skipped = dict.fromkeys(routes, 0)
        self._reloads = 0
        engine.catalog.subscribe(self._on_reload)

    def _on_reload(self, _: Snapshot) -> None:
        self._reloads += 1

    def __call__(self, event: Event) -> None:
        if isinstance(event, ModelCalled):
            self._tally((event.intent.name, event.intent.version)).count_call(event)
        elif isinstance(event, Finished):
            intent = event.result.intent
            self._tally((intent.name, intent.version) if intent else ("", "")).count_result(event)
        elif isinstance(event, Skipped):
            self._skipped[event.route] += 1

    def _tally(self, key: tuple[str, str]) -> Tally:
        if key not in self._tallies:
            self._tallies[key] = Tally()
            snapshot = self._engine.catalog.snapshot
            for intent in snapshot.versions(key[0]):
                if intent.version == key[1]:
                    self._adopt(intent)
        return self._tallies[key]

    def _adopt(self, intent: Intent) -> None:
        tally = self._tallies.setdefault((intent.name, intent.version), Tally())
        if tally.intent is not intent:
            try:
                targets = self._engine.plan(intent).targets
            except UnknownNameError:
                targets = []
            tally.start_at_zero(intent, targets)

    async def exposition(self) -> bytes:
        """With a large catalog this is long work, so it leaves the event loop as soon as it can."""
        current = set()
        for count, intent in enumerate(self._engine.catalog.snapshot):
            self._adopt(intent)
            current.add((intent.name, intent.version))
            if count % 50 == 49:
                await asyncio.sleep(0)
        gauges = list(self._gauges(current))
        tallies = dict(self._tallies)
        self._forget(current)

        def collect() -> Iterator[Metric]:
            yield from gauges
            yield from _families(tallies)
            yield from PROCESS_COLLECTOR.collect()

        return await asyncio.to_thread(generate_latest, cast(Any, SimpleNamespace(collect=collect)))

    def _forget(self, current: set[tuple[str, str]]) -> None:
        """A removed version's series go once its last requests have ended and been scraped."""
        for key in self._tallies.keys() - current - {("", "")}:
            if not self._engine.in_flight.get(key):
                del self._tallies[key]
                self._engine.in_flight.pop(key, None)

    def _gauges(self, current: set[tuple[str, str]]) -> Iterator[Metric]:
        engine = self._engine
        snapshot = engine.catalog.snapshot
        running = current | {key for key, count in engine.in_flight.items() if count}
        info = [((i.name, i.version, i.source, i.fingerprint, "stable"), 1) for i in snapshot]
        problems = len(snapshot.problems) + sum(bool(s.problem) for s in engine.scope.sources)
        gates = [((t.lane.name, t.model), t.gate) for t in engine.gateway.targets()]
        for name, help_text, labels, readings in (
            ("in_flight", "Runs under way.", _VERSION, [(k, engine.in_flight[k]) for k in running]),
            (
                "info",
                "The definitions in use.",
                (*_VERSION, "source", "fingerprint", "rollout"),
                info,
            ),
            (
                "catalog_problems",
                "Problems of intent files and data sources.",
                (),
                [((), problems)],
            ),
            (
                "provider_up",
                "0 while the gate is closed.",
                ("provider", "model"),
                [(key, not gate.closed) for key, gate in gates],
            ),
            ("consumer_lag", "Records without a document.", ("topic", "partition"), self.lag()),
            (
                "oldest_request_age_seconds",
                "Of the oldest record that was read and has no document.",
                ("route",),
                self.oldest_request(),
            ),
        ):
            family = GaugeMetricFamily(f"intent_{name}", help_text, labels=labels)
            for values, reading in readings:
                family.add_metric(values, reading)
            yield family
        yield CounterMetricFamily("intent_catalog_reloads", "Snapshots swapped in.", self._reloads)
        skipped = CounterMetricFamily(
            "intent_skipped", "Tombstones, and events that failed `when`.", labels=["route"]
        )
        for route, count in self._skipped.items():
            skipped.add_metric([route], count)
        yield skipped


def _families(tallies: dict[tuple[str, str], Tally]) -> Iterator[Metric]:
    """Runs beside the event loop: each `copy` is one step for the interpreter."""
    for name, (help_text, labels) in _COUNTERS.items():
        counter = CounterMetricFamily(f"intent_{name}", help_text, labels=(*_VERSION, *labels))
        for key, tally in tallies.items():
            for values, count in tally.counters.get(name, {}).copy().items():
                counter.add_metric((*key, *values), count)
        yield counter
    for name, help_text in _HISTOGRAMS.items():
        family = HistogramMetricFamily(f"intent_{name}_seconds", help_text, labels=_VERSION)
        for key, tally in tallies.items():
            histogram = getattr(tally, name)
            buckets = zip(_EDGES, accumulate(histogram.counts.copy()), strict=True)
            family.add_metric(key, list(buckets), histogram.sum)
        yield family
