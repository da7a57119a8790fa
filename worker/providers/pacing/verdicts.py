"""Which calls a provider admitted, in the order in which they were sent.

A reply can take a minute, so a call counts as admitted once its refusal is overdue.
"""

from collections import Counter, deque
from collections.abc import Iterator
from math import inf
from typing import NamedTuple

_LONGEST_DELAY = 15.0
_WALL = 3  # refusals in a row
_LONG_WALL, _LONG_WALL_SECONDS = 5, 1.5
_LONGEST_GAP = 5.0


class Verdict(NamedTuple):
    began: float
    allotted: float  # the seconds that the pace gave this call: idle time is left out
    is_refused: bool
    ends_long_wall: bool


class Verdicts:
    """Also finds a wall: a time in which every call is refused, as in a window that is used up.

    A wall says nothing about the right pace. Calls only probe it, the less often the older it is.
    """

    def __init__(self) -> None:
        self.delay = 0.0  # seconds after which a refusal is overdue
        self.last_sent = -inf
        self._open: deque[tuple[float, float]] = deque()  # when each began, and its allotted time
        self._refused: Counter[float] = Counter()  # of those, by when they began
        self._in_a_row = 0
        self._row_began = 0.0

    def restart(self) -> None:
        self._open.clear()
        self._refused.clear()
        self._in_a_row = 0

    @property
    def is_at_wall(self) -> bool:
        return self._in_a_row >= _WALL

    def _gap(self) -> float:
        return min(_LONGEST_GAP, (self.last_sent - self._row_began) / 3) if self.is_at_wall else 0

    def ready_at(self, now: float) -> float:
        """When the next probe is due, or the last may have shown that the wall is gone."""
        if not self.is_at_wall:
            return -inf
        due = self.last_sent + self._gap()
        return min(due, self._open[0][0] + self.delay) if self._open and due > now else due

    def on_sent(self, allotted: float, now: float) -> None:
        self._open.append((now, max(allotted, min(self._gap(), now - self.last_sent))))
        self.last_sent = now

    def on_refused(self, began: float, now: float) -> bool:
        """False if it is too late: the call has been taken for admitted, or was not noted."""
        self.delay = max(min(1.5 * (now - began) + 0.02, _LONGEST_DELAY), 0.98 * self.delay)
        if not self._open or began < self._open[0][0]:
            return False
        self._refused[began] += 1
        return True

    def take(self, now: float) -> Iterator[Verdict]:
        """Those that have become known."""
        while self._open:
            began, allotted = self._open[0]
            is_refused = began in self._refused
            if not is_refused and now < began + self.delay:
                return
            self._open.popleft()
            is_long = self._in_a_row >= _LONG_WALL and began - self._row_began >= _LONG_WALL_SECONDS
            if is_refused:
                self._refused[began] -= 1
                if not self._refused[began]:
                    del self._refused[began]
                self._row_began = self._row_began if self._in_a_row else began
            self._in_a_row = self._in_a_row + 1 if is_refused else 0
            yield Verdict(began, allotted, is_refused, is_long and not is_refused)
