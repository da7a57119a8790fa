"""How fast calls may start: rates that were configured, and one that is learnt from 429s."""

import math
from collections import OrderedDict, deque
from collections.abc import Hashable

_SLOWEST = 0.2  # calls a second
_SLOWEST_FIRST_GUESS = 20.0  # a handful of refused calls says little about the limit
_REFUSALS_TO_REACT = 3  # of different requests, so that one unlucky input slows nobody
_FORGET_AFTER = 60.0  # seconds in which the learnt rate held nothing back
_FEWEST_CALLS = 12  # a slow rate is measured over this many calls, a fast one over a second
_MARGIN = 0.97
_STEEP = 6  # steps without a cut, after which the limit is taken to be far away
_MOST_NOISE = 0.35  # a larger share of refusals is always a limit


class Bucket:
    """A token bucket that goes into debt: an amount above the burst passes, and the next waits."""

    def __init__(self, per_second: float, burst_seconds: float) -> None:
        self.per_second = per_second
        self._burst = burst_seconds
        self._paid_until = float("-inf")

    def ready_at(self) -> float:
        return self._paid_until - self._burst

    def spend(self, amount: float, now: float) -> None:
        self._paid_until = max(self._paid_until, now) + amount / self.per_second

    def correct(self, amount: float) -> None:
        self._paid_until += amount / self.per_second


class _Noise:
    """The share of calls that is refused at any pace, which slowing down would not cure."""

    def __init__(self) -> None:
        self._share = 0.0
        self._since = -math.inf
        self._sent = 0
        self.refused = 0

    def on_sent(self, now: float) -> None:
        self._sent += 1
        if self._sent >= 40 and now - self._since >= 1:
            if (share := self.refused / self._sent) < _MOST_NOISE:
                # At a slow pace the refusals that find the limit would pass for noise.
                share = share if now - self._since < 2 else min(share, 0.02)
                self._share += 0.25 * (share - self._share)
            self._since, self._sent, self.refused = now, 0, 0

    def explains(self, calls: int) -> float:
        """The most refusals that chance would plausibly give."""
        expected = self._share * calls
        return expected + 2 * math.sqrt(expected)


class LearntRate:
    """No limit until a provider refuses calls; then just under the rate that it admitted.

    One cut at most halves the rate, so a brief refusal of everything costs little. While calls
    queue the rate creeps up, and ever faster, so that it sits close to a steady limit but soon
    leaves one that was lifted.
    """

    def __init__(self) -> None:
        self.bucket: Bucket | None = None
        self._noise = _Noise()
        self._sent: deque[tuple[float, float]] = deque()  # when, and `_busy` before it
        self._busy = 0.0  # seconds that the pace allotted to calls: idle time is left out
        self._refused: deque[float] = deque()
        self._refused_at = -math.inf
        self._refused_since_cut: OrderedDict[Hashable, float] = OrderedDict()
        self._sent_since_cut = 0
        self._cut_at = -math.inf
        self._floor = _SLOWEST
        self._is_guess = False
        self._step_at = 0.0
        self._steps = 0
        self._held_back_at = 0.0

    def ready_at(self, now: float) -> float:
        if self.bucket is None:
            return now
        if (ready := self.bucket.ready_at()) > now:
            self._held_back_at = now
        return ready

    def on_sent(self, now: float) -> None:
        sent, bucket = self._sent, self.bucket
        previous = sent[-1][0] if sent else now
        sent.append((now, self._busy))
        while sent[0][0] < now - (1 if not bucket or len(sent) > _FEWEST_CALLS else 60):
            sent.popleft()
        self._sent_since_cut += 1
        self._noise.on_sent(now)
        if bucket is None:
            return
        if now - self._held_back_at > _FORGET_AFTER:
            self.bucket, self._busy = None, 0.0
            sent.clear()
            sent.append((now, 0.0))
            return
        self._speed_up(bucket, previous, now)
        bucket.spend(1, now)
        self._busy += 1 / bucket.per_second

    def _speed_up(self, bucket: Bucket, previous: float, now: float) -> None:
        rate = bucket.per_second
        if self._steps >= _STEEP:
            if self._refused_at < previous and now - self._held_back_at <= 0.1 + 1 / rate:
                bucket.per_second += min(rate / 2, 1.5)
        elif now - self._step_at >= max(1, 6 / rate) and self._held_back_at >= self._step_at:
            bucket.per_second *= 1 + 0.01 * 2**self._steps
            self._step_at, self._steps = now, self._steps + 1

    def on_refused(self, request: Hashable, began: float, now: float, paused: bool = False) -> None:
        """`paused`: a Retry-After stops further calls, so no more refusals will confirm it."""
        self._noise.refused += 1
        self._refused_at = now
        # A refusal that was slow to come still counts, against the calls that are remembered.
        self._refused.append(now if began < self._sent[0][0] else began)
        start = self._sent[0][0]
        while self._refused and self._refused[0] < start:
            self._refused.popleft()
        if began <= self._cut_at:  # sent at the old pace: it only corrects the measurement
            self._set_rate_from_measurement(now)
            return
        fresh = self._refused_since_cut
        fresh[request] = self._refused[-1]
        fresh.move_to_end(request)
        while next(iter(fresh.values())) < start:
            fresh.popitem(last=False)
        calls = min(len(self._sent), self._sent_since_cut)
        if len(fresh) >= _REFUSALS_TO_REACT + self._noise.explains(calls):
            self._cut(now)
        elif paused and self.bucket and self._steps:
            self.bucket.per_second = max(_SLOWEST, self.bucket.per_second * 0.9)
            self._step_at, self._steps = now, 0

    def _cut(self, now: float) -> None:
        self._is_guess = self.bucket is None
        if self.bucket is None:
            self._floor = max(len(self._sent) / 2, _SLOWEST_FIRST_GUESS)
            self.bucket = Bucket(math.inf, 0.02)
        else:
            self._floor = max(self.bucket.per_second / 2, _SLOWEST)
        self._cut_at = self._held_back_at = now
        self._refused_since_cut.clear()
        self._sent_since_cut = 0
        self._set_rate_from_measurement(now)

    def _set_rate_from_measurement(self, now: float) -> None:
        if self.bucket is None:
            return
        (first, busy_before), (last, _) = self._sent[0], self._sent[-1]
        # Calls from before there was a pace were allotted no time.
        seconds = self._busy - busy_before if busy_before else max(1, last - first)
        admitted = (len(self._sent) - len(self._refused)) / seconds
        rate = min(self.bucket.per_second, max(self._floor, _MARGIN * admitted))
        self.bucket.per_second = rate
        # A cut that was not measured may be far too deep, so the way back up starts steep.
        self._steps = _STEEP if self._is_guess or admitted < self._floor / 2 else 0
        self._step_at = now
