"""A route's `concurrency`, as slots that a waiting request leaves and later takes again."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any, Generic, TypeVar

from msgspec import Struct

from worker.concurrency.tasks import wake
from worker.kafka.consuming.admission import Admission
from worker.kafka.consuming.turns import Turns
from worker.providers.gateway import GivenUp

S = TypeVar("S", bound="Slot")


class Slots(Generic[S]):
    """A free slot goes to the oldest request that wants one back, and only then to a new record."""

    def __init__(self, admission: Admission, may_take: asyncio.Event) -> None:
        self.admission = admission
        self.is_closed = False
        self._may_take = may_take
        self._turns: Turns[S] = Turns()
        self._asking: dict[S, list[Callable[[], None]]] = {}

    def hand_on(self) -> None:
        if self._asking:
            self.fill()
        self._may_take.set()

    def fill(self) -> bool:
        """Gives out the free slots. Whether it gave out any."""
        admission, before = self.admission, self.admission.running
        while self._asking and admission.running < admission.max_running and (slot := self._next()):
            slot.resume()
            self._answer(slot)
        return admission.running > before

    def ask(self, slot: S, answer: Callable[[], None]) -> None:
        """If the slot is still left when `answer` is called, the request is given up."""
        if slot not in self._asking:
            self._asking[slot] = []
            self._line_up(slot)
        self._asking[slot].append(answer)

    def withdraw(self, slot: S) -> list[Callable[[], None]]:
        if answers := self._asking.pop(slot, []):
            self._leave_line(slot)
        return answers

    def _answer(self, slot: S) -> None:
        for answer in self.withdraw(slot):
            answer()

    def _line_up(self, slot: S) -> None:
        self._turns.add(slot, slot.age)

    def _leave_line(self, slot: S) -> None:
        self._turns.remove(slot)

    def _next(self) -> S | None:
        return self._turns.pop()

    async def wait_for(self, slot: S) -> None:
        if not self.is_closed:
            loop = asyncio.get_running_loop()
            given: asyncio.Future[None] = loop.create_future()
            self.ask(slot, answer := partial(wake, given))
            loop.call_soon(self.hand_on)  # once all who were released with it have queued
            try:
                await given
            finally:
                if self._asking.get(slot) == [answer]:  # cancelled, and nobody else wants it
                    self.withdraw(slot)
        if slot.is_left:
            raise GivenUp

    def close(self) -> None:
        """Whoever wants a slot, now or later, is given up."""
        self.is_closed = True
        for slot in list(self._asking):
            self._answer(slot)


class Slot(Struct, eq=False):
    _slots: Slots[Any]
    age: float  # the lowest is the oldest
    is_left: bool = False
    is_over: bool = False  # its run has ended, or was cancelled and has yet to notice
    since: float | None = None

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
        if self.is_left:
            self._slots.withdraw(self)
            self.resume()
