"""A rate that is learnt from 429s."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from math import exp, inf, sqrt

from worker.providers.pacing.bucket import Bucket
from worker.providers.pacing.climb import Climb
from worker.providers.pacing.noise import LULL_PACE, Measured, Noise
from worker.providers.pacing.verdicts import Verdict, Verdicts

_SLOWEST = 0.1  # calls a second
_SLOWEST_FIRST_GUESS = 20.0  # a handful of refused calls says little about the limit
_SLOWEST_AFTER_WALL = 2.0  # and so does a wall with next to nothing admitted before it
_REFUSALS_TO_REACT = 3  # of different requests, so that one unlucky input slows nobody
_FORGET_AFTER = 60.0  # seconds in which the learnt rate held nothing back
_FEWEST_CALLS = 12  # in a round
_LONGEST_WINDOW, _FORGET_WINDOW_AFTER = 60.0, 900.0
_ROUND_WITH_PAUSES = 4.0  # seconds. A refusal that pauses all calls is dear, so it is sought seldom
_POOLED_AIM = 0.01


@dataclass(slots=True)
class _Round:
    began: float
    sent: int = 0
    refused: int = 0
    allotted: float = 0.0
    lulled: float = 0.0  # seconds allotted to calls in a lull, which the other figures leave out
    requests: set[Hashable] = field(default_factory=set)  # the refused, while there is no pace


class LearntRate:
    """No limit until a provider refuses calls; then, round by round, a little more than it admits.

    That little is the share of calls that is refused in the long run, however many replicas do the
    same. It is larger at a slow pace, so a replica that has less than the others gains on them.
    """

    def __init__(self) -> None:
        self.bucket: Bucket | None = None
        self.pooled_with = 0  # other replicas. The pool evens them out, so it can aim closer
        self._largest_pool = 0
        self.sent = 0
        self.refused_at = -inf
        self._climb = Climb()
        self._noise = Noise()
        self._verdicts = Verdicts()
        self._round = self._flood = _Round(-inf)
        self._held_back_at = self._adopted_at = self._wall_ended = -inf
        self._has_pauses = False
        self._window = 1.0  # seconds over which the limit seems to be counted
        self._admitted, self._admitted_since = 0.0, inf  # since the last wall, or of late
        self._served, self._served_at = 0.0, -inf  # a second, over the last round or two

    @property
    def settled(self) -> float:
        """The pace, without a rise that is only being tried. 0 if there is none."""
        return (self._climb.steep_from or self.bucket.per_second) if self.bucket else 0

    @property
    def is_at_wall(self) -> bool:
        return self.bucket is not None and self._verdicts.is_at_wall

    def holds_back(self, now: float) -> bool:
        bucket = self.bucket
        return bucket is not None and now - self._held_back_at <= 0.1 + 1 / bucket.per_second

    def ready_at(self, now: float) -> float:
        if (bucket := self.bucket) is None:
            return now
        for verdict in self._verdicts.take(now):
            self._count(bucket, verdict, now)
        if (ready := max(bucket.ready_at(), self._verdicts.ready_at(now))) > now:
            self._held_back_at = now
        return ready

    def on_sent(self, now: float) -> None:
        self.sent += 1
        self._admitted += 1
        bucket = self.bucket
        if bucket is None or now - max(self._held_back_at, self._adopted_at) > _FORGET_AFTER:
            if bucket or now >= self._round.began + self._seconds_in_round():
                self.bucket, self._round = None, _Round(now)
                self._age(now)
            self._round.sent += 1
            return
        rate, verdicts = bucket.per_second, self._verdicts
        is_steep = self._climb.steep_from is not None and self.refused_at < verdicts.last_sent
        if is_steep and self.holds_back(now):
            bucket.per_second += min(0.3 * rate, 1.5 / (1 + 2 * verdicts.delay))
        verdicts.on_sent(1 / bucket.per_second, now)
        bucket.spend(1 / LULL_PACE if self._noise.is_lull(now) else 1, now)

    def on_refused(self, request: Hashable, began: float, now: float, paused: bool = False) -> None:
        """`paused`: a Retry-After stops further calls, so no more refusals will confirm it."""
        self.refused_at, self._has_pauses = now, paused
        self._admitted -= 1
        if self._climb.steep_from == 0 and began >= self._round.began and not self._noise.share:
            self._climb.steep_from = None  # the guess was not too low
        current, is_in_time = self._round, self._verdicts.on_refused(began, now)
        if self.bucket is None:
            current.refused += 1
            current.requests.add(request)
            if len(current.requests) >= _REFUSALS_TO_REACT + self._noise.explains(current.sent):
                sent = current.sent / max(1, now - current.began)
                self._start(max(_SLOWEST_FIRST_GUESS, sent), now)
                self._served, self._served_at = (current.sent - current.refused) / 2, now
                self._flood, self._climb.steep_from = current, 0.0  # the guess may be far too low
        elif not is_in_time and began >= current.began:
            current.refused += 1
        elif not is_in_time and began <= self._flood.began + 1:
            self._flood.refused += 1
            self._served = max(0, self._served - 1 / 2)
            self._noise.on_refusals(self._flood.sent, self._flood.refused)

    def on_pool(self, others: int) -> None:
        if others > self._largest_pool:  # the pace falls to make room for them
            self._largest_pool = others
            self._noise.on_limit()
        self.pooled_with = max(others, self.pooled_with - 1)

    def adopt(self, rate: float, now: float) -> None:
        """Takes a pace that the replicas have settled on among themselves."""
        self._adopted_at = now
        if self.bucket is None:
            self._start(max(rate, _SLOWEST), now)
        elif not self._climb.steep_from:
            rate = max(rate, _SLOWEST)
            self._round.allotted *= self.bucket.per_second / rate  # so the round will not undo it
            self.bucket.set_rate(rate, now)

    def hear_of_refusal(self, at: float) -> None:
        """Another replica's, which shows as well as its own would that the limit is near."""
        if at > self._climb.began:
            if self.bucket and self._climb.steep_from:
                self._cut(self.bucket, self._climb.steep_from, at)
            self._climb.restart(at)

    def _start(self, rate: float, now: float) -> None:
        self.bucket, self._held_back_at = Bucket(rate, 0.02), now
        self._verdicts.restart()
        self._cut(self.bucket, rate, now)

    def _age(self, now: float) -> None:
        if (seconds := now - self._admitted_since) > 2.5 * _LONGEST_WINDOW:
            self._admitted *= _LONGEST_WINDOW / seconds
            self._admitted_since = now - _LONGEST_WINDOW
        self._admitted_since = min(self._admitted_since, now)
        if now - self._wall_ended > _FORGET_WINDOW_AFTER:
            self._window = 1.0

    def _seconds_in_round(self) -> float:
        return max(self._window, 2 * self._verdicts.delay, _ROUND_WITH_PAUSES * self._has_pauses)

    def _aim(self, pace: float) -> float:
        """The share by which to pass what was admitted."""
        if self.pooled_with and not self._noise.share:
            return _POOLED_AIM
        least = 0.04 if self._noise.share else 0.012  # noise is known only roughly
        return min(0.06, max(least, 0.2 / sqrt(max(pace, 1))))

    def _count(self, bucket: Bucket, verdict: Verdict, now: float) -> None:
        current, seconds = self._round, self._seconds_in_round()
        memory = max(2, seconds)
        self._served *= exp((self._served_at - verdict.began) / memory)
        self._served += (not verdict.is_refused) / memory
        self._served_at = verdict.began
        if verdict.ends_long_wall:
            self._after_wall(bucket, verdict.began, now)
        elif self._noise.is_lull(verdict.began):
            current.lulled += verdict.allotted / LULL_PACE
            if not self._verdicts.is_at_wall:
                self._noise.on_lull(verdict.began, verdict.is_refused)
        elif verdict.began >= current.began:
            current.sent += 1
            current.refused += verdict.is_refused
            current.allotted += verdict.allotted
            is_full = current.sent >= _FEWEST_CALLS
            is_over = is_full and verdict.began >= current.began + seconds
            is_clear = not verdict.is_refused and self._is_too_fast(bucket.per_second * seconds)
            if (is_over or is_clear) and not self._verdicts.is_at_wall:
                self._end_round(bucket, now)

    def _is_too_fast(self, calls_in_round: float) -> bool:
        """Whether the round has shown enough before its time."""
        current, noise = self._round, self._noise
        if self._climb.steep_from or (self._has_pauses and self._window == 1):
            return current.refused > noise.explains(current.sent)
        return current.refused >= max(_REFUSALS_TO_REACT, (0.15 + noise.share) * calls_in_round)

    def _end_round(self, bucket: Bucket, now: float) -> None:
        ended, noise = self._round, self._noise
        pace, was_held = ended.sent / ended.allotted, self._held_back_at >= ended.began
        aim = self._aim(pace)
        self._age(now)
        aimed_at = max(aim, 1.5 * _POOLED_AIM) * ended.sent
        measured = Measured(ended.began, pace, ended.sent, ended.refused, aimed_at)
        is_binding = ended.allotted + ended.lulled >= 0.85 * (now - ended.began)
        if earlier := noise.on_round(measured, is_binding, bool(self.pooled_with)):
            self._cut(bucket, earlier, now)
        elif ended.refused > noise.explains(ended.sent):
            # Few calls say little, and would leave replicas with very different shares.
            sent = ended.sent + max(0, _FEWEST_CALLS - ended.sent) / 2
            admitted = max(0.25, (1 - ended.refused / sent) / (1 - noise.share))
            # A short round may have met nothing but the end of a window.
            least = max(min(pace, 0.8 * self._served), 0.9 * (self._climb.steep_from or 0))
            rate = max(pace * admitted * (1 + aim * was_held), least)
            self._climb.on_limit(rate)
            self._cut(bucket, min(rate, 0.95 * pace) if self._has_pauses else rate, now)
        else:
            self._round = _Round(now)
            is_quiet = ended.refused <= noise.share * ended.sent
            if is_binding and noise.is_in_doubt:  # gently, since it may be no noise at all
                bucket.set_rate(pace * (1 + aim * is_quiet), now)
            elif was_held and (is_quiet or not is_binding):
                self._speed_up(bucket, aim, ended.sent, now)

    def _speed_up(self, bucket: Bucket, aim: float, calls: int, now: float) -> None:
        bucket.set_rate(bucket.per_second * (1 + aim * self._climb.on_round(calls)), now)
        soonest = max(6, 2 * self._window, 6 * self._verdicts.delay, 20 * self._has_pauses)
        if self._climb.is_time_for_steep(soonest, self.pooled_with, now):
            self._climb.steep_from = bucket.per_second

    def _after_wall(self, bucket: Bucket, ended: float, now: float) -> None:
        """One long wall may have been an outage. A second soon after it is the end of a window."""
        cycle, admitted = ended - self._wall_ended, self._admitted
        rate = admitted / max(1, now - self._admitted_since)
        self._wall_ended, self._admitted, self._admitted_since = ended, 0, now
        self._noise.on_limit()
        is_repeated = cycle < 3 * _LONGEST_WINDOW
        if is_repeated and admitted >= 8:
            self._window = max(self._window, min(cycle, _LONGEST_WINDOW))
        else:
            least = _SLOWEST_AFTER_WALL / (4 if is_repeated else 1)
            rate = max(rate, min(bucket.per_second / 2, least))
        self._cut(bucket, rate * (1 + self._aim(rate)), now)
        self._climb.restart(now, is_eager=not is_repeated and self._window == 1)

    def _cut(self, bucket: Bucket, rate: float, now: float) -> None:
        bucket.set_rate(max(rate, _SLOWEST), now)
        self._round = _Round(now)
        self._climb.restart(now)
