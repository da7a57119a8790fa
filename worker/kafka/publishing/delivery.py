"""What both delivery modes share: taking a partition over, and handing it back."""

import asyncio
import logging
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass

from worker.kafka.consuming.checkpoint import Checkpoint, UnreadableCheckpointError
from worker.kafka.consuming.context import RouteContext
from worker.kafka.consuming.lease import Lease
from worker.kafka.consuming.partition import Change, Partition
from worker.kafka.consuming.positions import Positions
from worker.kafka.consuming.workload import Workload
from worker.kafka.publishing.limits import TopicLimits

log = logging.getLogger(__name__)


@dataclass(eq=False)
class Delivery(ABC):
    _route: RouteContext
    _workload: Workload
    _lease: Lease
    _positions: Positions
    can_publish: bool = True  # while it cannot, the route pays for no new calls

    def __post_init__(self) -> None:
        self._kafka = self._route.cluster.settings
        self._limits = TopicLimits()
        self._checkpoint_size = self._kafka.max_checkpoint_size
        self._owners: dict[Partition, asyncio.Task[None]] = {}
        self._workload.changed = self._changed

    @abstractmethod
    def start(self) -> None:
        """Before any partition is taken over."""

    @abstractmethod
    def _changed(self, partition: Partition) -> None:
        """A document is ready, or the partition's progress has moved."""

    @abstractmethod
    async def _own(self, partition: Partition) -> None:
        """Runs from an assignment, and is cancelled when the partition is released."""

    @abstractmethod
    async def _flush(self, partitions: list[Partition], seconds: float) -> None:
        """Publishes and commits what is finished, as far as the time allows."""

    @abstractmethod
    def _unreadable(self, partition: Partition, offset: int, error: Exception) -> Checkpoint:
        """What to go on from when the stored checkpoint cannot be read. May raise BrokerError."""

    def take_over(self, partition: Partition) -> None:
        name = f"the owner of {partition.tp}"
        self._owners[partition] = self._route.tasks.start(name, self._own(partition))

    async def release(self, seconds: float) -> None:
        """Calls in flight go on, and what they yield waits: the partition may well come back."""
        for partition in self._owners:
            partition.on(Change.REVOKED)
        self._disown([partition for partition in self._owners if not partition.publishes])
        draining = list(self._owners)
        try:
            if seconds:
                await self._flush(draining, seconds)
        finally:
            self._disown(draining)

    def _disown(self, partitions: Iterable[Partition]) -> None:
        for partition in partitions:
            partition.on(Change.RELEASED)
            if owner := self._owners.pop(partition, None):
                owner.cancel()
            self._route.report(partition, None)

    async def _restore(self, partition: Partition) -> None:
        """Reads the stored checkpoint, and only then lets the partition take and publish."""
        stored = None
        for row in (await self._route.group.stored([partition.tp])).values():
            try:
                stored = Checkpoint.decode(*row)
            except UnreadableCheckpointError as error:
                stored = self._unreadable(partition, row[0], error)
        for job in await self._positions.restore(partition, stored):
            # Acknowledged here: this worker's transaction, of which only the reply was lost.
            self._workload.finish(job, delivered=job.is_acknowledged)
        self._route.report(partition, None)
        self._workload.may_take.set()
        self._changed(partition)  # a new group commits its start at once, so that its lag is true

    def _checkpoint_refused(self) -> None:
        self._checkpoint_size = max(self._checkpoint_size // 2, 64)
        advice = "set kafka.max_checkpoint_size to the brokers' offset.metadata.max.bytes"
        log.warning("checkpoint_too_large", extra={"size": self._checkpoint_size, "advice": advice})
