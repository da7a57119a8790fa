"""Notices which part of a log is gone, by the gaps between and within its batches."""

import math
from collections.abc import Iterable

from worker.kafka.client.chunks import BatchHeader


class Losses:
    """Follows a partition from offset 0. `until` is a time by which every record that has been
    removed was written: that of the first whole batch after the last gap."""

    def __init__(self) -> None:
        self.until = -math.inf
        self._expected = 0

    def follow(self, batches: Iterable[BatchHeader]) -> None:
        for batch in batches:
            self.reach(batch.base_offset)
            if batch.records <= batch.last_offset_delta:
                self.until = math.inf
            elif self.until == math.inf and batch.max_timestamp > 0:
                self.until = batch.max_timestamp / 1000
            self._expected = batch.base_offset + batch.last_offset_delta + 1

    def reach(self, offset: int) -> None:
        if offset > self._expected:
            self.until = math.inf
