"""An offset is committed only after its document is acknowledged."""

import asyncio
import contextlib
import logging
import time
from itertools import chain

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
from worker.kafka.consuming.partition import Change, Partition, State
from worker.kafka.publishing.delivery import Delivery
from worker.kafka.publishing.rounds import Round, UnfitError

log = logging.getLogger(__name__)
# Lets documents gather, since a round costs as much as several requests. In a backlog,
# throughput matters more than a few milliseconds.
_ROUND_SPACING, _ROUND_SPACING_IN_BACKLOG = 0.008, 0.025


class AtLeastOnce(Delivery):
    """One publisher and one committer serve all of the route's partitions."""

    def start(self) -> None:
        self._to_publish, self._to_commit = asyncio.Event(), asyncio.Event()
        self._committing = asyncio.Lock()
        self._route.tasks.start(f"the publisher of {self._route.name}", self._keep_publishing())
        self._route.tasks.start(f"the committer of {self._route.name}", self._keep_committing())

    def _changed(self, partition: Partition) -> None:
        if partition.ready or not self.can_publish:  # what could not be written may be gone now
            self._to_publish.set()
        if not partition.ready:
            self._to_commit.set()

    def _owned(self) -> list[Partition]:
        return [partition for partition in self._owners if partition.publishes]

    async def _own(self, partition: Partition) -> None:
        while partition.state is State.RESTORING:
            try:
                async with trying_to("read the checkpoint", self._kafka.request_timeout):
                    await self._restore(partition)
            except BrokerError as error:
                self._route.report(partition, error.cause)
                await asyncio.sleep(RETRY_SECONDS)

    def _unreadable(self, partition: Partition, offset: int, error: Exception) -> Checkpoint:
        where = {"partition": str(partition.tp), "offset": offset, "cause": str(error)}
        log.warning("checkpoint_unreadable", extra=where)
        return Checkpoint(offset)  # repeats some work, and loses none

    async def _keep_publishing(self) -> None:
        route = self._route
        watchdog = route.health.watchdog(f"the publisher of {route.name}")
        while True:
            producer = route.cluster.producer()
            try:
                watchdog.expect_within(route.step_limit)
                await producer.open(route.settings.writes)
                await producer.locate(route.settings.writes)
                while True:
                    watchdog.rest()
                    await producer.unthrottled()
                    if not self._has_work():
                        self._to_publish.clear()
                        await self._to_publish.wait()
                        continue
                    watchdog.expect_within(route.step_limit)
                    began, is_clogged = time.monotonic(), self._workload.admission.is_clogged
                    took_all = await self._publish(producer)
                    self._set_trouble(None)
                    may_gather = took_all and not is_clogged and self._has_backlog()
                    spacing = _ROUND_SPACING_IN_BACKLOG if may_gather else _ROUND_SPACING
                    await asyncio.sleep(began + spacing - time.monotonic())
            except UnfitError:
                continue
            except BrokerError as error:
                self._set_trouble(error.cause)
            finally:
                await producer.close()
            await asyncio.sleep(RETRY_SECONDS)

    def _has_backlog(self) -> bool:
        return sum(p.log_end - p.progress.frontier for p in self._owned()) > 1000

    def _has_work(self) -> bool:
        if not any(partition.ready for partition in self._owned()):
            self._set_trouble(None)
            return False
        return self._lease.holds()

    def _set_trouble(self, trouble: str | None) -> None:
        if trouble or not self.can_publish:
            self.can_publish = not trouble
            self._route.health.report(f"publishing for {self._route.name}", trouble)
            self._workload.may_take.set()

    async def _publish(self, producer: Producer) -> bool:
        """Whether the round had room for every document that was ready."""
        await producer.locate(self._route.settings.writes)
        ready = chain.from_iterable(partition.ready.values() for partition in self._owned())
        round_ = Round(ready, producer.partition_for, self._limits, atomic=False)
        try:
            round_.settle(await producer.send(round_.batches))
        finally:
            # In key order: a record that ran again after a later one was committed would undo it.
            for job in round_.jobs:
                if job.is_acknowledged and job.previous is None:
                    self._workload.finish(job, delivered=True)
            self._to_commit.set()
        return round_.took_all

    async def _keep_committing(self) -> None:
        route, subject = self._route, f"committing for {self._route.name}"
        watchdog = route.health.watchdog(f"the committer of {route.name}")
        while True:
            watchdog.rest()
            await self._to_commit.wait()
            self._to_commit.clear()
            watchdog.expect_within(route.step_limit + self._kafka.commit_interval)
            try:
                await self._commit(self._owned())
                route.health.report(subject, None)
            except BrokerError as error:
                if not isinstance(error, NotOwnerError):
                    route.health.report(subject, error.cause)
                self._to_commit.set()
                await asyncio.sleep(RETRY_SECONDS)
            await asyncio.sleep(self._kafka.commit_interval)

    async def _commit(self, partitions: list[Partition]) -> None:
        async with self._committing:
            current = [(p, p.progress, p.progress.checkpoint()) for p in partitions]
            moved = [(p, progress, new) for p, progress, new in current if new != p.stored]
            if not moved:
                return
            try:
                await self._route.group.commit({p.tp: self._fitted(new) for p, _, new in moved})
            except CheckpointTooLargeError:
                self._checkpoint_refused()
                raise
            for partition, progress, checkpoint in moved:
                partition.committed(progress, checkpoint)

    def _fitted(self, checkpoint: Checkpoint) -> tuple[int, str]:
        while len(metadata := checkpoint.encode()) > self._checkpoint_size:
            checkpoint = checkpoint.halved()
        return checkpoint.offset, metadata

    async def _flush(self, partitions: list[Partition], seconds: float) -> None:
        ends_at = time.monotonic() + seconds
        await until(lambda: not any(partition.ready for partition in partitions), 0.6 * seconds)
        for partition in partitions:  # nothing more is published, so this commit covers it all
            partition.on(Change.RELEASED)
        with contextlib.suppress(BrokerError):
            async with trying_to("commit offsets", ends_at - time.monotonic()):
                await self._commit(partitions)
