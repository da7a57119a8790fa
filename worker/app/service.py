"""The running worker: the configuration's routes and HTTP API, with metrics and health."""

import asyncio
import logging
import math
import time
from collections import Counter
from collections.abc import Iterable
from contextlib import AsyncExitStack, closing
from typing import TYPE_CHECKING, Self

from worker.app.runtime import Runtime
from worker.app.settings import Settings
from worker.catalog.snapshot import Snapshot
from worker.concurrency.tasks import Supervisor, until
from worker.errors import ConfigError
from worker.kafka.client.cluster import Cluster
from worker.kafka.client.group import Group
from worker.kafka.consuming.assignor import share_out
from worker.kafka.consuming.context import RouteContext
from worker.kafka.route import Route
from worker.observe import http
from worker.observe.health import Health
from worker.observe.logs import RequestLog
from worker.observe.metrics import Metrics
from worker.observe.settings import tracing_protocol, wanted_tracing
from worker.runtime.steps.pipeline import no_span

if TYPE_CHECKING:
    from worker.agents.http_api.endpoint import Endpoint
    from worker.observe.traces import Traces

log = logging.getLogger(__name__)
_FLUSH_SECONDS = 3.0


class Service:
    """Entered inside an open runtime. Leaving it drains and stops within `shutdown_timeout`."""

    cluster: Cluster

    def __init__(self, runtime: Runtime) -> None:
        self.address = ""
        self.health = Health()
        self.failed = asyncio.Event()
        self.routes: list[Route] = []
        self.api: Endpoint | None = None
        self._runtime = runtime
        self._settings = runtime.settings
        self._groups: dict[str, Group] = {}
        self._tasks = Supervisor(self._on_death)
        self._stack = AsyncExitStack()
        self._stops_at = math.inf
        self._traces: Traces | None = None

    def _on_death(self, name: str) -> None:
        self.health.died(name)
        self.failed.set()

    async def __aenter__(self) -> Self:
        settings = self._settings
        async with AsyncExitStack() as stack:
            if traces := _make_traces(settings):
                self._traces = traces
                stack.push_async_callback(lambda: traces.close(self._seconds_to_flush()))
                stack.callback(self._runtime.engine.events.subscribe(traces))
                self._runtime.engine.step_span = traces.step
                stack.callback(setattr, self._runtime.engine, "step_span", no_span)
            self.api = self._make_api()
            await self._load_embedding_model()
            self.cluster = await stack.enter_async_context(self._runtime.kafka())
            for name in settings.routes:
                self._add_route(name)
            await self._observe(stack)
            where = {"metrics": self.address, "routes": list(settings.routes)}
            if self.api:  # last, so that its runs end while observers are still there
                where["http_api"] = (await stack.enter_async_context(self.api)).address
            self._stack = stack.pop_all()
        log.info("started", extra=where)
        for route in self.routes:
            route.start()
        for group in self._groups.values():
            self._tasks.start(f"the membership of {group.id}", group.run())
        self._tasks.start("the start", self._become_ready())
        return self

    def _make_api(self) -> "Endpoint | None":
        settings = self._settings
        if not settings.http_api:
            return None
        from worker.agents.http_api.endpoint import Endpoint

        engine, most = self._runtime.engine, settings.max_request_bytes
        return Endpoint(settings.http_api, engine, most, self._traces)

    async def _load_embedding_model(self) -> None:
        """Now, so that a worker which lacks it never replaces one that works."""
        engine = self._runtime.engine
        if self._settings.embeddings.provider:
            return  # its outage is waited out, like a model's
        if fault := await engine.consultant.fault(engine.catalog.snapshot):
            raise ConfigError(f"embeddings: {fault}")

    def _add_route(self, name: str) -> None:
        settings, configured = self._settings, self._settings.routes[name]
        group_id = configured.group_id or settings.kafka.group_id
        if group_id not in self._groups:
            self._groups[group_id] = Group(group_id, self.cluster, self.health, share_out)
        group = self._groups[group_id]
        context = RouteContext(name, configured, self.cluster, group, self.health, self._tasks)
        engine, formats = self._runtime.engine, self._runtime.formats
        route = Route(context, engine, settings.max_request_bytes, formats, self._traces)
        group.members.append(route)
        self.routes.append(route)

    async def _observe(self, stack: AsyncExitStack) -> None:
        settings, engine = self._settings, self._runtime.engine
        metrics = stack.enter_context(closing(Metrics(engine, settings.routes)))
        metrics.lag, metrics.log_losses = self._lag, self._log_losses
        metrics.outputs = lambda: [one for route in self.routes for one in route.outputs.items()]
        if api := self.api:
            metrics.http_refusals = lambda: [((str(s),), n) for s, n in api.refused.items()]
        metrics.throttled_seconds = lambda: self.cluster.throttled_seconds
        metrics.oldest_request = lambda: [((r.name,), r.workload.oldest_age()) for r in self.routes]
        metrics.queued = lambda: [((route.name,), route.queued) for route in self.routes]
        served = http.serving(settings.http, metrics, self.health)
        self.address = await stack.enter_async_context(served) + "/metrics"
        stack.callback(engine.events.subscribe(RequestLog(settings.log)))
        stack.callback(engine.catalog.subscribe(_log_catalog))
        _log_catalog(engine.catalog.snapshot)

    def _lag(self) -> Iterable[tuple[tuple[str, ...], float]]:
        """Where two routes read one partition, the larger of their lags."""
        return dict(sorted(one for route in self.routes for one in route.workload.lag())).items()

    def _log_losses(self) -> Iterable[tuple[tuple[str, ...], float]]:
        losses: Counter[tuple[str, ...]] = Counter()
        for route in self.routes:
            losses.update(route.positions.losses)
        return losses.items()

    async def _become_ready(self) -> None:
        await until(lambda: all(route.has_started for route in self.routes))
        if self.health.phase == "starting":
            self.health.phase = None
            log.info("ready")

    async def ready(self) -> None:
        await until(lambda: not self.health.not_ready())

    def _seconds_to_flush(self) -> float:
        return min(self._stops_at - time.monotonic(), _FLUSH_SECONDS)

    async def __aexit__(self, *_: object) -> None:
        """The last parts of the time are kept for committing, leaving and flushing traces."""
        allowed, workloads = self._settings.shutdown_timeout, [r.workload for r in self.routes]
        self._stops_at = time.monotonic() + allowed
        allowed -= min(1, 0.1 * allowed) if self._traces else 0
        to_commit, to_leave = min(3, 0.2 * allowed), min(1, 0.1 * allowed)
        commit_by = time.monotonic() + allowed - to_leave
        self.health.phase = "stopping"
        running = sum(one.admission.running for one in workloads)
        if self.api:  # it is awaited last, so that partitions are handed over meanwhile
            running += self.api.under_way
            self.api.stop_taking(allowed - to_leave)
        log.info("stopping", extra={"running": running})
        for route in self.routes:
            route.stop_taking()
        for group in self._groups.values():
            group.announce_leaving()
        self._runtime.engine.gateway.drain()
        try:
            to_drain = allowed - to_commit - to_leave
            await until(lambda: all(workload.is_drained for workload in workloads), to_drain)
            for workload in workloads:
                workload.cancel_runs()
            seconds = max(commit_by - time.monotonic(), 0.001)
            releases = [
                self._tasks.start(f"the release of {route.name}", route.release(seconds))
                for route in self.routes
            ]
            # One that dies is reported, and must not cost the other routes their last commit.
            await asyncio.gather(*releases, return_exceptions=True)
        finally:
            left = sum(one.admission.running + one.admission.held for one in workloads)
            await self._tasks.stop(to_leave)
            await self._stack.aclose()
            log.info("stopped", extra={"left_for_the_next_worker": left})


def _make_traces(settings: Settings) -> "Traces | None":
    if not (wanted := wanted_tracing(settings.tracing)):
        return None
    try:
        if (protocol := tracing_protocol()) != "http/protobuf":
            raise ValueError(f"the OTLP protocol must be http/protobuf, not {protocol}")
        from worker.observe.traces import Traces

        return Traces(wanted, settings.providers)
    except ImportError:
        cause = "it needs the `otel` extra: pip install '.[otel]'"
    except ValueError as error:
        cause = str(error).rstrip(".")
    if settings.tracing:
        raise ConfigError(f"tracing: {cause}.")
    # Platforms set OpenTelemetry's variables on every process, whether it wants them or not.
    log.warning("tracing_off", extra={"cause": cause})
    return None


def _log_catalog(snapshot: Snapshot) -> None:
    for problem in snapshot.problems:
        where = {"source": problem.source, "line": problem.line, "cause": problem.message}
        log.error("catalog_problem", extra=where)
    log.info("catalog_loaded", extra={"intents": len(snapshot), "problems": len(snapshot.problems)})
