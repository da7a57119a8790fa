"""The `Slot` of a shared run: that of one of its members, while the others hold none."""

import asyncio
from collections.abc import Collection

from worker.concurrency.tasks import wake
from worker.providers.gateway import GivenUp
from worker.runtime.sharing.member import Member


class SharedSlot:
    def __init__(self, members: Collection[Member]) -> None:
        self.is_away = False  # the run waits for long
        self._members = members
        self._holder = next(iter(members))
        self._asking: dict[Member, asyncio.Task[None]] = {}
        self._given: asyncio.Future[None] | None = None

    def needs_that_of(self, member: Member) -> bool:
        return member is self._holder or member in self._asking

    @property
    def is_left(self) -> bool:
        slot = self._holder.errand.slot
        return self.is_away or bool(slot and slot.is_left)

    @property
    def since(self) -> float | None:
        slot = self._holder.errand.slot
        return slot.since if slot else None

    def leave(self) -> None:
        self.is_away = True
        if slot := self._holder.errand.slot:
            slot.leave()

    async def take_again(self) -> None:
        """All members queue, since a route may let only some start: those that documents await."""
        self._given = asyncio.get_running_loop().create_future()
        for member in self._members:
            self.joined(member)
        await self._given
        self.is_away = False
        for member in self._members:
            member.wake()

    def joined(self, member: Member) -> None:
        if self._given and not self._given.done() and member not in self._asking:
            self._asking[member] = asyncio.create_task(self._ask(member))

    def parted(self, member: Member) -> None:
        if asking := self._asking.pop(member, None):
            asking.cancel()
        if member is self._holder and self._members:
            self._holder = next(iter(self._members))
            self._holder.wake()

    async def _ask(self, member: Member) -> None:
        assert self._given
        try:
            if (slot := member.errand.slot) and slot.is_left:
                await slot.take_again()
        except GivenUp as error:
            if not self._given.done():
                self._given.set_exception(error)
        else:
            if not self._given.done():
                self._holder = member
                wake(self._given)
        del self._asking[member]
        member.wake()  # to leave the slot again, if it came too late
