"""What a route must get from the schema registry. Until it has, the records that need it wait."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from worker.concurrency.tasks import wake
from worker.kafka.client.errors import BrokerError
from worker.kafka.consuming.context import RouteContext
from worker.providers.gateway import Gateway
from worker.records.wire.errors import RegistryError
from worker.runtime.waiting import Slot

Ask = Callable[[], Awaitable[object]]
_PAUSES = (0.5, 1, 2, 4)
_AT_ONCE = 4
_LOOK_EVERY = 60.0


@dataclass
class _Lookup:
    waiters: set["asyncio.Future[None]"] = field(default_factory=set)
    failures: int = 0
    cause: str | None = None

    def wake_all(self) -> None:
        for over in self.waiters:
            wake(over)


class Lookups:
    """One task asks for each thing, however many records need it, for as long as any does."""

    def __init__(self, route: RouteContext, gateway: Gateway) -> None:
        self._route = route
        self._gateway = gateway
        self._open: dict[object, _Lookup] = {}
        self._turns = asyncio.Semaphore(_AT_ONCE)

    async def wait(self, what: object, ask: Ask, slot: Slot | None) -> None:
        """Returns after the next try, good or not: the caller looks again. Raises GivenUp."""
        if (lookup := self._open.get(what)) is None:
            lookup = self._open[what] = _Lookup()
            name = f"a lookup of {self._route.name}"
            self._route.tasks.start(name, self._keep_asking(what, lookup, ask))
        if slot and lookup.failures:
            slot.leave()
        lookup.waiters.add(over := asyncio.get_running_loop().create_future())
        try:
            await self._gateway.pause(_LOOK_EVERY, over=over)
        finally:
            lookup.waiters.discard(over)

    async def _keep_asking(self, what: object, lookup: _Lookup, ask: Ask) -> None:
        try:
            while lookup.waiters:
                try:
                    async with self._turns:
                        await ask()
                    return
                except (RegistryError, BrokerError) as error:
                    # One failure may be a replica that lags, or a connection that was idle.
                    lookup.cause = error.cause if lookup.failures else None
                    self._report()
                lookup.failures += 1
                lookup.wake_all()
                await asyncio.sleep(_PAUSES[min(lookup.failures, len(_PAUSES)) - 1])
        finally:
            del self._open[what]
            lookup.wake_all()
            self._report()

    def _report(self) -> None:
        cause = next((one.cause for one in self._open.values() if one.cause), None)
        self._route.health.report(f"the schemas of {self._route.name}", cause)
