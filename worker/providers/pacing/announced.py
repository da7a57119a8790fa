"""A rate that follows what a vendor says is left of its limits."""

from collections.abc import Sequence
from math import exp, inf
from typing import NamedTuple

from worker.providers.pacing.bucket import Bucket

PLENTY = 0.9  # of an allowance. With more left, calls are not paced
_SMALLEST_SHARE = 0.01  # of the limit
_SLOWEST = 1 / 15  # calls a second. Only a call brings news
# Once a limit has run short, the pace stays near the last minute's. Otherwise whoever first hears
# of a new window would use it all up.
_STEADY_SECONDS = 75.0
_STEADY_RISE = 1.6
_STEADY_SHARE = 0.25  # of the limit: so much is never too steep a rise
_SAME_TO_DOUBT = 3
_SECONDS_TO_DOUBT, _SECONDS_IF_IT_MOVED = 5.0, 120.0
_DISPROVED = 16  # times the pace that a figure asked for, with no change in it


class Allowance(NamedTuple):
    """One of a model's limits, as a response shows it."""

    per_second: float  # calls of the usual size
    left: float  # from 0 to 1, of what it allows in a minute


_AMPLE = inf, Allowance(inf, 1)


class AnnouncedRate:
    """The less is left, the slower. What is left reflects the calls of all who use the key.

    So they need not know of each other: it sinks until their paces add up to the limit.
    """

    def __init__(self, reserve: float) -> None:
        """With the share `reserve` left, the pace is the whole limit."""
        self._reserve = reserve
        self._served, self._heard_at = 0.0, -inf  # a second, over the last minute
        self._steady_until, self._limit = -inf, 0.0
        self._bucket = Bucket(_SLOWEST, 0.25)
        self._lasts_until = self._sent_at = -inf
        self._newest = -inf  # when the call began whose response was heeded last
        self._left = 1.0
        self._same, self._trust = 0, _SECONDS_TO_DOUBT
        self._doubt, self._doubted_at = 1.0, -inf  # a factor

    def ready_at(self, now: float) -> float:
        if now >= self._lasts_until:
            return now
        # What was owed at a fast pace can take minutes to pay off at a slow one.
        return min(self._bucket.ready_at(), self._lasts_until, self._sent_at + 1 / _SLOWEST)

    def on_sent(self, now: float) -> None:
        self._sent_at = now
        if now < self._lasts_until:
            self._bucket.spend(1, now)

    def hear(self, scarce: Sequence[Allowance], is_served: bool, began: float, now: float) -> None:
        """`scarce`: those of which less than PLENTY was left for a call that began then."""
        self._served = self._served * exp((self._heard_at - now) / 60) + is_served / 60
        self._heard_at = now
        if began < self._newest:
            return
        self._newest = began
        pace, (per_second, left) = min(((self._pace(one), one) for one in scarce), default=_AMPLE)
        if left < self._reserve:
            self._steady_until, self._limit = now + _STEADY_SECONDS, per_second
        self._lasts_until = max(self._steady_until, now + 60 * (1 - left))
        if now < self._steady_until:
            steady = min(_STEADY_RISE * self._served, max(self._limit, self._served))
            pace = min(pace, max(steady, _STEADY_SHARE * self._limit, _SLOWEST))
        self._check(left, is_served, began, now)
        if pace < inf:
            self._bucket.set_rate(pace * self._doubt, now)

    def _check(self, left: float, is_served: bool, began: float, now: float) -> None:
        """A figure that stays the same, however many calls are served, may count nothing."""
        if left != self._left < 1:
            self._trust = _SECONDS_IF_IT_MOVED
        self._same = self._same + 1 if left == self._left < 1 else 0
        self._left = left
        if not self._same or (not is_served and self._doubt < _DISPROVED):
            self._doubt, self._doubted_at = 1.0, now + self._trust
        elif is_served and self._same >= _SAME_TO_DOUBT and began >= self._doubted_at:
            self._doubt, self._doubted_at = min(2 * self._doubt, 1e9), now

    def _pace(self, allowance: Allowance) -> float:
        odds = allowance.left / (1 - allowance.left)
        share = odds * (1 - self._reserve) / self._reserve
        return max(allowance.per_second * max(share, _SMALLEST_SHARE), _SLOWEST)
