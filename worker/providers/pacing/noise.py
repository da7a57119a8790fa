"""The share of calls that is refused at any pace, which slowing down would not cure."""

from collections import deque
from collections.abc import Sequence
from math import sqrt
from typing import NamedTuple

_FLOOD = 0.55  # a larger share of refusals is always a limit
_MOST = 0.35  # that is believed without a deep fall
_MOST_OF_REPLICAS = 0.13  # that replicas which all slow down keep up among themselves
_FEWEST_ROUNDS, _FEWEST_SECONDS = 6, 3.0
_TRIAL_ROUNDS = 20
# Standard deviations by which refusals must pass those that were aimed at, by how sure it is that
# there is a limit. Other replicas' calls look much like noise, and whoever takes them for it
# presses on, which makes more of it for the rest.
_EVIDENCE = (2, 3.5, 5)
_SURE = len(_EVIDENCE) - 1


class Measured(NamedTuple):
    """One round of calls."""

    began: float
    pace: float
    sent: int
    refused: int
    aimed_at: float  # the refusals with which the pace would have stayed as it is


def _share(rounds: Sequence[Measured]) -> float:
    return sum(one.refused for one in rounds) / sum(one.sent for one in rounds)


def _least_for_noise(rounds: Sequence[Measured], deviations: float) -> float:
    aimed_at = sum(one.aimed_at for one in rounds)
    return (aimed_at + deviations * sqrt(aimed_at)) / sum(one.sent for one in rounds)


class Noise:
    """Suspected when the pace has fallen, and as many calls are refused as before.

    The suspicion lasts only if the pace then gets out of the calls' way with no more refusals.
    """

    def __init__(self) -> None:
        self.share = 0.0
        self._fall: deque[Measured] = deque(maxlen=200)  # since the pace was last higher
        self._doubt = 0
        self._trial = 0  # rounds left
        self._was_heavy = False  # at the last suspicion: more than replicas explain

    def explains(self, calls: int) -> float:
        """The most refusals that chance would plausibly give."""
        expected = self.share * calls
        return expected + 2 * sqrt(expected)

    def on_refusals(self, sent: int, refused: int) -> None:
        if sent >= 12 and refused > _FLOOD * sent:
            self._doubt = _SURE

    def on_wall(self) -> None:
        self._doubt = _SURE
        self.forget_fall()

    def forget_fall(self) -> None:
        self._fall.clear()

    def on_round(self, last: Measured, is_binding: bool) -> float | None:
        """The pace to go back to, if it has been falling for nothing."""
        if self.share and not is_binding:
            self._trial, self._doubt = _TRIAL_ROUNDS, 0
        elif self.share:
            self._trial -= 1
            if self._trial < 0 or last.refused > self.explains(last.sent) + 1:
                self.share, self._doubt = 0.0, min(self._doubt + 1, _SURE)
        self.on_refusals(last.sent, last.refused)
        fall = self._fall
        is_flood = last.sent >= 24 and last.refused > _FLOOD * last.sent
        if fall and (is_flood or not is_binding or last.pace > fall[0].pace):
            fall.clear()
        if is_binding and not is_flood:
            fall.append(last)
        if len(fall) < _FEWEST_ROUNDS or last.pace > 0.7 * fall[0].pace:
            return None
        if last.began - fall[0].began < _FEWEST_SECONDS or not (share := self._share_of_fall()):
            return None
        best = max(one.pace * (1 - one.refused / one.sent) for one in fall) / (1 - share)
        self.share, self._trial = share, _TRIAL_ROUNDS
        self._was_heavy = share > _MOST_OF_REPLICAS
        fall.clear()
        return best if self._doubt == _SURE else 1.3 * best

    def _share_of_fall(self) -> float:
        """0 unless it can be taken for noise."""
        rounds, half, doubt = list(self._fall), len(self._fall) // 2, self._doubt
        earlier, later = _share(rounds[:half]), _share(rounds[half:])
        if doubt == _SURE and min(earlier, later) > _MOST_OF_REPLICAS and not self._was_heavy:
            is_deep = rounds[-1].pace < 0.5 * rounds[half].pace < 0.25 * rounds[0].pace
            is_long = rounds[-1].began - rounds[half].began >= 10
            is_clear = _least_for_noise(rounds[half:], _EVIDENCE[doubt]) <= later < _FLOOD
            return later if is_deep and is_long and is_clear else 0
        if not 0.6 * earlier < later < 2 * earlier:  # noise is steady
            for _ in range(half):
                self._fall.popleft()
            return 0
        share = min(earlier, later) if doubt else _share(rounds)
        return share if _least_for_noise(rounds, _EVIDENCE[doubt]) <= share < _MOST else 0
