"""An offset is committed only after its document is acknowledged."""

import asyncio
import contextlib
import logging
import time
from itertools import chain
from typing import TYPE_CHECKING

from aiokafka import errors as codes

from worker.kafka.checkpoint import Checkpoint
from worker.kafka.connection import BROKER_ERRORS, explain
from worker.kafka.delivery import RETRY_SECONDS, WRITE_ERRORS, Delivery, until
from worker.kafka.group import NOT_THE_OWNER
from worker.kafka.partition import Partition
from worker.kafka.rounds import Round
from worker.kafka.writer import UnfitError, Writer

if TYPE_CHECKING:
    from worker.kafka.route import Route

log = logging.getLogger(__name__)
_ROUND_SPACING = 0.008  # a round costs as much as several requests, so a busy route fills each


class AtLeastOnce(Delivery):
    def __init__(self, route: "Route") -> None:
        super().__init__(route)
        self._to_publish = asyncio.Event()
        self._to_commit = asyncio.Event()
        self._committing = asyncio.Lock()
        self._failing = False

    @property
    def can_publish(self) -> bool:
        return not self._failing

    def start(self) -> None:
        self.route.tasks.start(f"the publisher of {self.route.name}", self._publish())
        self.route.tasks.start(f"the committer of {self.route.name}", self._keep_committing())

    def changed(self, partition: Partition) -> None:
        (self._to_publish if partition.ready else self._to_commit).set()

    def _owned(self) -> list[Partition]:
        return [partition for partition in self.route.partitions.values() if partition.owned]

    def _has_work(self) -> bool:
        if not any(partition.ready for partition in self._owned()):
            self._set_trouble(None)
            return False
        return self.route.lease.holds()

    async def _own(self, partition: Partition) -> None:
        while not partition.owned:
            try:
                async with asyncio.timeout(self.kafka.request_timeout):
                    await self._restore(partition)
            except BROKER_ERRORS as error:
                cause = explain(error, "read the checkpoint")
                self.route.health.report(self.route.subject(partition), cause)
                await asyncio.sleep(RETRY_SECONDS)

    def _unreadable(self, partition: Partition, offset: int, error: Exception) -> Checkpoint:
        where = {"partition": partition.name, "offset": offset, "cause": str(error)}
        log.warning("checkpoint_unreadable", extra=where)
        return Checkpoint(offset)  # repeats some work, and loses none

    async def _publish(self) -> None:
        route = self.route
        watchdog = route.health.watchdog(f"the publisher of {route.name}")
        while True:
            writer = Writer(route.connections, self.limits)
            try:
                watchdog.expect_within(self.step_limit)
                async with asyncio.timeout(self.kafka.request_timeout):
                    await writer.open()
                    await writer.prepare(route.settings.writes)
                while True:
                    while not self._has_work():
                        watchdog.rest()
                        self._to_publish.clear()
                        await self._to_publish.wait()
                    watchdog.expect_within(self.step_limit)
                    began = time.monotonic()
                    await self._round(writer)
                    self._set_trouble(None)
                    await asyncio.sleep(began + _ROUND_SPACING - time.monotonic())
            except UnfitError:
                continue
            except WRITE_ERRORS as error:
                self._set_trouble(explain(error, f"write to {' and '.join(route.settings.writes)}"))
            finally:
                await writer.discard()
            await asyncio.sleep(RETRY_SECONDS)

    def _set_trouble(self, trouble: str | None) -> None:
        if trouble or self._failing:
            self._failing = bool(trouble)
            self.route.health.report(f"publishing for {self.route.name}", trouble)
            self.route.fill_soon()

    async def _round(self, writer: Writer) -> None:
        async with asyncio.timeout(self.kafka.request_timeout):
            await writer.prepare(self.route.settings.writes)
            ready = chain.from_iterable(partition.ready.values() for partition in self._owned())
            round_ = Round(ready, writer.partition_for, self.limits, atomic=False)
            try:
                await writer.send(round_)
            finally:
                for job in round_.jobs:
                    if all(document.acknowledged for document in job.documents):
                        self.route.finish(job, delivered=True)
                self._to_commit.set()

    async def _keep_committing(self) -> None:
        health, subject = self.route.health, f"committing for {self.route.name}"
        watchdog = health.watchdog(f"the committer of {self.route.name}")
        while True:
            watchdog.rest()
            await self._to_commit.wait()
            self._to_commit.clear()
            watchdog.expect_within(self.step_limit + self.kafka.commit_interval)
            try:
                await self._commit(self._owned())
                health.report(subject, None)
            except BROKER_ERRORS as error:
                if not isinstance(error, NOT_THE_OWNER):
                    health.report(subject, explain(error, "commit offsets"))
                self._to_commit.set()
                await asyncio.sleep(RETRY_SECONDS)
            await asyncio.sleep(self.kafka.commit_interval)

    async def _commit(self, partitions: list[Partition]) -> None:
        async with asyncio.timeout(self.kafka.request_timeout), self._committing:
            current = {p: p.progress.checkpoint() for p in partitions}
            moved = {p: checkpoint for p, checkpoint in current.items() if checkpoint != p.stored}
            if not moved:
                return
            try:
                await self.route.group.commit({p.tp: self._fitted(c) for p, c in moved.items()})
            except codes.OffsetMetadataTooLargeError:
                self._checkpoint_refused()
                raise
            for partition, checkpoint in moved.items():
                partition.stored, partition.rewound = checkpoint, False

    def _fitted(self, checkpoint: Checkpoint) -> tuple[int, str]:
        while len(metadata := checkpoint.encode()) > self.checkpoint_size:
            checkpoint = checkpoint.halved()
        return checkpoint.offset, metadata

    async def _flush(self, partitions: list[Partition], seconds: float) -> None:
        ends_at = time.monotonic() + seconds
        await until(lambda: not any(partition.ready for partition in partitions), 0.6 * seconds)
        for partition in partitions:  # nothing more is published, so this commit covers it all
            partition.owned = False
        with contextlib.suppress(*BROKER_ERRORS):
            async with asyncio.timeout(ends_at - time.monotonic()):
                await self._commit(partitions)
