"""A route's `concurrency`, as slots that a waiting request leaves and later takes again."""

import asyncio
import heapq
import itertools

from msgspec import Struct

from worker.concurrency.tasks import wake
from worker.kafka.consuming.admission import Admission
from worker.providers.gateway import GivenUp


class Slots:
    """A free slot goes to the oldest request that wants one back, and only then to a new record."""

    def __init__(self, admission: Admission, may_take: asyncio.Event) -> None:
        self.admission = admission
        self.is_closed = False
        self._may_take = may_take
        self._queue: list[tuple[float, int, Slot, asyncio.Future[None]]] = []
        self._arrivals = itertools.count()

    def hand_on(self) -> None:
        admission = self.admission
        while self._queue and admission.running < admission.max_running:
            *_, slot, given = heapq.heappop(self._queue)
            if not given.done():
                slot.resume()
                wake(given)
        self._may_take.set()

    async def wait_for(self, slot: "Slot") -> None:
        if not self.is_closed:
            loop = asyncio.get_running_loop()
            given: asyncio.Future[None] = loop.create_future()
            heapq.heappush(self._queue, (slot.timestamp, next(self._arrivals), slot, given))
            loop.call_soon(self.hand_on)  # once all who were released with it have queued
            await given
        if slot.is_left:
            raise GivenUp

    def close(self) -> None:
        """Whoever wants a slot, now or later, is given up."""
        self.is_closed = True
        while self._queue:
            wake(self._queue.pop()[-1])


class Slot(Struct, eq=False):
    _slots: Slots
    timestamp: float  # of its record
    is_left: bool = False
    is_over: bool = False  # its run has ended, or was cancelled and has yet to notice

    def leave(self) -> None:
        if not (self.is_left or self.is_over):
            self.is_left = True
            self._slots.admission.step_aside()
            self._slots.hand_on()

    async def take_again(self) -> None:
        await self._slots.wait_for(self)

    def resume(self) -> None:
        if self.is_left:
            self.is_left = False
            self._slots.admission.resume()

    def end(self) -> None:
        """Every run ends as a running one."""
        self.is_over = True
        self.resume()
