"""How sure a rate is, and whether two rates on the same cases differ by more than chance."""

import math
from collections.abc import Iterable, Sequence

import msgspec

_Z = 1.959964  # 95%, two-sided
SIGNIFICANT = 0.05


class Rate(msgspec.Struct, frozen=True):
    count: int
    of: int
    rate: float
    low: float
    high: float


class Paired(msgspec.Struct, frozen=True):
    gained: int
    lost: int
    p_value: float


def wilson(count: int, of: int) -> Rate:
    centre = (count + _Z**2 / 2) / (of + _Z**2)
    half = _Z * math.sqrt(count * (of - count) / of + _Z**2 / 4) / (of + _Z**2)
    return Rate(count, of, count / of, round(abs(centre - half), 4), round(centre + half, 4))


def rate(outcomes: Iterable[bool]) -> Rate | None:
    listed = list(outcomes)
    return wilson(sum(listed), len(listed)) if listed else None


def mcnemar(pairs: Iterable[tuple[bool, bool]]) -> Paired:
    """Exact and two-sided: were the versions as good, each changed case would be a coin toss."""
    changed = [after for before, after in pairs if before != after]
    gained, lost = sum(changed), len(changed) - sum(changed)
    ways = tail = 1
    for k in range(min(gained, lost)):
        ways = ways * (len(changed) - k) // (k + 1)
        tail += ways
    return Paired(gained, lost, min(1.0, 2 * tail / 2 ** len(changed)))


def percentile(values: Sequence[int], percent: int) -> int:
    """By nearest rank, so it is a value that was seen."""
    return sorted(values)[math.ceil(percent * len(values) / 100) - 1]
