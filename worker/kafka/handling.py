"""One record that a route has taken, up to the records that it leaves to be published."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from worker.catalog.intent import Intent
from worker.concurrency.allowance import Allowance
from worker.formats.globs import matcher
from worker.kafka.consuming.context import RouteContext
from worker.kafka.consuming.slots import Slot
from worker.kafka.lookups import Lookups
from worker.kafka.misspellings import Misspellings
from worker.kafka.settling import Settling
from worker.records.decoding import NotLoadedError
from worker.records.documents import OutputRecord, Publication, forwarded
from worker.records.intake import Intake
from worker.records.outputs import Outputs
from worker.records.publications import conclude, publications
from worker.records.reading import Read, Skip
from worker.records.record import Header, Record
from worker.records.wire.formats import Formats, Writer
from worker.runtime.engine import Engine
from worker.runtime.events import Shadowed
from worker.runtime.result import Origin, Result
from worker.runtime.shadows import Shadows
from worker.spending.page import Page

if TYPE_CHECKING:
    from opentelemetry.context import Context

    from worker.observe.traces import Traces


class Handler:
    """Its coroutines raise GivenUp."""

    def __init__(
        self,
        route: RouteContext,
        engine: Engine,
        max_request_bytes: int,
        formats: Formats,
        traces: "Traces | None",
        allowance: Allowance,
        report: Callable[[Shadowed], None],
    ) -> None:
        new_intake = partial(Intake, route.settings, max_request_bytes, formats)
        self.intake = new_intake()
        self._policy = replace(self.intake.policy, allowance=allowance)
        self.shadows = Shadows(engine, route.settings.concurrency, report, self._policy.may_run)
        self.forward = matcher(route.settings.forward_headers)
        self._outputs = Outputs(route.settings, formats)
        self._lookups = Lookups(route, engine.gateway)
        self.misspellings = Misspellings(route.name, self.intake)
        self.settling = Settling(route, self._outputs, new_intake, self._lookups, self.misspellings)
        self._route = route
        self._engine = engine
        self._traces = traces

    async def read_once_loaded(self, record: Record, before: Record | None, slot: Slot) -> Read:
        while True:
            try:
                return self.intake.read(record, before)
            except NotLoadedError as needed:
                what = needed.decoder, needed.schema_id
                ask = partial(needed.decoder.load, needed.schema_id, may_wait=True)
            await self._lookups.wait(what, ask, slot)

    def tombstones(
        self, origin: Origin, key: bytes | None, headers: Sequence[Header]
    ) -> list[Publication]:
        return [
            OutputRecord.tombstone(topic, key, headers, origin) for topic in self._outputs.topics
        ]

    async def run(
        self,
        read: Read,
        slot: Slot,
        key: bytes | None,
        headers: Sequence[Header],
        parent: "Context | None",
        page: Page | None,
    ) -> tuple[list[Publication], Result[Any], Intent | None]:
        """Also returns the result as the run gave it, and the definition that ran."""
        request, settings = read.outcome, self._route.settings
        assert not isinstance(request, Skip)
        if read.variables:
            read.forget_event()
        writers: list[Writer] = []
        hindrance = None
        if self._outputs.all:
            hindrance = partial(self.settling.hindrance, read.types, slot, writers)
        running = self._engine.submit(
            request, self._policy, slot, hindrance, page, self.shadows.follow
        )
        if parent is None:
            ran, intent = await running
            result, written = conclude(settings, self._outputs, writers, read, ran)
        else:
            assert self._traces
            assert request.origin
            route = self._route
            with self._traces.request(parent, request.origin, route.group.id, route.name) as span:
                ran, intent = await running
                result, written = conclude(settings, self._outputs, writers, read, ran)
                traceparent = self._traces.conclude(span, request, result)
            others = [header for header in headers if header[0].lower() != "traceparent"]
            headers = others + forwarded([("traceparent", traceparent)], self.forward)
        audited = request if intent and intent.level == "critical" else None
        return publications(settings, result, written, key, headers, audited), ran, intent
