"""Which offsets of a backlog are read, and how far what they hold can speak for the rest.

Each stretch of offsets is cut into zones, and each zone gets one window at a random place. So every
partition and every age is read, with few fetches. A window is a number of offsets and never of
records: then gaps, markers and aborted records need no correction.
"""

import math
import random
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from worker.evaluation.backlog.ranges import Range, standard_errors

_ZONES, _FEWEST_ZONES = 500, 32
_NARROWEST = 8  # offsets, unless that leaves too few zones


class Window(NamedTuple):
    stretch: int
    parts: tuple[slice, ...]  # of the stretch. Two where it wraps around the end of its zone
    width: int
    zone: int  # how many offsets it stands for

    @property
    def weight(self) -> float:
        return self.zone / self.width


def place_windows(lengths: Sequence[int], offsets: int, chance: random.Random) -> list[Window]:
    """Over about that many offsets in all, or over everything if there are no more."""
    if (total := sum(lengths)) <= offsets:
        return [Window(n, (slice(0, size),), size, size) for n, size in enumerate(lengths)]
    wanted = min(max(offsets // _NARROWEST, _FEWEST_ZONES), _ZONES)
    counts = [min(max(round(wanted * length / total), 1), length) for length in lengths]
    widest = max(offsets // sum(counts), 1)
    windows = []
    for stretch, (length, count) in enumerate(zip(lengths, counts, strict=True)):
        for start, end in pairwise(length * n // count for n in range(count + 1)):
            width = min(widest, end - start)
            at = start if width == end - start else chance.randrange(start, end)
            parts = [slice(start, start + at + width - end)] if at + width > end else []
            parts.append(slice(at, min(at + width, end)))
            windows.append(Window(stretch, tuple(parts), width, end - start))
    return windows


def variance(windows: Sequence[Window], totals: Sequence[float]) -> float:
    """Of the sum of `totals`, each a window's estimate for its zone.

    A zone has only one window, so its scatter is judged by its neighbour's. A slow drift then adds
    nothing, as it adds nothing to the error.
    """
    partial = [
        (total / window.zone, window.zone * (window.zone - window.width))
        for window, total in zip(windows, totals, strict=True)
        if window.width < window.zone
    ]
    if len(partial) == 1:
        partial.append((0, partial[0][1]))
    return sum((a - b) ** 2 * (one + other) / 4 for (a, one), (b, other) in pairwise(partial))


def how_many(windows: Sequence[Window], counts: Sequence[int]) -> Range:
    """In the whole backlog, given how many each window holds."""
    totals = [count * window.weight for window, count in zip(windows, counts, strict=True)]
    estimate, one_more = sum(totals), max((window.weight - 1 for window in windows), default=0)
    reach = standard_errors(max(len(windows), _FEWEST_ZONES) // 2)
    reach *= math.sqrt(variance(windows, totals) + one_more**2)
    most = sum(counts) + sum(window.zone - window.width for window in windows)
    return Range(
        max(estimate - reach, sum(counts)), estimate, min(estimate + one_more + reach, most)
    )
