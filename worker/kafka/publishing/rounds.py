"""What is sent together: at most one batch for each output partition, in key order.

A round is acknowledged before the next is built. A key's documents share a round only where
they stand or fall together: in one batch, or in one transaction.
"""

import math
from collections.abc import Callable, Iterable, Mapping

from worker.kafka.client.errors import BrokerError
from worker.kafka.client.sizes import REQUEST_BYTES
from worker.kafka.consuming.partition import Job
from worker.kafka.publishing.limits import TopicLimits
from worker.records.documents import Publication
from worker.records.record import TopicPartition

_BATCH_BYTES = 512 * 1024
_ROUND_BYTES = REQUEST_BYTES  # one request, so that no quota can halt a round halfway


class UnfitError(Exception):
    """A topic refused a batch for a reason that is now known, so the next round will fit."""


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
        self.batches: dict[TopicPartition, list[Publication]] = {}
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
        """Whether all of it is in the round, so that the next of its key may follow."""
        placed, key_goes_to, alone = [], self._key_goes_to, None
        if len(job.documents) > 1:
            self._limits.fit_outputs(job)
            alone = None if self._atomic else self._limits.riskiest(job)
        for document in [alone] if alone else job.documents:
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
        return not alone

    def settle(self, outcomes: Mapping[TopicPartition, int | BrokerError]) -> None:
        """Marks each document that is acknowledged. Then raises UnfitError or BrokerError."""
        failures: list[Exception] = []
        for tp, outcome in outcomes.items():
            if isinstance(outcome, BrokerError):
                is_learnt = self._limits.learn(tp.topic, self.batches[tp], outcome)
                failures.append(UnfitError() if is_learnt else outcome)
            else:
                self._limits.taken(tp.topic, self._sizes[tp])
                for document in self.batches[tp]:
                    document.acknowledged = True
        if failures:
            raise failures[0]
