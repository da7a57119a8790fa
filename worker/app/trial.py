"""What a route makes of a record, found by the code of `serve`, with nothing published."""

from collections.abc import Awaitable, Sequence
from typing import Any

import msgspec
from msgspec import UNSET

from worker.app.runtime import Runtime
from worker.catalog.intent import Intent
from worker.catalog.snapshot import find_if_any
from worker.records.outputs import Outputs, UnknownTypeError
from worker.records.publications import conclude
from worker.records.reading import Read, Skip
from worker.records.record import Header, Record
from worker.records.routes import RouteSettings
from worker.records.wire.formats import Writer
from worker.records.wire.settings import REGISTERED
from worker.runtime.request import Request
from worker.runtime.result import Origin, Result
from worker.runtime.retries import Patience


class Tried(msgspec.Struct, omit_defaults=True):
    origin: Origin
    runs: bool
    key: Any = UNSET
    event: Any = UNSET
    why_not: str | None = None
    request: Any = UNSET
    notes: list[str] = []
    document: Result[Any] | None = None
    outputs: list[dict[str, Any]] | None = None


class Trial:
    """Raises WorkerError. Running needs the runtime to be open."""

    def __init__(self, runtime: Runtime, route: RouteSettings) -> None:
        self._runtime = runtime
        self._route = route
        self._intake = runtime.intake(route)
        self._outputs = Outputs(route, runtime.formats, registers=False)
        self._policy = msgspec.structs.replace(
            self._intake.policy, patience=Patience.NOTHING, may_give_up=False
        )

    async def read(self, record: Record, before: Record | None = None) -> Read:
        return await self._intake.load_and_read(record, before)

    async def read_written(
        self, value: bytes, key: bytes | None, headers: Sequence[Header]
    ) -> Read:
        """A person writes JSON where the topic has a registry's format."""
        route, origin = self._route, Origin(self._route.requests, 0, 0)
        plain = {
            name: "json"
            for name, payload in (("format", value), ("key_format", key))
            if getattr(route, name) in REGISTERED and payload and not _is_framed(payload)
        }
        intake = self._runtime.intake(route.model_copy(update=plain))
        read = await intake.load_and_read(Record(origin, 0, key, value, headers))
        if "format" in plain:
            read.types = None
        return read

    def describe(self, origin: Origin, read: Read) -> Tried:
        outcome, variables = read.outcome, read.variables
        tried = Tried(origin, False, variables.get("key", UNSET), variables.get("event", UNSET))
        if isinstance(outcome, Skip):
            tried.why_not = self._intake.explain(read)
            if outcome.leaves_tombstones:
                tried.outputs = [{"topic": one, "value": None} for one in self._outputs.topics]
            return tried
        if isinstance(outcome, Request):
            tried.request = outcome.written
            intent = find_if_any(self._runtime.catalog.snapshot, outcome.intent)
            tried.notes = self._intake.misspellings(read)
            tried.notes += self._outputs.misspellings(intent, read.types)
            failure = self._runtime.engine.refusal_of(outcome, self._policy)
        else:
            failure = outcome.stop.failure
        tried.runs = failure is None
        tried.why_not = f"{failure.reason}: {failure.summary}" if failure else None
        return tried

    async def run(self, read: Read, tried: Tried) -> None:
        """Adds the document and the outputs."""
        if isinstance(request := read.outcome, Skip):
            return
        writers: list[Writer] = []
        is_settled = False

        async def settle(intent: Intent) -> None:
            nonlocal is_settled
            is_settled = True
            try:
                writers[:] = await self._outputs.settle(intent, read.types)
            except UnknownTypeError:
                if read.types or not self._route.has_typed_events:
                    raise
                # An event written as JSON lacks the types that a real one would bring.
                anything = await self._runtime.formats.writer("json", "", {})
                writers[:] = [anything] * len(self._outputs.all)

        def hindrance(intent: Intent) -> Awaitable[None] | None:
            return None if is_settled else settle(intent)

        ran, _ = await self._runtime.engine.submit(request, self._policy, None, hindrance)
        tried.document, _ = conclude(self._route, self._outputs, writers, read, ran)
        if self._outputs.all and tried.document.success:
            values = self._outputs.values(tried.document, read.variables.get("key"))
            tried.outputs = [{"topic": self._outputs.all[at].topic, "value": v} for at, v in values]


def _is_framed(payload: bytes) -> bool:
    return payload.startswith(b"\0")
