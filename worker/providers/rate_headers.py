"""Reads what a response's headers say of the rate limits. Whatever makes no sense is left out."""

import re
import time
from collections.abc import Mapping
from datetime import datetime

from worker.providers.pacing.announced import PLENTY, Allowance, AnnouncedRate
from worker.providers.vendors import Vendor

_DURATION = re.compile(r"(?:([\d.]+)h)?(?:([\d.]+)m)?(?:([\d.]+)s)?(?:([\d.]+)ms)?")
_MINUTE, _DAY = 60, 86400


def seconds_until(reset: str) -> float:
    """From a duration, as `6m0s`, or a time. A bare number could be either, and gives 0."""
    try:
        if found := _DURATION.fullmatch(reset[:40]):
            units = zip(found.groups(), (3600, 60, 1, 0.001), strict=True)
            return sum(float(number or 0) * unit for number, unit in units)
        moment = datetime.fromisoformat(reset)
        return moment.timestamp() - time.time() if moment.tzinfo else 0
    except (ValueError, OverflowError):
        return 0


class RateHeaders:
    """Of one model, since vendors limit each by itself."""

    def __init__(self, vendor: Vendor) -> None:
        self.rate = AnnouncedRate(vendor.rate_reserve)
        self._limits = [
            ([limit.header.format(part) for part in ("remaining", "limit", "reset")], limit)
            for limit in vendor.rate_limits
        ]
        self._input = self._output = 0.0  # tokens that the vendor counts for a call, on average

    def count(self, read: int, written: int) -> None:
        weight = 0.05 if self._input else 1
        self._input += weight * (min(max(read, 1), 1e9) - self._input)
        self._output += weight * (min(max(written, 0), 1e9) - self._output)

    def read(self, status: int, headers: Mapping[str, str], began: float) -> None:
        scarce, has_spoken = [], False
        for (remaining_name, limit_name, reset_name), about in self._limits:
            if (text := headers.get(remaining_name)) is None:
                continue
            try:
                remaining, limit = float(text), float(headers.get(limit_name, ""))
            except ValueError:
                continue
            has_spoken = True
            if not (0 <= remaining < PLENTY * limit and 1 <= limit < 1e15):
                continue
            # The time to refill shows a limit by the day under a name that is usually a minute's.
            refill = seconds_until(headers.get(reset_name, "")) * limit / (limit - remaining)
            seconds = min(refill, _DAY) if refill > 2 * about.seconds else about.seconds
            # A day's allowance is there to be used up: only its last minute's worth is eked out.
            left = remaining / (limit * _MINUTE / seconds)
            if left < PLENTY and (size := self._size(about.counts)):
                scarce.append(Allowance(limit / seconds / size, left))
        if has_spoken:
            self.rate.hear(scarce, status < 300, began, time.monotonic())

    def _size(self, counts: str) -> float:
        if counts == "requests":
            return 1
        return self._input * (counts != "output") + self._output * (counts != "input")
