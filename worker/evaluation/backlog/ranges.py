"""An estimate with its two ends."""

from collections.abc import Iterable

import msgspec

_Z = 1.959964  # 95%, two-sided
_STUDENT = (12.71, 4.3, 3.18, 2.78, 2.57)  # by degrees of freedom, where the series falls short


class Range(msgspec.Struct, frozen=True):
    low: float
    estimate: float
    high: float

    def times(self, factor: float) -> "Range":
        return Range(self.low * factor, self.estimate * factor, self.high * factor)


def added(ranges: Iterable[Range]) -> Range:
    """End to end, which errs on the wide side."""
    listed = [msgspec.structs.astuple(one) for one in ranges]
    return Range(*map(sum, zip((0, 0, 0), *listed, strict=True)))


def standard_errors(freedom: int) -> float:
    """How many of them a 95% interval reaches to each side: Student's t."""
    if freedom <= len(_STUDENT):
        return _STUDENT[max(freedom, 1) - 1]
    return _Z + 2.372 / freedom + 2.9 / freedom**2
