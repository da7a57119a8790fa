"""Which of the requests that were read are run, and how many of the backlog each stands for."""

import random
from bisect import bisect
from collections import Counter
from itertools import accumulate
from typing import NamedTuple

from worker.evaluation.backlog.population import Member, Population

_OFTEN = 0.05  # of all requests. Whether one that is repeated so often fails decides the total


class Pick(NamedTuple):
    member: Member
    stands_for: float


class Draw(NamedTuple):
    population: Population
    picks: list[Pick]  # by version and size
    mean_size: float

    def measure(self, member: Member) -> float:
        """Its chance of being run goes by this.

        So half of the sample goes by size, and the large ones are run however few they are. The
        other half goes by head, since a short input may have a long answer.
        """
        return member.found.size + self.mean_size


def draw(population: Population, size: int, chance: random.Random) -> Draw:
    """At most `size`, and all if there are no more."""
    members = sorted(population.members, key=lambda one: (one.found.version, one.found.size))
    mean = sum(one.weight * one.found.size for one in members) / population.runs
    drawn = Draw(population, [], mean)
    masses = [one.weight * drawn.measure(one) for one in members]
    certain = _certain(members, masses, size)
    stands_for = Counter[int]()
    rest = [n for n in range(len(members)) if n not in certain]
    ends, cells = list(accumulate(masses[n] for n in rest)), size - len(certain)
    # One from each cell of equal mass, so that no range of sizes is left out by chance.
    for cell in range(cells if rest else 0):
        point = (cell + chance.random()) / cells * ends[-1]
        stands_for[rest[min(bisect(ends, point), len(rest) - 1)]] += 1
    for n in sorted({*certain, *stands_for}):
        share = 1 if n in certain else stands_for[n] * ends[-1] / cells / masses[n]
        drawn.picks.append(Pick(members[n], share * members[n].weight))
    return drawn


def _certain(members: list[Member], masses: list[float], size: int) -> set[int]:
    """Those that are repeated most, and those that would fill a cell on their own."""
    if len(members) <= size:
        return set(range(len(members)))
    often = _OFTEN * sum(one.weight + one.repeats for one in members)
    common = [n for n, one in enumerate(members) if one.repeats >= often]
    certain = set(sorted(common, key=lambda n: -members[n].repeats)[: size // 5])
    left = sum(masses) - sum(masses[n] for n in certain)
    for n in sorted(range(len(members)), key=masses.__getitem__, reverse=True):
        if n not in certain:
            if masses[n] * (size - len(certain)) < left:
                break
            certain.add(n)
            left -= masses[n]
    return certain
