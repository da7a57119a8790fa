"""What both delivery modes share: taking a partition over, and handing it back."""

import asyncio
import contextlib
import logging
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING

from worker.kafka.checkpoint import Checkpoint, UnreadableCheckpointError
from worker.kafka.connection import BROKER_ERRORS
from worker.kafka.partition import Partition
from worker.kafka.progress import Progress
from worker.kafka.rounds import SizeLimits

if TYPE_CHECKING:
    from worker.kafka.route import Route

log = logging.getLogger(__name__)
RETRY_SECONDS = 0.25
# aiokafka reports a misuse of its transaction states, after an error, as a failed assertion.
WRITE_ERRORS: tuple[type[Exception], ...] = (*BROKER_ERRORS, AssertionError)


async def until(condition: Callable[[], bool], seconds: float) -> None:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(max(seconds, 0)):
            while not condition():
                await asyncio.sleep(0.01)


class Delivery(ABC):
    def __init__(self, route: "Route") -> None:
        self.route = route
        self.kafka = route.connections.settings
        self.limits = SizeLimits()
        self.checkpoint_size = self.kafka.max_checkpoint_size
        self.step_limit = 3 * self.kafka.request_timeout + 10  # beyond every wait within a step
        self._owners: dict[Partition, asyncio.Task[None]] = {}

    def start(self) -> None:  # noqa: B027
        """Starts the tasks that outlive an assignment."""

    @property
    def can_publish(self) -> bool:
        """While it cannot, the route pays for no new calls."""
        return True

    @abstractmethod
    def changed(self, partition: Partition) -> None:
        """A document is ready, or the partition's progress has moved."""

    @abstractmethod
    async def _own(self, partition: Partition) -> None:
        """Runs from an assignment until the partition is released."""

    @abstractmethod
    async def _flush(self, partitions: list[Partition], seconds: float) -> None:
        """Publishes and commits what is finished, as far as the time allows."""

    @abstractmethod
    def _unreadable(self, partition: Partition, offset: int, error: Exception) -> Checkpoint: ...

    def take_over(self, partition: Partition) -> None:
        name = f"the owner of {partition.name}"
        self._owners[partition] = self.route.tasks.start(name, self._own(partition))

    async def release(self, seconds: float) -> None:
        """Calls in flight go on, and what they yield waits: the partition may well come back."""
        partitions = list(self._owners)
        for partition in partitions:
            partition.taking = False
        self.route.releasing = True
        try:
            if seconds:
                await self._flush([p for p in partitions if p.owned], seconds)
        finally:
            for partition in partitions:
                partition.owned = partition.taking = False
                if owner := self._owners.pop(partition, None):
                    owner.cancel()
                self.route.health.report(self.route.subject(partition), None)

    async def _restore(self, partition: Partition) -> None:
        """Reads the stored checkpoint, and only then lets the partition take and publish."""
        route = self.route
        row = await route.group.stored(partition.tp)
        try:
            stored = Checkpoint.decode(*row) if row else None
        except UnreadableCheckpointError as error:
            assert row
            stored = self._unreadable(partition, row[0], error)
        if not partition.restored:
            start = stored or Checkpoint(await route.fetcher.starting_offset(partition.tp))
            partition.progress, partition.restored = Progress(start), True
        elif stored and not partition.rewound:
            for job in partition.progress.merge(stored):
                # Acknowledged here: this worker's transaction, of which only the reply was lost.
                is_ours = bool(job.documents) and all(d.acknowledged for d in job.documents)
                route.finish(job, delivered=is_ours)
        partition.stored = stored
        partition.owned, partition.taking = True, not route.releasing
        route.health.report(route.subject(partition), None)
        route.fill_soon()
        self.changed(partition)  # a new group commits its start at once, so that its lag is true

    def _checkpoint_refused(self) -> None:
        self.checkpoint_size = max(self.checkpoint_size // 2, 64)
        advice = "set kafka.max_checkpoint_size to the brokers' offset.metadata.max.bytes"
        log.warning("checkpoint_too_large", extra={"size": self.checkpoint_size, "advice": advice})
