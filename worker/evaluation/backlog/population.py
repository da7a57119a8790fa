"""The requests that were read, as stand-ins for all: what each weighs, and which are repeats."""

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import msgspec

from worker.evaluation.backlog.ranges import Range
from worker.evaluation.backlog.windows import Window


class Found(msgspec.Struct, frozen=True, gc=False):
    """A request that would run. Its content is not kept, since there may be a great many."""

    window: int
    offset: int
    size: int  # the tokens of its first call, roughly
    version: str = ""
    key: Hashable = None  # the same for all that memory would answer alike


class Member(msgspec.Struct, gc=False):
    found: Found
    weight: float  # how many runs of the backlog it stands for
    repeats: float = 0  # and how many requests that memory answers, if those runs succeed


class Population(NamedTuple):
    windows: Sequence[Window]
    members: list[Member]
    # What becomes of a total, since requests that were not read may repeat one another.
    unseen_repeats: Range

    @property
    def runs(self) -> float:
        return sum(member.weight for member in self.members)

    @property
    def without_memory(self) -> float:
        """How many times as much would be sent."""
        sizes = [
            (one.found.size * one.weight, one.found.size * one.repeats) for one in self.members
        ]
        return 1 + sum(again for _, again in sizes) / sum(once for once, _ in sizes)


def population_of(windows: Sequence[Window], found: Sequence[Found]) -> Population:
    """`found` is in the order of the windows."""
    weights = [window.weight for window in windows]
    members: list[Member] = []
    known: dict[Hashable, tuple[Member, list[int]]] = {}  # with the windows that it is in
    for one in found:
        if one.key not in known:
            members.append(Member(one, weights[one.window]))
            if one.key is not None:
                known[one.key] = members[-1], [one.window]
            continue
        member, seen_in = known[one.key]
        member.repeats += weights[one.window]
        if seen_in[-1] != one.window:  # so it is common, and stands for none but itself
            seen_in.append(one.window)
            member.weight, member.repeats = 1, member.repeats + member.weight - 1
    rare = [member.weight - 1 for member, _ in known.values() if member.weight > 1]
    twice = Counter(tuple(seen_in) for _, seen_in in known.values() if len(seen_in) == 2)
    return Population(windows, members, _unseen_repeats(len(members), rare, list(twice.values())))


def _unseen_repeats(seen: int, rare: list[float], twice: list[int]) -> Range:
    """A sample cannot count distinct values, but it bounds them.

    At most, each that was seen in one window is unique (Good and Turing), as the weights have it.
    At least, there are as many as Chao's bound gives for those seen in one window and in two.
    `twice` is by pair of windows, since a topic that was written twice repeats whole windows.
    """
    if not rare:
        return Range(1, 1, 1)
    most, pairs = sum(rare), sum(twice)
    more_pairs = pairs + 2 * math.hypot(*twice) + 3

    def share(pairs: float) -> float:
        return (seen + 1 / (2 * pairs / len(rare) ** 2 + 1 / most)) / (seen + most)

    return Range(share(more_pairs), math.sqrt(share(pairs)), 1)
