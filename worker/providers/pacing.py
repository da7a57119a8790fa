"""How fast calls may start: rates that were configured, and one that is learnt from 429s."""

from collections import deque
from collections.abc import Hashable

_SLOWEST = 0.2  # calls a second
_REFUSALS_TO_REACT = 3  # of different requests, so that one unlucky input slows nobody
_FORGET_AFTER = 60.0  # seconds in which the learnt rate held nothing back


class Bucket:
    """Spends ahead: something larger than the burst passes, and later callers wait it off."""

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


class LearntRate:
    """No limit until a provider refuses calls; then just under the rate that it admitted.

    While calls queue and none is refused the rate creeps up, and ever faster, so that it sits
    close to a steady limit but soon leaves one that was lifted.
    """

    def __init__(self) -> None:
        self.bucket: Bucket | None = None
        self._window = 1.0
        self._sent: deque[float] = deque()
        self._refused: deque[tuple[float, Hashable]] = deque()
        self._step_at = 0.0
        self._clean_steps = 0
        self._held_back_at = 0.0

    def ready_at(self, now: float) -> float:
        if self.bucket is None:
            return now
        if (ready := self.bucket.ready_at()) > now:
            self._held_back_at = now
        return ready

    def on_sent(self, now: float) -> None:
        self._sent.append(now)
        while self._sent[0] < now - self._window:
            self._sent.popleft()
        if self.bucket is None:
            return
        self.bucket.spend(1, now)
        if now - self._held_back_at > _FORGET_AFTER:
            self.bucket, self._window = None, 1.0
        elif now - self._step_at >= 1 and self._held_back_at >= self._step_at:
            self.bucket.per_second *= 1 + min(1.0, 0.01 * 2**self._clean_steps)
            self._step_at, self._clean_steps = now, min(self._clean_steps + 1, 10)

    def on_refused(self, request: Hashable, began: float, now: float) -> None:
        self._refused.append((began, request))
        start = (self._sent[-1] if self._sent else now) - self._window
        while self._refused and self._refused[0][0] < start:
            self._refused.popleft()
        different: set[Hashable] = set()
        for _, refused in reversed(self._refused):
            different.add(refused)
            if len(different) >= _REFUSALS_TO_REACT:
                self._slow_down(now)
                return

    def _slow_down(self, now: float) -> None:
        admitted = (len(self._sent) - len(self._refused)) / self._window
        rate = max(_SLOWEST, 0.97 * admitted)
        if self.bucket is None:
            self.bucket = Bucket(rate, 0.02)
            self.bucket.spend(min(1, rate), now)
        else:
            rate = min(rate, self.bucket.per_second)
            self.bucket.per_second = rate
        # Nothing admitted says nothing about the limit, so the way back up starts steep.
        self._clean_steps = 0 if admitted > 0 else 7
        self._step_at = self._held_back_at = now
