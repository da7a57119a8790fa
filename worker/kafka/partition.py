"""One input partition: its records under way, and which documents may be published now."""

import asyncio
from typing import Any

from worker.kafka.checkpoint import Checkpoint
from worker.kafka.documents import Document
from worker.kafka.progress import Progress
from worker.kafka.records import Chunk


class Job:
    """One record, from its reading until its documents are safe."""

    __slots__ = (
        "documents",
        "key",
        "next",
        "offset",
        "partition",
        "previous",
        "queue_seconds",
        "size",
        "task",
        "timestamp",
    )

    def __init__(
        self, partition: "Partition", offset: int, key: bytes | None, timestamp: float, size: int
    ) -> None:
        self.partition = partition
        self.offset = offset
        self.key = key  # None where order does not matter
        self.timestamp = timestamp
        self.size = size
        self.queue_seconds = 0.0
        self.task: asyncio.Task[None] | None = None  # while it runs
        self.documents: list[Document] = []  # once it has run; the result first
        self.previous: Job | None = None  # of the same key
        self.next: Job | None = None


class Partition:
    """It outlives an assignment, so that calls in flight survive a rebalance that returns it."""

    def __init__(self, tp: Any) -> None:
        self.tp = tp
        self.name = f"{tp.topic}-{tp.partition}"
        self.progress: Progress[Job] = Progress(Checkpoint(0))
        self.restored = False  # `progress` has been set from the stored checkpoint
        self.stored: Checkpoint | None = None
        self.rewound = False  # the stored checkpoint lies beyond the log, and is to be replaced
        self.owned = False  # in this generation, and its checkpoint read: it may publish
        self.taking = False
        self.chunk: Chunk | None = None
        self.log_end = 0
        self.ready: dict[int, Job] = {}  # has run, and is the first of its key
        self._last_of_key: dict[bytes, Job] = {}

    def add(self, job: Job) -> None:
        self.progress.open[job.offset] = job
        if job.key is not None:
            if previous := self._last_of_key.get(job.key):
                previous.next, job.previous = job, previous
            self._last_of_key[job.key] = job

    def holds(self, job: Job) -> bool:
        return self.progress.open.get(job.offset) is job

    def has_run(self, job: Job) -> None:
        if job.previous is None:
            self.ready[job.offset] = job

    def remove(self, job: Job) -> None:
        del self.progress.open[job.offset]
        self.ready.pop(job.offset, None)
        previous, following = job.previous, job.next
        job.previous = job.next = None
        if previous:
            previous.next = following
        if following:
            following.previous = previous
            if following.documents:
                self.has_run(following)
        elif job.key is not None and previous:
            self._last_of_key[job.key] = previous
        elif job.key is not None:
            del self._last_of_key[job.key]
