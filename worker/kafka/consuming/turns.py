"""Who is next: the highest priority, then each tenant in turn, then that tenant's oldest."""

import heapq
import itertools
from collections import OrderedDict
from collections.abc import Hashable
from typing import Generic, TypeVar

T = TypeVar("T")
_Lane = list[tuple[float, int]]  # a heap of ages and tickets
_FEWEST_TO_SWEEP = 64


class Turns(Generic[T]):
    """A tenant is known only while it has something here. One that is new goes last."""

    def __init__(self) -> None:
        self._levels: dict[float, OrderedDict[Hashable, _Lane]] = {}  # by priority
        self._tickets: dict[T, int] = {}
        self._items: dict[int, T] = {}  # a ticket that is not here stays in its lanes for a while
        self._numbers = itertools.count()
        self._adds_until_sweep = _FEWEST_TO_SWEEP

    def add(self, item: T, age: float, priority: float = 0, tenant: Hashable = None) -> None:
        """The lowest `age` is the oldest. An item that is added again goes at its first turn."""
        if (ticket := self._tickets.get(item)) is None:
            ticket = self._tickets[item] = next(self._numbers)
            self._items[ticket] = item
        if (lanes := self._levels.get(priority)) is None:
            lanes = self._levels[priority] = OrderedDict()
        heapq.heappush(lanes.setdefault(tenant, []), (age, ticket))
        self._adds_until_sweep -= 1
        if not self._adds_until_sweep:
            self._sweep()

    def remove(self, item: T) -> None:
        if (ticket := self._tickets.pop(item, None)) is not None:
            del self._items[ticket]

    def pop(self) -> T | None:
        while self._levels:
            priority = max(self._levels)
            if (item := self._serve(priority, next(iter(self._levels[priority])))) is not None:
                return item
        return None

    def pop_of(self, tenant: Hashable) -> T | None:
        for priority in sorted(self._levels, reverse=True):
            has_lane = tenant in self._levels[priority]
            if has_lane and (item := self._serve(priority, tenant)) is not None:
                return item
        return None

    def _serve(self, priority: float, tenant: Hashable) -> T | None:
        lanes, item = self._levels[priority], None
        lane = lanes[tenant]
        while lane and item is None:
            item = self._items.pop(heapq.heappop(lane)[1], None)
        if item is not None:
            del self._tickets[item]
        if lane:
            lanes.move_to_end(tenant)
        elif len(lanes) > 1:
            del lanes[tenant]
        else:
            del self._levels[priority]
        return item

    def _sweep(self) -> None:
        """Else what was removed would pile up in a lane whose turn never comes."""
        self._adds_until_sweep = _FEWEST_TO_SWEEP
        for priority, lanes in list(self._levels.items()):
            for tenant, lane in list(lanes.items()):
                lane[:] = sorted(entry for entry in lane if entry[1] in self._items)
                self._adds_until_sweep += len(lane)
                if not lane:
                    del lanes[tenant]
            if not lanes:
                del self._levels[priority]
