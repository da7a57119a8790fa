"""What is sent together: at most one batch for each output partition, in key order.

A round is acknowledged before the next is built. A key's documents share a round only where
they stand or fall together: in one batch, or in one transaction.
"""

import math
import time
from collections.abc import Callable, Iterable

from worker.kafka.documents import Document
from worker.kafka.partition import Job

Destination = tuple[str, int]
_BATCH_BYTES = 512 * 1024
_ROUND_BYTES = 8 * 1024 * 1024
_LARGEST_RECORD = 32 * 1024 * 1024  # far larger, and a broker hangs up in place of answering
_REMEMBER_SECONDS = 300.0  # so that a topic whose limit was raised is used in full again


class SizeLimits:
    """What topics take, learnt from their refusals: asking would need another permission."""

    def __init__(self) -> None:
        self._refused: dict[str, tuple[int, float]] = {}

    def refused(self, topic: str, size: int) -> None:
        self._refused[topic] = min(size, self.room(topic) + 1), time.monotonic()

    def room(self, topic: str) -> int:
        """No larger record can fit. A smaller one may yet be refused."""
        if topic in self._refused:
            size, at = self._refused[topic]
            if time.monotonic() - at < _REMEMBER_SECONDS:
                return size - 1
        return _LARGEST_RECORD


class Round:
    def __init__(
        self,
        ready: Iterable[Job],
        partition_for: Callable[[str, bytes | None], int],
        limits: SizeLimits,
        *,
        atomic: bool,
        up_to: float = math.inf,
    ) -> None:
        self.jobs: list[Job] = []
        self.batches: dict[Destination, list[Document]] = {}
        self._sizes: dict[Destination, int] = {}
        self._total = 0
        self._partition_for = partition_for
        self._limits = limits
        for first in ready:
            job: Job | None = first
            while job and job.documents and job.offset <= up_to:
                if not self._add(job, None if atomic or job is first else first.documents[0].topic):
                    break
                job = job.next
            if self._total > _ROUND_BYTES:
                break

    def _add(self, job: Job, only_to: str | None) -> bool:
        placed = []
        for document in job.documents:
            if document.acknowledged:
                continue
            while document.size > (room := self._limits.room(topic := document.topic)):
                document.shed(room)
                if document.topic == topic:  # else it became a stub, for another topic
                    break
            destination = document.topic, self._partition_for(document.topic, document.key)
            size = self._sizes.get(destination, 0)
            if size and size + document.size > min(_BATCH_BYTES, room // 2):
                return False
            placed.append((destination, document))
        if only_to not in (None, job.documents[0].topic):
            return False
        for destination, document in placed:
            self.batches.setdefault(destination, []).append(document)
            self._sizes[destination] = self._sizes.get(destination, 0) + document.size
            self._total += document.size
        self.jobs.append(job)
        return True
