"""Keeps a rate, whoever has set it."""

from math import inf


class Bucket:
    """A token bucket that goes into debt: an amount above the burst passes, and the next waits."""

    def __init__(self, per_second: float, burst_seconds: float) -> None:
        self.per_second = per_second
        self.spent = 0.0  # in all
        self._burst = burst_seconds
        self._paid_until = -inf

    def ready_at(self) -> float:
        return self._paid_until - self._burst

    def spend(self, amount: float, now: float) -> None:
        self.spent += amount
        self._paid_until = max(self._paid_until, now) + amount / self.per_second

    def correct(self, amount: float) -> None:
        self.spent += amount
        self._paid_until += amount / self.per_second

    def set_rate(self, per_second: float, now: float) -> None:
        """What is still owed is paid off at the new rate."""
        if self._paid_until > now:
            self._paid_until = now + (self._paid_until - now) * self.per_second / per_second
        self.per_second = per_second
