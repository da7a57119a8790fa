"""How a learnt pace rises while nothing is refused."""

from math import inf

_PATIENCE = 48  # calls without a refusal, after which the limit may have been lifted
_MOST_PATIENCE = 500
_POOLED_PATIENCE = 300  # of all replicas together
_LONGEST_WAIT = 200.0  # seconds, for a pace so slow that those calls would take longer


class Climb:
    """Ever faster, to sit close to a steady limit and yet soon leave one that was lifted.

    First by round, and then steeply, with each call.
    """

    def __init__(self) -> None:
        self.began = -inf
        self.steep_from: float | None = None  # a pace. 0 if that was only a guess
        self._rounds = self._calls = 0
        self._patience = _PATIENCE

    def restart(self, now: float, *, is_eager: bool = False) -> None:
        self.began, self.steep_from = now, None
        self._rounds, self._calls = (2, _PATIENCE) if is_eager else (0, 0)

    def on_round(self, calls: int) -> int:
        """How many steps to rise by."""
        self._rounds += 1
        self._calls += calls
        return 1 << min(3, max(0, self._rounds - 2))

    def is_time_for_steep(self, soonest: float, pooled_with: int, now: float) -> bool:
        needed = _POOLED_PATIENCE / (pooled_with + 1) if pooled_with else self._patience
        waited = now - self.began - soonest
        return waited >= (0 if self._calls >= needed else _LONGEST_WAIT)

    def on_limit(self, pace: float) -> None:
        """A steep rise that has not gained much only took from other replicas."""
        if self.steep_from:
            was_lifted = pace > 8 * self.steep_from
            self._patience = _PATIENCE if was_lifted else min(3 * self._patience, _MOST_PATIENCE)
