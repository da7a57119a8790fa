"""Prometheus metrics. No label ever comes from a request, so their number is the catalog's."""

import asyncio
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import accumulate
from types import SimpleNamespace
from typing import Any, cast, get_args

from cachetools import LRUCache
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
from worker.observe.spending import SpendingMetrics
from worker.observe.tally import BOUNDS, COUNTERS, Labels, Tally
from worker.providers.calls import Cause
from worker.providers.upstream import Target
from worker.records.routes import RouteSettings
from worker.redaction.detectors import DetectorError
from worker.runtime.engine import Engine
from worker.runtime.events import (
    Embedded,
    Event,
    Finished,
    ModelCalled,
    Replayed,
    Shadowed,
    Skipped,
    Stepped,
)
from worker.runtime.waiting import WaitsFor

_VERSION = ("intent", "version")
_MODEL = ("provider", "model")
_UNRESOLVED = ("", "")
_HISTOGRAMS = {
    "duration": "From the start of a run to its result.",
    "queue": "From a record's timestamp to the start of its run.",
}
_GAUGES: dict[str, tuple[str, Labels]] = {
    "in_flight": ("Runs under way.", _VERSION),
    "waiting": ("Requests that wait without a slot.", (*_VERSION, "reason")),
    "held": ("1 while the provider refuses every request in the same words.", _VERSION),
    "paused": ("1 while the definition has `paused: true`.", _VERSION),
    "specialist_max_error": ("The bound on the specialist's answers, from 0 to 1.", _VERSION),
    "info": ("The definitions in use.", (*_VERSION, "source", "fingerprint", "rollout")),
    "catalog_problems": ("Problems of intent files and data sources.", ()),
    "provider_up": ("0 while the circuit is open.", _MODEL),
    "provider_last_error": ("1 for the last failure, until a call succeeds.", (*_MODEL, "cause")),
    "provider_waiting": ("Requests in line for a call.", _MODEL),
    "storage_up": ("0 from a read that failed until one succeeds.", ("storage",)),
    "consumer_lag": ("Records without a document.", ("topic", "partition")),
    "queued": ("Requests that wait for their turn on a fair route.", ("route",)),
    "oldest_request_age_seconds": ("Of the oldest record without a document.", ("route",)),
}
_EDGES = [*(str(float(bound)) for bound in BOUNDS), "+Inf"]
_PROVIDER_FAULTS = [cause for cause in Cause if cause is not Cause.BAD_REQUEST]
_MOST_REMOVED = 256
Key = tuple[str, str]
Reading = tuple[Labels, float]
Readings = Callable[[], Iterable[Reading]]


class Metrics:
    """Observes the engine until it is closed. Gauges are read when a scrape asks."""

    def __init__(
        self,
        engine: Engine,
        routes: Mapping[str, RouteSettings],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.lag: Readings = tuple
        self.oldest_request: Readings = tuple
        self.queued: Readings = tuple
        self.log_losses: Readings = tuple
        self.outputs: Readings = tuple
        self.http_refusals: Readings = tuple
        self.throttled_seconds: Callable[[], float] = float
        self._engine = engine
        self._routes = routes
        self._clock = clock
        self._tallies = {_UNRESOLVED: Tally.of_unresolved()}
        # The tallies known to match the current catalog, so that an event needs one look-up.
        self._fresh: dict[Key, Tally] = {}
        # A document can be held long after its run, and must then add to the old counts.
        self._removed: LRUCache[Key, Tally] = LRUCache(_MOST_REMOVED)
        self._skipped = dict.fromkeys(routes, 0)
        self._blocked_since: dict[str | None, float] = {}
        self._reloads = 0
        self._spending = SpendingMetrics(engine, routes)
        self._subscriptions = [
            engine.events.subscribe(self),
            engine.catalog.subscribe(self._on_reload),
            engine.scope.sources.changes.subscribe(self._mark_stale),
        ]

    def close(self) -> None:
        self._spending.close()
        for unsubscribe in self._subscriptions:
            unsubscribe()

    def _on_reload(self, snapshot: Snapshot) -> None:
        self._reloads += 1
        self._mark_stale(snapshot)

    def _mark_stale(self, _: object) -> None:
        self._fresh = {}

    def __call__(self, event: Event) -> None:
        if isinstance(event, ModelCalled):
            key = event.intent.name, event.intent.version
            (self._fresh.get(key) or self._refresh(key)).count_call(event)
        elif isinstance(event, Finished):
            intent = event.result.intent
            key = (intent.name, intent.version) if intent else _UNRESOLVED
            (self._fresh.get(key) or self._refresh(key)).count_result(event)
            if self._blocked_since:
                self._blocked_since.pop(event.route, None)
        elif isinstance(event, Shadowed) and (intent := event.shadow.intent):
            key = intent.name, intent.version
            (self._fresh.get(key) or self._refresh(key)).count_shadow(event)
        elif isinstance(event, Stepped) and (intent := event.result.intent):
            key = intent.name, intent.version
            (self._fresh.get(key) or self._refresh(key)).count_step(event.result)
        elif isinstance(event, Embedded):
            key = event.intent.name, event.intent.version
            (self._fresh.get(key) or self._refresh(key)).count_embedding(event)
        elif isinstance(event, Replayed):
            key = event.intent.name, event.intent.version
            (self._fresh.get(key) or self._refresh(key)).counters["replayed_calls"][()] += 1
        elif isinstance(event, Skipped):
            self._skipped[event.route] += 1
            self._blocked_since.pop(event.route, None)

    def _refresh(self, key: Key) -> Tally:
        fresh = self._fresh  # another thread may replace it meanwhile
        for intent in self._engine.catalog.snapshot.versions(key[0]):
            if (intent.name, intent.version) == key:
                self._set_up_tally(intent)
        tally = fresh[key] = self._tally(key)
        return tally

    def _tally(self, key: Key) -> Tally:
        if key not in self._tallies:
            self._tallies[key] = self._removed.pop(key) if key in self._removed else Tally()
        return self._tallies[key]

    def _set_up_tally(self, intent: Intent) -> Tally:
        tally = self._tally((intent.name, intent.version))
        if not tally.is_set_up_for(intent):
            try:
                targets = self._engine.outline(intent).targets
            except (UnknownNameError, DetectorError):
                targets = []
            named = self._engine.scope.embeddings
            embedder: list[Labels] = [(named.provider, named.model)] if named.provider else []
            tally.set_up_for(intent, targets, embedder)
        return tally

    async def exposition(self) -> bytes:
        """With a large catalog this is long work, so it leaves the event loop as soon as it can."""
        spending = await self._spending.read()
        snapshot, used = self._engine.catalog.snapshot, set[Target]()
        for count, intent in enumerate(snapshot):
            tally = self._set_up_tally(intent)
            tally.sweep()
            for step in intent.below:
                self._tally((step.name, step.version)).expect_steps()
            used.update(tally.targets if intent.enabled else ())
            if count % 50 == 49:
                await asyncio.sleep(0)
        if snapshot is not self._engine.catalog.snapshot:
            self._mark_stale(snapshot)  # some tallies have just been set up for the older one
        current = {
            (one.name, one.version) for intent in snapshot for one in (intent, *intent.below)
        }
        readings = self._of_catalog(snapshot, current) | self._of_circuits(used) | self._of_routes()
        unversioned = [*_gauges(readings), *self._counters(), *spending]
        tallies = dict(self._tallies)
        counters = [n for n in COUNTERS if n != "replayed_calls" or self._engine.office.journal]
        self._forget(current)

        def collect() -> Iterator[Metric]:
            yield from unversioned
            yield from _families(tallies, counters)
            yield from PROCESS_COLLECTOR.collect()

        return await asyncio.to_thread(generate_latest, cast(Any, SimpleNamespace(collect=collect)))

    def _forget(self, current: set[Key]) -> None:
        """A removed version's series go once its last requests have ended and been scraped."""
        for key in self._tallies.keys() - current - {_UNRESOLVED}:
            if key not in self._engine.in_flight:
                self._removed[key] = self._tallies.pop(key)
                self._fresh.pop(key, None)

    def _of_catalog(self, snapshot: Snapshot, current: set[Key]) -> dict[str, list[Reading]]:
        engine = self._engine
        problems = len(snapshot.problems) + sum(bool(s.problem) for s in engine.scope.sources)
        versions = current | engine.in_flight.keys()
        counts = engine.waiting.counts
        is_off = {"budget": not engine.office.ledger, "batch": not engine.office.desks}
        is_off["files"] = not (entries := engine.fetcher.storage.entries)
        possible = [reason for reason in get_args(WaitsFor) if not is_off.get(reason)]
        reasons = [(*key, reason) for key in versions for reason in possible]
        definitions = [(i.name, i.version, i.source, i.fingerprint, i.rollout) for i in snapshot]
        return {
            "in_flight": [(key, engine.in_flight[key]) for key in versions],
            "waiting": [(key, counts[key]) for key in reasons],
            "held": [((i.name, i.version), engine.waiting.is_held(i)) for i in snapshot],
            "paused": [((i.name, i.version), i.paused) for i in snapshot],
            "specialist_max_error": [
                ((i.name, i.version), i.learn.specialist.max_error)
                for i in snapshot
                if i.learn and i.learn.specialist
            ],
            "info": [(labels, 1) for labels in definitions],
            "catalog_problems": [((), problems)],
            "storage_up": [((entry.name,), not entry.trouble) for entry in entries],
        }

    def _of_circuits(self, used: set[Target]) -> dict[str, list[Reading]]:
        """Only a call ends an outage, so a model that nothing calls would stay down for ever."""
        up: list[Reading] = []
        errors: list[Reading] = []
        queues: list[Reading] = []
        for target in self._engine.gateway.targets():
            circuit, waiting = target.circuit, target.waiting
            model = target.upstream.name, target.model
            if target in used or waiting or circuit.in_flight:
                last = circuit.last_error.cause if circuit.last_error else None
                up.append((model, not circuit.is_open))
                errors += [((*model, cause.value), cause is last) for cause in _PROVIDER_FAULTS]
                queues.append((model, waiting))
        return {"provider_up": up, "provider_last_error": errors, "provider_waiting": queues}

    def _of_routes(self) -> dict[str, list[Reading]]:
        """A blocked route has read no timestamp, but its backlog is as old as the block or more."""
        lag, now = list(self.lag()), self._clock()
        behind = {topic for (topic, _), records in lag if records}
        ages: list[Reading] = []
        for (route,), age in self.oldest_request():
            if not age and behind.intersection(self._routes[route].reads):
                age = now - self._blocked_since.setdefault(route, now)
            else:
                self._blocked_since.pop(route, None)
            ages.append(((route,), age))
        queued = list(self.queued())
        return {"consumer_lag": lag, "queued": queued, "oldest_request_age_seconds": ages}

    def _counters(self) -> Iterator[Metric]:
        yield CounterMetricFamily("intent_catalog_reloads", "Snapshots swapped in.", self._reloads)
        about = "Records that ran nothing: tombstones, and what `when` or `cdc` left out."
        skipped = [((route,), count) for route, count in self._skipped.items()]
        yield _counter("skipped", about, ("route",), skipped)
        about = "Times that a partition turned out to have lost records."
        yield _counter("log_losses", about, ("topic", "cause"), self.log_losses())
        about = "Records delivered to outputs."
        yield _counter("outputs", about, ("route", "topic", "kind"), self.outputs())
        read = [((one.name,), one.bytes_read) for one in self._engine.fetcher.storage.entries]
        yield _counter("storage_bytes", "Of the attachments that were read.", ("storage",), read)
        about = "HTTP requests that were answered with no document."
        yield _counter("http_refusals", about, ("status",), self.http_refusals())
        about = "For which brokers have asked the worker to hold off, under a quota."
        yield CounterMetricFamily("intent_throttled_seconds", about, self.throttled_seconds())


def _counter(name: str, about: str, labels: Labels, readings: Iterable[Reading]) -> Metric:
    family = CounterMetricFamily(f"intent_{name}", about, labels=labels)
    for values, count in readings:
        family.add_metric(values, count)
    return family


def _gauges(readings: dict[str, list[Reading]]) -> Iterator[Metric]:
    for name, (help_text, labels) in _GAUGES.items():
        family = GaugeMetricFamily(f"intent_{name}", help_text, labels=labels)
        for values, reading in readings[name]:
            family.add_metric(values, reading)
        yield family


def _families(tallies: dict[Key, Tally], counters: list[str]) -> Iterator[Metric]:
    """Runs beside the event loop: each `copy` is one step for the interpreter."""
    for name in counters:
        help_text, labels = COUNTERS[name]
        counter = CounterMetricFamily(f"intent_{name}", help_text, labels=(*_VERSION, *labels))
        for key, tally in tallies.items():
            for values, count in tally.counters[name].copy().items():
                counter.add_metric((*key, *values), count)
        yield counter
    for name, help_text in _HISTOGRAMS.items():
        family = HistogramMetricFamily(f"intent_{name}_seconds", help_text, labels=_VERSION)
        for key, tally in tallies.items():
            histogram = getattr(tally, name)
            buckets = zip(_EDGES, accumulate(histogram.counts.copy()), strict=True)
            family.add_metric(key, list(buckets), histogram.sum)
        yield family
