"""What a route holds: its partitions and their records under way. No I/O.

The fetcher, the runs and the delivery all work on this, and so need not know one another.
"""

import asyncio
import time
from collections.abc import Callable, Coroutine, Iterator
from typing import Any

from worker.concurrency.allowance import Allowance
from worker.kafka.consuming.admission import Admission
from worker.kafka.consuming.checkpoint import Mark
from worker.kafka.consuming.partition import Change, Job, Partition
from worker.kafka.consuming.slots import Slot, Slots
from worker.records.documents import Publication
from worker.records.record import TopicPartition


class Workload:
    def __init__(self, admission: Admission, on_delivered: Callable[[Job], None]) -> None:
        self.admission = admission
        self.partitions: dict[TopicPartition, Partition] = {}
        self.may_take = asyncio.Event()  # set by whatever might let the route take a record
        # Whoever delivers sets this. It is told when a document is ready, or progress has moved.
        self.changed: Callable[[Partition], None] = lambda partition: None
        self.slots: Slots[Any] = Slots(admission, self.may_take)
        self.allowance = Allowance(admission.max_bytes, self._count_bytes)
        self._on_delivered = on_delivered
        self._runs: dict[Job, tuple[asyncio.Task[None], Slot]] = {}

    def _count_bytes(self, change: int) -> None:
        self.admission.bytes += change
        if change < 0:
            self.may_take.set()

    def assign(self, assigned: set[TopicPartition]) -> None:
        """A partition that comes back keeps its runs. Those of the others are dropped."""
        for tp in self.partitions.keys() - assigned:
            self._drop_jobs(self.partitions.pop(tp))
        for tp in sorted(assigned):
            self.partitions.setdefault(tp, Partition(tp)).on(Change.ASSIGNED)

    def cut(self, partition: Partition, offset: int, before: Mark, now: Mark) -> None:
        self._drop_jobs(partition, offset)
        partition.cut(offset, before, now)
        self.changed(partition)

    def _drop_jobs(self, partition: Partition, start: int = 0) -> None:
        for job in list(partition.progress.open.values()):
            if job.offset >= start:
                self.finish(job, delivered=False)

    def start(self, job: Job, slot: Slot, run: Coroutine[Any, Any, None]) -> None:
        job.partition.add(job)
        self.admission.start(job.size)
        self._runs[job] = asyncio.get_running_loop().create_task(run), slot

    def end_run(self, job: Job, documents: list[Publication]) -> bool:
        """Ends a run; False if it was cancelled before. With no documents the record stays open."""
        if not (run := self._runs.pop(job, None)):
            return False
        run[1].end()
        size = sum([document.size for document in documents])
        self.admission.hold(job.size, size)
        job.documents, job.size = documents, size
        self.slots.hand_on()
        if documents:
            job.partition.mark_ready(job)
            self.changed(job.partition)
        return True

    def pass_over(self, job: Job) -> None:
        """Ends the run of a record that has turned out to need no document."""
        if self.end_run(job, []):
            self.finish(job, delivered=False)
            self.changed(job.partition)

    def _cancel(self, job: Job) -> None:
        if run := self._runs.get(job):
            run[0].cancel()
            self.end_run(job, [])

    def cancel_runs(self) -> None:
        """Their records get no document, and stay uncommitted."""
        for job in list(self._runs):
            self._cancel(job)

    def finish(self, job: Job, *, delivered: bool) -> None:
        """Its documents are safe, or, if not `delivered`, the record is another worker's."""
        if job.partition.holds(job):
            self._cancel(job)
            job.partition.remove(job)
            self.admission.release(job.size)
            self.may_take.set()
            if delivered:
                self._on_delivered(job)

    def look_again(self) -> None:
        """Something that held up both taking and publishing is over."""
        self.may_take.set()
        for partition in self.partitions.values():
            if partition.ready:
                self.changed(partition)

    @property
    def is_drained(self) -> bool:
        """During a rebalance nothing can be published or committed, so finished work waits."""
        return not self._runs and not any(
            p.ready or not (p.publishes or p.is_committed) for p in self.partitions.values()
        )

    def lag(self) -> Iterator[tuple[tuple[str, ...], float]]:
        for tp, partition in self.partitions.items():
            if partition.has_position:
                yield (tp.topic, str(tp.partition)), partition.progress.backlog(partition.log_end)

    def oldest_age(self) -> float:
        firsts = [next(iter(p.progress.open.values()), None) for p in self.partitions.values()]
        return max([0.0, *(time.time() - job.timestamp for job in firsts if job)])
