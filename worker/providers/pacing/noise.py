"""The share of calls that is refused at any pace, which slowing down would not cure."""

from collections import deque
from math import sqrt
from typing import NamedTuple

_MOST = 0.5  # a larger share of refusals is always a limit
_MOST_AT_A_LIMIT = 0.12  # more is believed only after a deep fall
_FEWEST_ROUNDS = 6
_TRIAL_ROUNDS = 20
# Standard deviations by which refusals must pass those that were aimed at, by how sure it is that
# there is a limit. Other replicas' calls look much like noise, and whoever takes them for it
# presses on, which makes more of it for the rest.
_EVIDENCE = (2, 3.5, 5)
_SURE = len(_EVIDENCE) - 1


class Measured(NamedTuple):
    """One round of calls."""

    pace: float
    sent: int
    refused: int
    aimed_at: float  # the refusals with which the pace would have stayed as it is


def _share(rounds: list[Measured]) -> float:
    return sum(one.refused for one in rounds) / sum(one.sent for one in rounds)


class Noise:
    """Suspected when the pace has fallen by a third, and as many calls are refused as before.

    The suspicion lasts only if the pace then gets out of the calls' way with no more refusals.
    """

    def __init__(self) -> None:
        self.share = 0.0
        self._fall: deque[Measured] = deque(maxlen=200)  # since the pace was last higher
        self._doubt = 0
        self._trial = 0  # rounds left

    def explains(self, calls: int) -> float:
        """The most refusals that chance would plausibly give."""
        expected = self.share * calls
        return expected + 2 * sqrt(expected)

    def on_flood(self, sent: int, refused: int) -> None:
        """Of calls that were sent with no pace."""
        if refused > _MOST * sent:
            self._doubt = _SURE

    def on_wall(self) -> None:
        self._fall.clear()

    def on_round(self, last: Measured, is_binding: bool) -> float | None:
        """The pace to go back to, if it has been falling for nothing."""
        if self.share and not is_binding:
            self._trial, self._doubt = _TRIAL_ROUNDS, 0
        elif self.share:
            self._trial -= 1
            if self._trial < 0 or last.refused > self.explains(last.sent) + 1:
                self.share, self._doubt = 0.0, min(self._doubt + 1, _SURE)
        fall = self._fall
        if fall and (not is_binding or last.pace > fall[0].pace):
            fall.clear()
        if is_binding:
            fall.append(last)
        if len(fall) < _FEWEST_ROUNDS or last.pace > 0.7 * fall[0].pace:
            return None
        top = fall[0].pace
        if not (share := self._steady_share()):
            return None
        self.share, self._trial = share, _TRIAL_ROUNDS
        fall.clear()
        return top if self._doubt == _SURE else 1.3 * top

    def _steady_share(self) -> float:
        """Of the fall, if it can be taken for noise."""
        rounds, half = list(self._fall), len(self._fall) // 2
        earlier, later = _share(rounds[:half]), _share(rounds[half:])
        if not 0.6 * earlier < later < min(2 * earlier, _MOST):
            for _ in range(half):
                self._fall.popleft()
            return 0
        doubt = 0 if rounds[-1].pace < 0.3 * rounds[0].pace else self._doubt
        share = min(earlier, later) if doubt else _share(rounds)
        aimed_at, sent = sum(one.aimed_at for one in rounds), sum(one.sent for one in rounds)
        is_clear = share * sent >= aimed_at + _EVIDENCE[doubt] * sqrt(aimed_at)
        return share if is_clear and (doubt < _SURE or share <= _MOST_AT_A_LIMIT) else 0
