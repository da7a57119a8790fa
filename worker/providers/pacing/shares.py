"""One rate for several processes. Each posts a note from time to time, and reads the others'."""

from collections.abc import Sequence
from math import exp, inf
from typing import Annotated

from msgspec import Meta, Struct

from worker.providers.pacing.bucket import Bucket
from worker.providers.pacing.learnt import LearntRate

NOTE_SECONDS = 5.0  # how long a note lasts, and with it the share of a process that has died
_MEMBERS_ASSUMED = 10  # by a process that has never reached the store
_KEPT_FOR_THE_IDLE = 0.02  # of the whole, so that they can start at once
_FRESH = 180.0  # seconds after a refusal for which a learnt rate is passed on
_HEADROOM = 1.1
_PATIENCE = 2.0  # seconds without the store

Figure = Annotated[float, Meta(ge=0, le=1e18)]


class Claim(Struct, frozen=True):
    demand: Figure
    rate: Figure  # the most that it will use until its next note


class Pace(Struct, frozen=True):
    demand: Figure
    rate: Figure  # 0 if it has learnt none
    refused_ago: Figure  # seconds


def fair_share(whole: float, own: float, others: Sequence[float]) -> float:
    """Max-min, by demand. What nobody asks for is split evenly."""
    least = _KEPT_FOR_THE_IDLE * whole / (len(others) + 1)
    own, demands = max(own, least), sorted(max(demand, least) for demand in (own, *others))
    for served, demand in enumerate(demands):
        if demand >= (level := whole / (len(demands) - served)):
            return min(own, level)
        whole -= demand
    return own + whole / len(demands)


class _Demand:
    """What has been used of late, and what would clear the queue in a second."""

    def __init__(self) -> None:
        self._used, self._spent, self._at = 0.0, 0.0, -inf

    def measure(self, spent: float, queued: float, now: float) -> float:
        if (seconds := now - self._at) > 0:
            used = max(0, spent - self._spent) / seconds
            self._used = used + (self._used - used) * exp(-seconds)
            self._spent, self._at = spent, now
        return _HEADROOM * self._used + queued


class Share:
    """Of a configured rate. It sets the rate of `bucket`.

    A process uses no more than it has posted, nor than the others' notes leave. Whoever posted last
    has seen all other claims, so the rates never add up to more than the limit.
    """

    def __init__(self, limit: float, bucket: Bucket, now: float) -> None:
        self._limit, self.bucket = limit, bucket
        self._demand = _Demand()
        self._others: list[float] = []  # their demands
        self._members = _MEMBERS_ASSUMED
        self._claimed = 0.0
        self._met_at = -inf
        self._wary_until = -inf
        bucket.set_rate(self._even(), now)

    def _even(self) -> float:
        return self._limit / self._members

    def note(self, queued: float, now: float) -> Claim:
        demand = self._demand.measure(self.bucket.spent, queued, now)
        knows_all = self._wary_until <= now < self._met_at + NOTE_SECONDS
        self._claimed = fair_share(self._limit, demand, self._others) if knows_all else self._even()
        self.bucket.set_rate(min(self.bucket.per_second, self._claimed), now)
        return Claim(demand, self._claimed)

    def on_met(self, others: Sequence[Claim], now: float) -> None:
        # After an outage the others' notes may have lapsed, and they may be slower to return.
        self._members = max(len(others) + 1, self._members * (now < self._wary_until))
        self._others, self._met_at = [other.demand for other in others], now
        left = self._limit - sum(other.rate for other in others)
        self.bucket.set_rate(max(min(self._claimed, left), 1e-3 * self._even()), now)

    def on_away(self, now: float) -> None:
        """All fall back on even shares, which nobody has to agree to."""
        if now - self._met_at >= _PATIENCE:
            self._wary_until = now + NOTE_SECONDS
            self.bucket.set_rate(self._even(), now)


class Pool:
    """Of a learnt rate: the processes' paces are added up, and dealt out again by demand."""

    def __init__(self, rate: LearntRate) -> None:
        self._rate = rate
        self._demand = _Demand()
        self._own: Pace | None = None

    def note(self, queued: float, now: float) -> Pace | None:
        """None at a wall, where the pace is out of date."""
        rate = self._rate
        demand = self._demand.measure(rate.sent, queued, now)
        own = Pace(demand, rate.settled, min(now - rate.refused_at, _FRESH))
        self._own = None if rate.is_at_wall else own
        return self._own

    def on_met(self, others: Sequence[Pace], now: float) -> None:
        own, rate = self._own, self._rate
        if not own:
            return
        rate.on_pool(len(others))
        if (ago := min((other.refused_ago for other in others), default=inf)) < _FRESH:
            rate.hear_of_refusal(now - ago)
        paced = [one for one in (own, *others) if one.rate]
        if others and any(one.refused_ago < _FRESH for one in paced):
            whole = sum(one.rate for one in paced)
            share = fair_share(whole, own.demand, [other.demand for other in others])
            # Halfway, since the others act on older notes.
            rate.adopt(rate.settled + (share - own.rate) / 2, now)

    def on_away(self) -> None:
        self._rate.pooled_with = 0
