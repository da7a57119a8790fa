"""The running worker: every route of the configuration, with its metrics and health."""

import asyncio
import logging
import time
from collections.abc import Iterable
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING, Self

from worker.app.runtime import Runtime
from worker.app.settings import Settings
from worker.catalog.snapshot import Snapshot
from worker.concurrency.tasks import Supervisor
from worker.errors import ConfigError
from worker.kafka.connection import Connections
from worker.kafka.delivery import until
from worker.kafka.group import Group
from worker.kafka.route import Route
from worker.observe import http
from worker.observe.health import Health
from worker.observe.logs import RequestLog
from worker.observe.metrics import Metrics
from worker.observe.settings import tracing_protocol, wanted_tracing

if TYPE_CHECKING:
    from worker.observe.traces import Traces

log = logging.getLogger(__name__)
_FLUSH_SECONDS = 3.0


class Service:
    """Entered inside an open runtime. Leaving it drains and stops within `shutdown_timeout`."""

    connections: Connections

    def __init__(self, runtime: Runtime) -> None:
        self.address = ""
        self.health = Health()
        self.failed = asyncio.Event()
        self.routes: list[Route] = []
        self._runtime = runtime
        self._settings = runtime.settings
        self._groups: dict[str, Group] = {}
        self._tasks = Supervisor(self._on_death)
        self._stack = AsyncExitStack()
        self._traces = _make_traces(self._settings)

    def _on_death(self, name: str) -> None:
        self.health.died(name)
        self.failed.set()

    async def __aenter__(self) -> Self:
        settings, engine = self._settings, self._runtime.engine
        self.connections = connections = await self._stack.enter_async_context(
            self._runtime.kafka()
        )
        for name, configured in settings.routes.items():
            group_id = configured.group_id or settings.kafka.group_id
            if group_id not in self._groups:
                self._groups[group_id] = Group(group_id, connections, self.health)
            group = self._groups[group_id]
            limit = settings.max_request_bytes
            route = Route(
                name, configured, limit, engine, connections, group, self.health, self._tasks
            )
            route.traces = self._traces
            group.members.append(route)
            self.routes.append(route)

        metrics = Metrics(engine, settings.routes)
        metrics.lag = self._lag
        metrics.oldest_request = lambda: [((r.name,), r.oldest_age()) for r in self.routes]
        served = http.serving(settings.http, metrics, self.health)
        self.address = await self._stack.enter_async_context(served) + "/metrics"
        self._stack.callback(engine.events.subscribe(metrics))
        self._stack.callback(engine.events.subscribe(RequestLog(settings.log)))
        if self._traces:
            self._stack.callback(engine.events.subscribe(self._traces))
        self._stack.callback(engine.catalog.subscribe(_log_catalog))
        _log_catalog(engine.catalog.snapshot)
        log.info("started", extra={"metrics": self.address, "routes": list(settings.routes)})

        for route in self.routes:
            route.start()
        for group in self._groups.values():
            self._tasks.start(f"the membership of {group.id}", group.run())
        self._tasks.start("the start", self._become_ready())
        return self

    def _lag(self) -> Iterable[tuple[tuple[str, ...], float]]:
        """Where two routes read one partition, that of the one further behind."""
        return dict(sorted(reading for route in self.routes for reading in route.lag())).items()

    async def _become_ready(self) -> None:
        def has_started() -> bool:
            return all(
                route.group.has_joined
                and route.fetcher.outputs_exist
                # Once ready, a route that starts at `latest` must miss nothing that is sent.
                and all(partition.stored for partition in route.partitions.values())
                for route in self.routes
            )

        while not has_started():
            await asyncio.sleep(0.05)
        if self.health.phase == "starting":
            self.health.phase = None
            log.info("ready")

    async def ready(self) -> None:
        while self.health.not_ready():
            await asyncio.sleep(0.05)

    async def __aexit__(self, *_: object) -> None:
        allowed = self._settings.shutdown_timeout
        to_flush = min(1, 0.1 * allowed) if self._traces else 0
        allowed -= to_flush
        ends_at = time.monotonic() + allowed
        to_commit, to_leave = min(3, 0.2 * allowed), min(1, 0.1 * allowed)
        self.health.phase = "stopping"
        log.info("stopping", extra={"running": sum(route.running for route in self.routes)})
        for route in self.routes:
            route.stop_taking()
            route.group.announce_leaving()
        self._runtime.engine.gateway.give_up_waiting()
        try:
            await until(lambda: all(map(_is_drained, self.routes)), allowed - to_commit - to_leave)
            for route in self.routes:
                route.give_up_running()
            seconds = max(ends_at - to_leave - time.monotonic(), 0.001)
            releases = [
                self._tasks.start(f"the release of {route.name}", route.release(seconds))
                for route in self.routes
            ]
            # One that dies is reported, and must not cost the other routes their last commit.
            await asyncio.gather(*releases, return_exceptions=True)
        finally:
            left = sum(len(p.progress.open) for r in self.routes for p in r.partitions.values())
            await self._tasks.stop(to_leave)
            if self._traces:
                await self._traces.close(min(ends_at + to_flush - time.monotonic(), _FLUSH_SECONDS))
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


def _is_drained(route: Route) -> bool:
    """During a rebalance nothing can be published or committed, so finished work waits it out."""
    return not route.running and not any(
        p.ready or (p.restored and not p.owned and p.progress.checkpoint() != p.stored)
        for p in route.partitions.values()
    )


def _log_catalog(snapshot: Snapshot) -> None:
    for problem in snapshot.problems:
        where = {"source": problem.source, "line": problem.line, "cause": problem.message}
        log.error("catalog_problem", extra=where)
    log.info("catalog_loaded", extra={"intents": len(snapshot), "problems": len(snapshot.problems)})
