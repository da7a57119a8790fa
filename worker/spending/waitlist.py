"""The calls that wait for room in a budget. Only those that would get it are woken."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from operator import attrgetter

from msgspec import Struct

from worker.concurrency.tasks import wake
from worker.spending.accounts import Account, Accounts, Refusal, is_stale


class _Place(Struct, eq=False):
    arrived_at: float
    amount: int
    accounts: list[Account]
    refusal: Refusal
    over: "asyncio.Future[None]"


class Waitlist:
    def __init__(self, known: Accounts) -> None:
        self._known = known
        self._places: set[_Place] = set()

    def __bool__(self) -> bool:
        return bool(self._places)

    @contextmanager
    def place(
        self, arrived_at: float, amount: int, accounts: list[Account], refusal: Refusal
    ) -> Iterator["asyncio.Future[None]"]:
        """The future is done when it is worth asking again."""
        over = asyncio.get_running_loop().create_future()
        self._places.add(place := _Place(arrived_at, amount, accounts, refusal, over))
        try:
            yield over
        finally:
            self._places.discard(place)

    def release(self, now: float) -> set[Account]:
        """Oldest first. Returns the accounts to read again for those who still wait."""
        rooms: dict[Account, list[int]] = {}
        stale = set[Account]()
        for place in sorted(self._places, key=attrgetter("arrived_at")):
            refusal, amount = place.refusal, place.amount
            for account in place.accounts:
                if account not in rooms:
                    rooms[account] = list(self._known.room(account, now))
            own = [rooms[account] for account in place.accounts]
            if all(amount <= free for free, _ in own):
                for room in own:
                    room[0] -= amount
            elif refusal.account and now < refusal.account.period.end:
                free, at_most = self._known.room(refusal.account, now)
                is_same = (amount > at_most) == (refusal.why == "spent")
                if is_same and (amount > free or all(amount <= most for _, most in own)):
                    stale.update(place.accounts if is_stale(refusal, now) else ())
                    continue
            wake(place.over)
        return stale
