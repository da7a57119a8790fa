"""What is sent together: at most one batch for each output partition, in key order.

A round is acknowledged before the next is built. A key's documents share a round only where
they stand or fall together: in one batch, or in one transaction.
"""

import math
import time
from collections.abc import Callable, Iterable

from aiokafka import errors as codes

from worker.kafka.documents import Document
from worker.kafka.partition import Job

Destination = tuple[str, int]
_BATCH_BYTES = 512 * 1024
_ROUND_BYTES = 8 * 1024 * 1024
_LARGEST_RECORD = 32 * 1024 * 1024  # far larger, and a broker hangs up in place of answering
_REMEMBER_SECONDS = 60.0  # so that a topic whose limit was raised is used in full again
_TOO_LARGE = (codes.MessageSizeTooLargeError, codes.RecordListTooLargeError)


class InvalidRecordError(codes.BrokerResponseError):  # type: ignore[misc]
    """How a compacted topic refuses a record with no key."""

    errno = 87
    message = "INVALID_RECORD"


# aiokafka lacks this code, and would report it as it does any failure within a broker.
_INVALID = codes.kafka_errors.setdefault(InvalidRecordError.errno, InvalidRecordError)


class SizeLimits:
    """What topics take, learnt from their refusals: asking would need another permission."""

    def __init__(self) -> None:
        self._refused: dict[str, tuple[int, float]] = {}
        self._need_keys: set[str] = set()

    def learn(self, topic: str, batch: list[Document], error: BaseException) -> bool:
        """Whether the refusal was for something that the next round will do differently."""
        if isinstance(error, _TOO_LARGE):
            self.refused(topic, sum(document.size for document in batch))
            if len(batch) > 1 or batch[0].shed(self.room(topic)):
                return True
            del self._refused[topic]  # it takes nothing, so someone has to raise its limit
        elif isinstance(error, _INVALID) and any(document.key is None for document in batch):
            self._need_keys.add(topic)
            return True
        return False

    def fit(self, document: Document) -> None:
        while document.size > (room := self.room(document.topic)) and document.shed(room):
            pass
        if document.key is None and document.topic in self._need_keys:
            document.give_key()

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
        self._atomic = atomic
        self._lane: Destination | None = None  # where the current key's results go in this round
        for first in ready:
            job: Job | None = first
            self._lane = None
            while job and job.documents and job.offset <= up_to and self._add(job):
                job = job.next
            if self._total > _ROUND_BYTES:
                break

    def _add(self, job: Job) -> bool:
        placed, lane = [], self._lane
        for document in job.documents:
            if document.acknowledged:
                continue
            self._limits.fit(document)
            destination = document.topic, self._partition_for(document.topic, document.key)
            size = self._sizes.get(destination, 0)
            room = self._limits.room(document.topic)
            if size and size + document.size > min(_BATCH_BYTES, room // 2):
                return False
            if document is job.documents[0] and not self._atomic:
                if lane not in (None, destination):
                    return False
                lane = destination
            placed.append((destination, document))
        for destination, document in placed:
            self.batches.setdefault(destination, []).append(document)
            self._sizes[destination] = self._sizes.get(destination, 0) + document.size
            self._total += document.size
        self.jobs.append(job)
        self._lane = lane
        return True
