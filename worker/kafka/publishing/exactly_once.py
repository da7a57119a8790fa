"""Documents and checkpoint commit in one transaction.

aiokafka's transactions do not carry the group's generation, so only a transactional id can fence
a former owner: there is one for each input partition. Whoever writes has fenced first and read
the checkpoint second, so no record can be published twice, whichever of two workers wins.
"""

import asyncio
import math
import time

from worker.concurrency.tasks import until
from worker.kafka.client.errors import (
    BrokerError,
    CheckpointTooLargeError,
    NotOwnerError,
    trying_to,
)
from worker.kafka.client.producer import Producer
from worker.kafka.consuming.checkpoint import Checkpoint
from worker.kafka.consuming.context import RETRY_SECONDS
from worker.kafka.consuming.partition import Change, Partition
from worker.kafka.publishing.delivery import Delivery
from worker.kafka.publishing.rounds import Round, UnfitError
from worker.observe.health import Watchdog

# Kept free so that the oldest document always fits, although deflating is not quite monotonic.
_RESERVE = 48


class ExactlyOnce(Delivery):
    """Each partition has a task and a producer of its own."""

    def start(self) -> None:
        self._work: dict[Partition, asyncio.Event] = {}

    def _changed(self, partition: Partition) -> None:
        if work := self._work.get(partition):
            work.set()

    def _unreadable(self, partition: Partition, offset: int, error: Exception) -> Checkpoint:
        raise BrokerError(
            f"halted at offset {offset}, since the checkpoint cannot be read ({error}) and going "
            "on could publish documents twice; resetting the group's offset clears it"
        )

    async def _own(self, partition: Partition) -> None:
        route, tp = self._route, partition.tp
        watchdog = route.health.watchdog(f"the publisher of {tp} for {route.name}")
        work = self._work[partition] = asyncio.Event()
        try:
            while True:
                producer = route.cluster.producer(f"{route.group.id}:{tp.topic}:{tp.partition}")
                pause = 0.0
                try:
                    watchdog.expect_within(route.step_limit)
                    await self._fence_and_restore(partition, producer)
                    await self._keep_writing(partition, producer, work, watchdog)
                except UnfitError:
                    pass
                except BrokerError as error:
                    pause = self._failed(partition, error)
                finally:
                    await producer.close()
                await asyncio.sleep(pause)
        finally:
            watchdog.rest()
            if self._work.get(partition) is work:  # else the partition has a new owner already
                del self._work[partition]
                self._set_trouble(partition, None)

    async def _fence_and_restore(self, partition: Partition, producer: Producer) -> None:
        async with trying_to(f"take {partition.tp} over", self._kafka.request_timeout):
            await self._route.group.confirm()  # a zombie must not fence the real owner
            await producer.open(self._route.settings.writes)
            await self._restore(partition)
        for job in partition.progress.open.values():
            for document in job.documents:
                document.acknowledged = False  # in a transaction that was aborted

    def _failed(self, partition: Partition, error: BrokerError) -> float:
        """Returns how long to pause."""
        partition.on(Change.WRITE_FAILED)
        if isinstance(error, CheckpointTooLargeError):
            self._checkpoint_refused()
        if isinstance(error, NotOwnerError):
            return RETRY_SECONDS
        self._set_trouble(partition, error.cause)
        return 4 * RETRY_SECONDS

    def _set_trouble(self, partition: Partition, trouble: str | None) -> None:
        self._route.health.report(f"publishing {partition.tp} of {self._route.name}", trouble)

    async def _keep_writing(
        self, partition: Partition, producer: Producer, work: asyncio.Event, watchdog: Watchdog
    ) -> None:
        while True:
            watchdog.rest()
            await work.wait()
            await producer.unthrottled()
            work.clear()
            watchdog.expect_within(self._route.step_limit + self._kafka.commit_interval)
            began = time.monotonic()
            async with trying_to("commit a transaction", self._kafka.request_timeout):
                if await self._transact(partition, producer) and partition.ready:
                    work.set()
            partition.on(Change.WRITE_SUCCEEDED)
            self._set_trouble(partition, None)
            self._workload.may_take.set()
            if partition.takes:
                await asyncio.sleep(began + self._kafka.commit_interval - time.monotonic())

    async def _transact(self, partition: Partition, producer: Producer) -> bool:
        """False if there was nothing to write."""
        await producer.locate(self._route.settings.writes)
        if (chosen := self._choose(partition, producer)) is None:
            return False
        (round_, checkpoint, metadata), progress = chosen, partition.progress
        await producer.begin()
        round_.settle(await producer.send(round_.batches))
        await producer.add_offset(self._route.group.id, partition.tp, checkpoint.offset, metadata)
        await producer.commit()
        partition.committed(progress, checkpoint)
        for job in round_.jobs:
            self._workload.finish(job, delivered=True)
        return True

    def _choose(
        self, partition: Partition, producer: Producer
    ) -> tuple[Round, Checkpoint, str] | None:
        """As many documents as a checkpoint has room to record. The others are held back."""
        # After a cut the group's checkpoint counts only in part, until one of ours replaces it. So
        # that goes alone: if its answer were lost, nothing might show which documents were sent.
        progress, up_to = partition.progress, math.inf if partition.stored else -1
        while True:
            ready = partition.ready.values()
            if up_to < math.inf:
                ready = dict(sorted(partition.ready.items())).values()
            round_ = Round(ready, producer.partition_for, self._limits, atomic=True, up_to=up_to)
            done = {job.offset for job in round_.jobs}
            checkpoint = progress.checkpoint(done)
            room = self._checkpoint_size - _RESERVE
            if len(metadata := checkpoint.encode()) > room:
                checkpoint = progress.least_checkpoint(partition.recorded, done)
                metadata = checkpoint.encode()
            is_least = done <= {next(iter(progress.open), None)}
            if is_least and len(metadata) > self._checkpoint_size:  # one from 0.1.0 had no mark
                metadata = Checkpoint(checkpoint.frontier, checkpoint.unfinished).encode()
            if len(metadata) <= room + _RESERVE * is_least:
                unchanged = checkpoint == partition.stored and not done
                return None if unchanged else (round_, checkpoint, metadata)
            if not done:
                return None
            up_to = sorted(done)[len(done) // 2] - 1

    async def _flush(self, partitions: list[Partition], seconds: float) -> None:
        await until(lambda: all(not p.ready and p.is_committed for p in partitions), seconds)
