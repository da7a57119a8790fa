"""How large a request the brokers take. At one that is too large they just hang up."""

import math
import time

REQUEST_BYTES = 1_000_000  # as librdkafka sends. Event Hubs hangs up at 1,046,528
_ALWAYS_TAKEN = 64 * 1024
_REMEMBER_SECONDS = 600.0  # a broker may be restarted with another limit


class RequestSizes:
    def __init__(self) -> None:
        self._taken = 0, -math.inf  # the largest of late, and when
        self._dropped = 0, -math.inf

    @staticmethod
    def _recent(size: int, at: float) -> int:
        return size if time.monotonic() - at < _REMEMBER_SECONDS else 0

    @property
    def most(self) -> int:
        """To write at once, where there is a choice."""
        return min(REQUEST_BYTES, self._recent(*self._dropped) // 2 or REQUEST_BYTES)

    def surely_fits(self, size: int) -> bool:
        return size <= max(_ALWAYS_TAKEN, self._recent(*self._taken))

    def taken(self, size: int) -> None:
        self._taken = size, time.monotonic()

    def dropped(self, size: int) -> None:
        self._dropped = size, time.monotonic()
