"""Documents and checkpoint commit in one transaction.

aiokafka's transactions do not carry the group's generation, so only a transactional id can fence
a former owner: there is one for each input partition. Whoever writes has fenced first and read
the checkpoint second, so no record can be published twice, whichever of two workers wins.
"""

import asyncio
import math
import time
from typing import TYPE_CHECKING

from aiokafka import errors as codes

from worker.kafka.checkpoint import Checkpoint
from worker.kafka.connection import BrokerError, explain
from worker.kafka.delivery import RETRY_SECONDS, WRITE_ERRORS, Delivery, until
from worker.kafka.group import NOT_THE_OWNER
from worker.kafka.partition import Partition
from worker.kafka.rounds import Round
from worker.kafka.writer import UnfitError, Writer
from worker.observe.health import Watchdog

if TYPE_CHECKING:
    from worker.kafka.route import Route

# Kept free so that the oldest document always fits, although deflating is not quite monotonic.
_RESERVE = 48


class ExactlyOnce(Delivery):
    def __init__(self, route: "Route") -> None:
        super().__init__(route)
        self._work: dict[Partition, asyncio.Event] = {}
        self._failing: set[Partition] = set()  # they take nothing new until a write succeeds

    def changed(self, partition: Partition) -> None:
        if work := self._work.get(partition):
            work.set()

    def _unreadable(self, partition: Partition, offset: int, error: Exception) -> Checkpoint:
        raise BrokerError(
            f"halted at offset {offset}, since the checkpoint cannot be read ({error}) and going "
            "on could publish documents twice; resetting the group's offset clears it"
        )

    async def _own(self, partition: Partition) -> None:
        route = self.route
        transactional_id = f"{route.group.id}:{partition.tp.topic}:{partition.tp.partition}"
        watchdog = route.health.watchdog(f"the publisher of {partition.name} for {route.name}")
        work = self._work[partition] = asyncio.Event()
        try:
            while True:
                writer = Writer(route.connections, self.limits, transactional_id)
                pause = RETRY_SECONDS
                try:
                    watchdog.expect_within(self.step_limit)
                    async with asyncio.timeout(self.kafka.request_timeout):
                        await route.group.confirm()  # a zombie must not fence the real owner
                        await writer.open()
                        await self._restore(partition)
                    partition.taking &= partition not in self._failing
                    for job in partition.progress.open.values():
                        for document in job.documents:
                            document.acknowledged = False  # in a transaction that was aborted
                    await self._keep_writing(partition, writer, work, watchdog)
                except UnfitError:
                    pause = 0
                except WRITE_ERRORS as error:
                    partition.taking = False
                    pause = self._failed(partition, error)
                finally:
                    await writer.discard()
                await asyncio.sleep(pause)
        finally:
            watchdog.rest()
            if self._work.get(partition) is work:
                del self._work[partition]
                self._set_trouble(partition, None)

    def _failed(self, partition: Partition, error: Exception) -> float:
        """Returns how long to pause."""
        if isinstance(error.__cause__, codes.OffsetMetadataTooLargeError):
            self._checkpoint_refused()
        if isinstance(error, NOT_THE_OWNER):
            return RETRY_SECONDS
        cause = explain(
            error, f"commit a transaction to {' and '.join(self.route.settings.writes)}"
        )
        self._set_trouble(partition, cause)
        return 4 * RETRY_SECONDS

    def _set_trouble(self, partition: Partition, trouble: str | None) -> None:
        (self._failing.add if trouble else self._failing.discard)(partition)
        self.route.health.report(f"publishing {self.route.subject(partition)}", trouble)

    async def _keep_writing(
        self, partition: Partition, writer: Writer, work: asyncio.Event, watchdog: Watchdog
    ) -> None:
        while True:
            watchdog.rest()
            await work.wait()
            work.clear()
            watchdog.expect_within(self.step_limit + self.kafka.commit_interval)
            began = time.monotonic()
            async with asyncio.timeout(self.kafka.request_timeout):
                if await self._transact(partition, writer) and partition.ready:
                    work.set()
            if partition in self._failing:
                self._set_trouble(partition, None)
                partition.taking = not self.route.releasing
                self.route.fill_soon()
            if partition.taking:
                await asyncio.sleep(began + self.kafka.commit_interval - time.monotonic())

    async def _transact(self, partition: Partition, writer: Writer) -> bool:
        await writer.prepare(self.route.settings.writes)
        chosen = self._choose(partition, writer)
        if chosen is None:
            return False
        round_, checkpoint, metadata = chosen
        progress = partition.progress
        await writer.transact(
            round_, self.route.group.id, partition.tp, checkpoint.offset, metadata
        )
        if partition.progress is progress:
            partition.stored, partition.rewound = checkpoint, False
        for job in round_.jobs:
            self.route.finish(job, delivered=True)
        return True

    def _choose(self, partition: Partition, writer: Writer) -> tuple[Round, Checkpoint, str] | None:
        """As many documents as a checkpoint has room to record. The others are held back."""
        progress, up_to = partition.progress, math.inf
        stored = partition.stored if partition.stored and not partition.rewound else Checkpoint(0)
        while True:
            ready = partition.ready.values()
            if up_to < math.inf:
                ready = dict(sorted(partition.ready.items())).values()
            round_ = Round(ready, writer.partition_for, self.limits, atomic=True, up_to=up_to)
            done = {job.offset for job in round_.jobs}
            checkpoint = progress.checkpoint(done)
            room = self.checkpoint_size - _RESERVE
            if len(metadata := checkpoint.encode()) > room:
                checkpoint = progress.least_checkpoint(stored, done)
                metadata = checkpoint.encode()
            is_oldest = done == {next(iter(progress.open), None)}
            if len(metadata) <= room + _RESERVE * is_oldest:
                unchanged = checkpoint == partition.stored and not done
                return None if unchanged else (round_, checkpoint, metadata)
            if not done:
                return None
            up_to = sorted(done)[len(done) // 2] - 1

    async def _flush(self, partitions: list[Partition], seconds: float) -> None:
        def is_committed(partition: Partition) -> bool:
            return not partition.ready and partition.progress.checkpoint() == partition.stored

        await until(lambda: all(map(is_committed, partitions)), seconds)
