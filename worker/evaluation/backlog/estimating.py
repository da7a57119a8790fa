"""From what the sample's runs took to what the backlog will take, with a 95% range.

It is a regression estimator on size, for sampling in two phases. The error has three parts: which
offsets were read, which requests were run, and what a model does when it is asked again.
"""

import math
from collections.abc import Sequence
from itertools import pairwise

from worker.evaluation.backlog import windows
from worker.evaluation.backlog.drawing import Draw
from worker.evaluation.backlog.ranges import Range, standard_errors

_RIDGE = 1e-5  # keeps a slope from being read into sizes that hardly differ


class Estimator:
    """`drawn` may have lost some of its picks, but not all: the others then stand for them."""

    def __init__(self, drawn: Draw) -> None:
        self._population = population = drawn.population
        # Of each window's zone: the sums of measure and of size, of all but those known for sure.
        self._zones = [[0.0, 0.0] for _ in population.windows]
        self._mass = self._size = 0.0
        for member in population.members:
            mass, size = member.weight * drawn.measure(member), member.weight * member.found.size
            self._mass, self._size = self._mass + mass, self._size + size
            if member.weight > 1:
                zone = self._zones[member.found.window]
                zone[0], zone[1] = zone[0] + mass, zone[1] + size
        largest = max(population.members, key=lambda one: (one.weight - 1) * drawn.measure(one))
        self._largest = largest.weight - 1, drawn.measure(largest), largest.found.size
        self._measures = [drawn.measure(pick.member) for pick in drawn.picks]
        self._sizes = [pick.member.found.size for pick in drawn.picks]
        covered = _dot([pick.stands_for for pick in drawn.picks], self._measures)
        self._weights = [pick.stands_for * self._mass / covered for pick in drawn.picks]
        self._is_sure = [pick.stands_for == 1 for pick in drawn.picks]
        self._not_run = max(1 - sum(self._measures) / self._mass, 0)

    def total(self, amounts: Sequence[float], surprise: float = 1, typical: float = 0) -> Range:
        """`amounts` has one for each pick.

        What is rare is often missing from a sample, and then from its scatter too. So the high end
        allows for one more run that takes `surprise` times the usual amount on top, as Fay and
        Feuer's interval does. `typical` is the usual amount if no run took any.
        """
        by_measure, by_size = self._fit(amounts)
        estimate = max(by_measure * self._mass + by_size * self._size, 0)
        rows = zip(amounts, self._weights, self._measures, self._sizes, strict=True)
        errors = [w * (amount - by_measure * m - by_size * x) for amount, w, m, x in rows]
        totals = [by_measure * mass + by_size * size for mass, size in self._zones]
        scatter = self._scatter(errors) + windows.variance(self._population.windows, totals)

        sampled = [n for n, is_sure in enumerate(self._is_sure) if not is_sure]
        sampled = sampled or list(range(len(amounts)))
        shares = [self._weights[n] * amounts[n] for n in sampled if amounts[n]]
        shares = shares or [self._weights[n] * typical for n in sampled]
        one_less = self._not_run * sum(shares) / len(shares)
        copies, measure, size = self._largest
        one_more = max(
            surprise * one_less,
            self._not_run * max(errors[n] for n in sampled),
            copies * (by_measure * measure + by_size * size),
        )
        reach = standard_errors(len(amounts) - 1)
        low = estimate - reach * math.sqrt(scatter + one_less**2)
        high = estimate + one_more + reach * math.sqrt(scatter + one_more**2)
        repeats = self._population.unseen_repeats
        return Range(max(low, 0) * repeats.low, estimate * repeats.estimate, high)

    def _fit(self, amounts: Sequence[float]) -> tuple[float, float]:
        """An amount as so much for its measure and so much for its size.

        The weighted errors of this fit add up to zero, so the fit's total is the estimate.
        """
        level = _dot(self._weights, amounts) / self._mass
        centre = _dot(self._weights, self._sizes) / self._mass
        together = apart = 0.0
        for amount, w, m, x in zip(
            amounts, self._weights, self._measures, self._sizes, strict=True
        ):
            together += w * (x / m - centre) * (amount - level * m)
            apart += w * m * (x / m - centre) ** 2
        slope = together / (apart + _RIDGE * self._mass)
        return level - slope * centre, slope

    def _scatter(self, errors: list[float]) -> float:
        """Of the estimate, and of the backlog's own runs: `serve` does not replay the sample.

        A cell has only one pick, so its scatter is judged by its neighbour's.
        """
        rows = list(zip(errors, self._weights, self._is_sure, strict=True))
        sampled = [(error, 1 + 1 / weight) for error, weight, is_sure in rows if not is_sure]
        scatter = sum(2 * error**2 for error, _, is_sure in rows if is_sure)
        for (a, one), (b, other) in pairwise(sampled):
            scatter += (a - b) ** 2 * (one + other) / 4
        for error, factor in sampled[:1] + sampled[-1:]:  # each has but one neighbour
            scatter += error**2 * factor / 2
        return scatter * len(errors) / max(len(errors) - 2, 1)


def _dot(ones: Sequence[float], others: Sequence[float]) -> float:
    return sum(one * other for one, other in zip(ones, others, strict=True))
