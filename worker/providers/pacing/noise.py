"""The share of calls that is refused at any pace, which slowing down would not cure."""

import time
from collections import deque
from collections.abc import Sequence
from math import inf, sqrt
from typing import NamedTuple

LULL_PACE = 0.5
# Seconds. The period is no part of a minute, whose window would only repeat the last one's lulls.
_PERIOD, _LULL, _DRAINING = 7.0, 2.4, 0.7
_EPOCH = time.time() - time.monotonic()  # so that all replicas have the same lulls
_FLOOD = 0.55  # a larger share of refusals is always a limit
_MOST = 0.4
_FEWEST_ROUNDS, _FEWEST_SECONDS = 6, 3.0
_FALL, _POOLED_FALL, _DEEP_FALL = 0.7, 0.9, 0.4  # of the pace at its start
# Standard deviations by which refusals must pass those that were aimed at, by how often a
# suspicion has proved wrong.
_EVIDENCE = (2.5, 3.5, 4.5)
# The log-odds of noise: what a refusal in a lull adds, and their range.
_FOR_NOISE, _DISPROVED, _PROVED = 1.5, -1.5, 8.0
_MEMORY = 200  # calls in lulls


class Measured(NamedTuple):
    """One round of calls."""

    began: float
    pace: float
    sent: int
    refused: int
    aimed_at: float  # the refusals with which the pace would have stayed as it is


def _share(rounds: Sequence[Measured]) -> float:
    return sum(one.refused for one in rounds) / sum(one.sent for one in rounds)


class Noise:
    """Suspected when the pace has fallen, and as many calls are refused as before.

    Other replicas' calls look just like that, and whoever presses on makes more of it for the rest.
    So all who suspect noise slow down at the same times. A limit refuses nothing in such a lull.
    """

    def __init__(self) -> None:
        self.share = 0.0
        self._fall: deque[Measured] = deque(maxlen=200)  # since the pace was last higher
        self._suspected_at = inf
        self._odds = 0.0
        self._doubt = 0
        self._has_limit = False

    @property
    def is_in_doubt(self) -> bool:
        return bool(self.share) and self._odds < _PROVED / 2

    def explains(self, calls: int) -> float:
        """The most refusals that chance would plausibly give."""
        expected = self.share * calls
        return expected + 2 * sqrt(expected)

    def is_lull(self, at: float) -> bool:
        return at >= self._suspected_at and (at + _EPOCH) % _PERIOD < _LULL

    def on_lull(self, began: float, is_refused: bool) -> None:
        """With the outcome of a call that began in one."""
        if (began + _EPOCH) % _PERIOD < _DRAINING:
            return
        self._odds = min(self._odds + (_FOR_NOISE if is_refused else -self.share), _PROVED)
        self.share = min(self.share + (is_refused - self.share) / _MEMORY, _MOST)
        if self._odds < _DISPROVED or self.share < 1 / _MEMORY:
            self.share, self._suspected_at = 0.0, inf
            self._doubt = min(self._doubt + 1, len(_EVIDENCE) - 1)
            self.on_limit()

    def on_refusals(self, sent: int, refused: int) -> None:
        if sent >= 12 and refused > _FLOOD * sent:
            self._has_limit = True

    def on_limit(self) -> None:
        """The pace has fallen for a reason."""
        self._has_limit = True
        self._fall.clear()

    def on_round(self, last: Measured, is_binding: bool, is_pooled: bool) -> float | None:
        """The pace to go back to, if it has been falling for nothing."""
        self.on_refusals(last.sent, last.refused)
        fall = self._fall
        is_telling = is_binding and (last.sent < 24 or last.refused <= _FLOOD * last.sent)
        if fall and (not is_telling or last.pace > fall[0].pace):
            fall.clear()
        if is_telling:
            fall.append(last)
        if len(fall) < _FEWEST_ROUNDS or last.began - fall[0].began < _FEWEST_SECONDS:
            return None
        has_fallen = last.pace <= (_POOLED_FALL if is_pooled else _FALL) * fall[0].pace
        if not has_fallen or not (share := self._share_of_fall()):
            return None
        best = max(one.pace * (1 - one.refused / one.sent) for one in fall) / (1 - share)
        if not self.share:
            self._suspected_at, self._odds = last.began, 0
        self.share = max(self.share, share)
        fall.clear()
        return best if self._has_limit else 1.3 * best

    def _share_of_fall(self) -> float:
        """0 unless it can be taken for noise."""
        rounds, half = list(self._fall), len(self._fall) // 2
        if _share(rounds[half:]) < 0.6 * _share(rounds[:half]):  # slowing down has helped
            for _ in range(half):
                self._fall.popleft()
            return 0
        aimed_at = sum(one.aimed_at for one in rounds)
        excess = sum(one.refused for one in rounds) - aimed_at
        is_clear = excess >= _EVIDENCE[self._doubt] * sqrt(aimed_at)
        is_deep = rounds[-1].pace < _DEEP_FALL * rounds[0].pace
        return share if (share := _share(rounds)) <= _MOST and (is_clear or is_deep) else 0
