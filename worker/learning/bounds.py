"""Sets a threshold on a score so that few of the answers above it are wrong, and proves it.

Thresholds are tested from the surest down, each by an exact binomial test, in runs that stop at
their first failure. One run alone would end on an early unlucky case, so a few start at different
depths and share the 5% risk; a run that reaches the next start hands its share on. Statistics knows
this as the fallback procedure for multiple tests.
"""

import copy
import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.stats import binom

RISK = 0.05
_STEPS = 200
_MOST_TIMES = 100
_FOR_ALL = 0.25  # of the risk, for passing every answer: scores may tell nothing, and all be good


class Cut(NamedTuple):
    threshold: float  # the least score that passes
    passed: int
    wrong: int


def fewest_cases(max_error: float) -> int:
    """That can show this bound, if every one of them is right."""
    return math.ceil(math.log(RISK) / math.log1p(-max_error))


class Ranking:
    """Answers to cases, each with its score and whether it is right."""

    def __init__(self, answers: Iterable[tuple[float, bool]]) -> None:
        ranked = sorted(answers, key=lambda answer: -answer[0])
        self.count = len(ranked)
        scores = np.array([score for score, _ in ranked])
        wrong = np.cumsum([not right for _, right in ranked], dtype=int)
        # No threshold can part equal scores.
        ends = np.flatnonzero(np.diff(scores, append=-np.inf))
        self._scores, self._passed, self._wrong = scores[ends], ends + 1, wrong[ends]

    def _cut(self, at: int) -> Cut:
        return Cut(float(self._scores[at]), int(self._passed[at]), int(self._wrong[at]))

    def _reaching(self, depths: Iterable[float]) -> list[int]:
        """For each, the first cut that passes as many."""
        places: list[int] = np.searchsorted(self._passed, [*depths]).tolist()
        return places

    def curve(self) -> list[Cut]:
        depths = np.linspace(min(10, self.count), self.count, _STEPS if self.count else 0)
        return [self._cut(at) for at in sorted(set(self._reaching(depths)))]

    def certify(self, max_error: float) -> Cut | None:
        """The lowest threshold that keeps the bound, with 95% confidence. None if none does."""
        fewest = fewest_cases(max_error)
        if self.count < fewest:
            return None
        # Where the runs start depends on no label, or the risk would be greater than it says.
        first = min(max(self.count / 4, 1.3 * fewest), 2.5 * fewest, self.count)
        starts = self._reaching(
            [first, *(n * first for n in (3, 9, 27) if n * first <= 0.8 * self.count)]
        )
        places = sorted({*starts, *self._reaching(np.linspace(first, self.count, _STEPS))})
        chances = binom.cdf(self._wrong[places], self._passed[places], max_error)
        lowest, risk = None, 0.0
        for at, chance in zip(places, chances, strict=True):
            risk += starts.count(at) * RISK * (1 - _FOR_ALL) / len(starts)
            risk += RISK * _FOR_ALL * (at == places[-1])
            if risk and chance <= risk:
                lowest = self._cut(at)
            else:
                risk = 0
        return lowest

    def within_reach(self, max_error: float) -> tuple[Cut, float] | None:
        """A cut that more cases like these should prove, and how many times as many that takes."""
        cuts = [cut for cut in self.curve() if cut.wrong <= 0.7 * max_error * cut.passed]
        if not cuts:
            return None
        cut, larger, times = cuts[-1], copy.copy(self), 1.0
        while times < _MOST_TIMES:
            times *= 1.15
            larger._passed, larger._wrong = np.ceil(
                [self._passed * times, self._wrong * times]
            ).astype(int)
            larger.count = int(larger._passed[-1])
            if (proved := larger.certify(max_error)) and proved.threshold <= cut.threshold:
                return cut, times
        return None
