"""Keeps a provider's queue from undoing a route's fairness. No I/O.

Where a rate is the limit, the requests that have slots stand in that queue, and a small tenant
would join its end. So a request queues as if it had begun when it would have, had the tenants
shared the slots evenly. That is never before the route's oldest, so other routes are not starved.
"""

from collections import Counter
from collections.abc import Hashable
from itertools import islice


class Precedence:
    def __init__(self) -> None:
        self._running: dict[Hashable, tuple[float, str | None]] = {}  # the oldest first
        self._counts: Counter[str | None] = Counter()  # by tenant; never zero

    def enter(self, request: Hashable, tenant: str | None, now: float) -> float:
        """It has got a slot. Returns since when it counts as queuing."""
        self._counts[tenant] += 1
        self._running[request] = now, tenant
        ahead = (self._counts[tenant] - 1) * len(self._counts)
        if ahead >= len(self._running) - 1:
            return now
        return next(islice(self._running.values(), ahead, None))[0]

    def leave(self, request: Hashable) -> None:
        if entry := self._running.pop(request, None):
            self._counts[tenant := entry[1]] -= 1
            if not self._counts[tenant]:
                del self._counts[tenant]
