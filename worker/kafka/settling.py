"""Gets a route's outputs their schemas, ahead of any call that would be paid for."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

from worker.catalog.intent import Intent
from worker.catalog.snapshot import Catalog
from worker.kafka.consuming.context import RouteContext
from worker.kafka.lookups import Lookups
from worker.kafka.misspellings import Misspellings
from worker.kafka.scanning import scanning
from worker.providers.gateway import GivenUp
from worker.records.intake import Intake
from worker.records.outputs import Outputs, UnknownTypeError
from worker.records.reading import Types
from worker.records.wire.formats import Writer
from worker.runtime.waiting import Slot

_RECENT = 20  # records of each partition, among which there may be tombstones


class Settling:
    def __init__(
        self,
        route: RouteContext,
        outputs: Outputs,
        new_intake: Callable[[], Intake],
        lookups: Lookups,
        misspellings: Misspellings,
    ) -> None:
        self.is_ready = not outputs.all
        self._route = route
        self._outputs = outputs
        self._new_intake = new_intake
        self._lookups = lookups
        self._misspellings = misspellings

    async def ahead(self, catalog: Catalog) -> None:
        """So that a worker with an output that cannot be written never becomes ready."""

        async def ask() -> None:
            await self._outputs.settle_ahead(catalog.snapshot)
            self.is_ready = True

        with suppress(GivenUp):
            while not self.is_ready:
                await self._lookups.wait("ahead", ask, None)

    def hindrance(
        self, types: Types | None, slot: Slot, writers: list[Writer], intent: Intent
    ) -> Awaitable[None] | None:
        """Where there is none, `writers` has become those for this definition."""
        if settled := self._outputs.writers(intent, types):
            writers[:] = settled
            return None
        what = intent.fingerprint, types
        return self._lookups.wait(what, lambda: self._settle(intent, types), slot)

    async def _settle(self, intent: Intent, types: Types | None) -> None:
        self._misspellings.tell(self._outputs.misspellings(intent, types))
        try:
            await self._outputs.settle(intent, types)
        except UnknownTypeError:
            # A request on the `retry` topic was an event once, and its context has lost the types.
            if types or not self._route.settings.has_typed_events:
                raise
            await self._outputs.settle(intent, None, like=await self._latest_types())

    async def _latest_types(self) -> Types | None:
        topic, latest = self._route.settings.requests, None
        intake = self._new_intake()  # the route's own must not take an unknown id for a verdict
        async with scanning(self._route.cluster, [topic]) as scanner:
            for record in await scanner.last(topic, _RECENT):
                if types := (await intake.load_and_read(record)).types:
                    latest = types
        return latest
