"""What is sent together: at most one batch for each output partition, in key order.

A round is acknowledged before the next is built. A key's documents share a round only where
they stand or fall together: in one batch, or in one transaction.
"""

import math
import time
from collections.abc import Callable, Iterable, Mapping

from worker.kafka.client.errors import (
    BrokerError,
    InvalidRecordError,
    RequestTooLargeError,
    TooLargeError,
)
from worker.kafka.client.sizes import REQUEST_BYTES
from worker.kafka.consuming.partition import Job
from worker.records.documents import Document
from worker.records.record import LARGEST_RECORD, TopicPartition

_BATCH_BYTES = 512 * 1024
_ROUND_BYTES = REQUEST_BYTES  # one request, so that no quota can halt a round halfway
_REMEMBER_SECONDS = 60.0  # so that a topic whose limit was raised is used in full again


class UnfitError(Exception):
    """A topic refused a batch for a reason that is now known, so the next round will fit."""


class TopicLimits:
    """What topics take, learnt from their refusals: asking would need another permission."""

    def __init__(self) -> None:
        self._refused: dict[str, tuple[int, float]] = {}
        self._need_keys: set[str] = set()

    def learn(self, topic: str, batch: list[Document], error: BrokerError) -> bool:
        """Whether the refusal was for something that the next round will do differently."""
        has_keyless = any(document.key is None for document in batch)
        if isinstance(error, TooLargeError):
            self.refused(topic, sum(document.size for document in batch))
            if len(batch) > 1 or batch[0].shed(self.room(topic)):
                return True
            del self._refused[topic]  # it takes nothing, so someone has to raise its limit
        elif isinstance(error, InvalidRecordError) and has_keyless:
            self._need_keys.add(topic)
            return True
        return isinstance(error, RequestTooLargeError)

    def fit(self, document: Document) -> int:
        """Returns the room of the topic that it then goes to."""
        while document.size > (room := self.room(document.topic)) and document.shed(room):
            pass
        if document.key is None and document.topic in self._need_keys:
            document.give_key()
        return room

    def refused(self, topic: str, size: int) -> None:
        self._refused[topic] = min(size, self.room(topic) + 1), time.monotonic()

    def room(self, topic: str) -> int:
        """In bytes: no larger record can fit. A smaller one may yet be refused."""
        if topic in self._refused:
            size, at = self._refused[topic]
            if time.monotonic() - at < _REMEMBER_SECONDS:
                return size - 1
        return LARGEST_RECORD


class Round:
    def __init__(
        self,
        ready: Iterable[Job],
        partition_for: Callable[[str, bytes | None], int],
        limits: TopicLimits,
        *,
        atomic: bool,
        up_to: float = math.inf,
    ) -> None:
        self.jobs: list[Job] = []
        self.batches: dict[TopicPartition, list[Document]] = {}
        self._sizes: dict[TopicPartition, int] = {}
        self._total = 0
        self._is_full = False
        self.took_all = True
        self._partition_for = partition_for
        self._limits = limits
        self._atomic = atomic
        self._key_goes_to: TopicPartition | None = None  # the current key's results, in this round
        for first in ready:
            job: Job | None = first
            self._key_goes_to = None
            while job and job.documents and job.offset <= up_to and self._add(job):
                job = job.next
            if job and job.documents:
                self.took_all = False
            if self._is_full:
                break

    def _add(self, job: Job) -> bool:
        placed, key_goes_to = [], self._key_goes_to
        for document in job.documents:
            if document.acknowledged:
                continue
            room = self._limits.fit(document)
            number = self._partition_for(document.topic, document.key)
            destination = TopicPartition(document.topic, number)
            size = self._sizes.get(destination, 0)
            if size and size + document.size > min(_BATCH_BYTES, room // 2):
                return False
            if document is job.documents[0] and not self._atomic:
                if key_goes_to not in (None, destination):
                    return False
                key_goes_to = destination
            placed.append((destination, document))
        if self._total and self._total + sum([one.size for _, one in placed]) > _ROUND_BYTES:
            self._is_full = True
            return False
        for destination, document in placed:
            self.batches.setdefault(destination, []).append(document)
            self._sizes[destination] = self._sizes.get(destination, 0) + document.size
            self._total += document.size
        self.jobs.append(job)
        self._key_goes_to = key_goes_to
        return True

    def settle(self, outcomes: Mapping[TopicPartition, int | BrokerError]) -> None:
        """Marks each document that is acknowledged. Then raises UnfitError or BrokerError."""
        failures: list[Exception] = []
        for tp, outcome in outcomes.items():
            if isinstance(outcome, BrokerError):
                is_learnt = self._limits.learn(tp.topic, self.batches[tp], outcome)
                failures.append(UnfitError() if is_learnt else outcome)
            else:
                for document in self.batches[tp]:
                    document.acknowledged = True
        if failures:
            raise failures[0]
