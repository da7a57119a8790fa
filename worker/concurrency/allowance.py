"""A bound on the bytes that runs hold beyond their requests: files, and items that run at once."""

import asyncio
from collections.abc import Callable
from typing import Protocol

from worker.concurrency.tasks import wake

DEFAULT_BYTES = 64 * 1024 * 1024


class Holder(Protocol):
    @property
    def is_left(self) -> bool: ...


class Allowance:
    """First come, first served, and one may pass the bound alone.

    `on_change` is told of each change in what is held or asked for.
    """

    def __init__(
        self, most: int = DEFAULT_BYTES, on_change: Callable[[int], None] = lambda _: None
    ) -> None:
        self.most = most
        self.on_change = on_change
        self.held = self.spare = 0
        self.shares: set[Share] = set()  # that hold some
        self.line: dict[Share, None] = {}

    def serve(self) -> None:
        while share := next(iter(self.line), None):
            if self.held and self.held + share.size > self.most:
                break
            del self.line[share]
            self.shares.add(share)
            self.held += share.size
            if share.given:
                wake(share.given)

    @property
    def is_held_without_slot(self) -> bool:
        return any(share.slot and share.slot.is_left for share in self.shares)

    def take_spare(self, size: int) -> bool:
        """For what a run can do without. It never waits, and keeps no share waiting.

        It gets half the bound at most, so that runs which wait leave room for other requests.
        """
        if fits := self.spare + size <= min(self.most // 2, self.most - self.held):
            self.spare += size
            self.on_change(size)
        return fits

    def return_spare(self, size: int) -> None:
        self.spare -= size
        self.on_change(-size)


class Share:
    """One run's. It asks once for all that it needs, so that no two wait for each other."""

    def __init__(self, allowance: Allowance, slot: Holder | None) -> None:
        self.allowance = allowance
        self.slot = slot
        self.size = 0
        self.given: asyncio.Future[None] | None = None  # for whoever waits to set

    @property
    def is_given(self) -> bool:
        return self in self.allowance.shares

    def ask(self, size: int) -> None:
        self.release()
        self.allowance.line[self] = None
        self.resize(size)

    def may_become(self, size: int) -> bool:
        """Up to twice the bound, so that a guess which was a little low wastes no work."""
        others = self.allowance.held - self.size
        return size <= self.size or not others or others + size <= 2 * self.allowance.most

    def resize(self, size: int) -> None:
        """Without waiting: the bytes are there already."""
        change, self.size = size - self.size, size
        self.allowance.held += change * self.is_given
        self.allowance.on_change(change)
        self.allowance.serve()

    def release(self) -> None:
        self.allowance.line.pop(self, None)
        self.resize(0)
        self.allowance.shares.discard(self)
