"""A route's pages in the journal: one for each record, deleted once that is committed."""

import asyncio

from worker.kafka.consuming.checkpoint import Checkpoint
from worker.kafka.consuming.lease import Lease
from worker.kafka.consuming.partition import Job, Partition
from worker.kafka.consuming.workload import Workload
from worker.spending.journal import Journal
from worker.spending.page import Page, page_key

_SWEEP_EVERY = 0.5


class Journaling:
    def __init__(self, journal: Journal, group: str, workload: Workload, lease: Lease) -> None:
        self._lease = lease
        self._journal = journal
        self._group = group
        self._workload = workload
        self._keys: dict[Partition, dict[int, str]] = {}  # by offset
        self._swept: dict[Partition, Checkpoint] = {}

    def page(self, job: Job) -> Page:
        partition = job.partition
        topic_id = partition.log.topic_id if partition.log else b""
        key = page_key(self._group, topic_id, *partition.tp, job.offset)
        self._keys.setdefault(partition, {})[job.offset] = key
        return Page(self._journal, key, self._lease.holds)

    async def keep_sweeping(self) -> None:
        try:
            while True:
                await asyncio.sleep(_SWEEP_EVERY)
                self._sweep()
        finally:
            self._sweep()

    def _sweep(self) -> None:
        """The pages of a partition that has gone are its next owner's."""
        for partition, keys in list(self._keys.items()):
            if self._swept.get(partition) is not (committed := partition.recorded):
                self._swept[partition], unfinished = committed, set(committed.unfinished)
                done = [at for at in keys if at < committed.frontier and at not in unfinished]
                self._journal.forget(map(keys.pop, done))
            if self._workload.partitions.get(partition.tp) is not partition:
                del self._keys[partition], self._swept[partition]
