"""One input partition, as a state machine with no I/O: what it may do, and its open records."""

from enum import Enum, auto
from operator import attrgetter
from typing import Literal

from msgspec import Struct

from worker.kafka.consuming.checkpoint import Checkpoint
from worker.kafka.consuming.progress import Progress
from worker.records.documents import Document
from worker.records.record import TopicPartition

_is_acknowledged = attrgetter("acknowledged")


class State(Enum):
    RELEASED = auto()  # not this worker's now. Its runs go on, since it may well come back
    RESTORING = auto()  # assigned, but its checkpoint is not read yet
    ACTIVE = auto()  # takes records, and publishes
    BLOCKED = auto()  # a write has failed: it takes nothing until one succeeds
    HALTED = auto()  # a batch cannot be decoded: it only publishes what it has
    DRAINING = auto()  # about to be released: it only publishes what it has


class Change(Enum):
    ASSIGNED = auto()
    RESTORED = auto()
    WRITE_FAILED = auto()
    WRITE_SUCCEEDED = auto()
    DECODING_FAILED = auto()
    REVOKED = auto()
    RELEASED = auto()


_PUBLISHING = (State.ACTIVE, State.BLOCKED, State.HALTED, State.DRAINING)
# In a state that is not listed a change does nothing: a task has reported it too late.
_TRANSITIONS = {
    Change.ASSIGNED: dict.fromkeys(State, State.RESTORING),
    # Restoring clears the partition's trouble, so a halted one has to meet its batch again.
    Change.RESTORED: {State.RESTORING: State.ACTIVE, State.HALTED: State.ACTIVE},
    Change.WRITE_FAILED: {State.ACTIVE: State.BLOCKED, State.HALTED: State.BLOCKED},
    Change.WRITE_SUCCEEDED: {State.BLOCKED: State.ACTIVE},
    Change.DECODING_FAILED: {State.ACTIVE: State.HALTED},
    Change.REVOKED: dict.fromkeys(_PUBLISHING, State.DRAINING) | {State.RESTORING: State.RELEASED},
    Change.RELEASED: dict.fromkeys(State, State.RELEASED),
}


class Job(Struct, eq=False):
    """One record, from its reading until its documents are safe."""

    partition: "Partition"
    offset: int
    key: bytes | None  # None where order does not matter
    timestamp: float
    size: int
    queue_seconds: float = 0.0
    documents: list[Document] = []  # once it has run; the result first
    previous: "Job | None" = None  # of the same key
    next: "Job | None" = None

    @property
    def is_acknowledged(self) -> bool:
        return bool(self.documents) and all(map(_is_acknowledged, self.documents))


class Partition:
    def __init__(self, tp: TopicPartition) -> None:
        self.tp = tp
        self.state = State.RELEASED
        self.progress: Progress[Job] = Progress(Checkpoint(0))
        self.log_end = 0
        self.stored: Checkpoint | None = None  # what the group holds, if that is of any use
        self.ready: dict[int, Job] = {}  # has run, and is the first of its key
        self._last_of_key: dict[bytes, Job] = {}
        self._progress_from: Literal["nothing", "checkpoint", "rewind"] = "nothing"

    def on(self, change: Change) -> None:
        self.state = _TRANSITIONS[change].get(self.state, self.state)

    @property
    def takes(self) -> bool:
        return self.state is State.ACTIVE

    @property
    def publishes(self) -> bool:
        return self.state in _PUBLISHING

    @property
    def has_position(self) -> bool:
        """Whether `progress` means anything yet."""
        return self._progress_from != "nothing"

    @property
    def is_committed(self) -> bool:
        return not self.has_position or self.progress.checkpoint() == self.stored

    def restore(self, stored: Checkpoint | None, first_offset: int) -> list[Job]:
        """Takes in the group's checkpoint, and returns the open jobs that it shows to be done.

        `first_offset` is where to begin if there is neither a checkpoint nor a position.
        """
        self.on(Change.RESTORED)
        if self._progress_from == "rewind":
            return []  # that checkpoint is of a log that is gone
        self.stored = stored
        if self._progress_from == "nothing":
            self.progress = Progress(stored or Checkpoint(first_offset))
            self._progress_from = "checkpoint"
        return self.progress.merge(stored) if stored else []

    def rewind(self, offset: int) -> None:
        """Starts afresh there. The caller has removed every job."""
        self.progress, self.stored = Progress(Checkpoint(offset)), None
        self._progress_from = "rewind"

    def committed(self, progress: Progress[Job], checkpoint: Checkpoint) -> None:
        """`progress` is the one that it was taken from, which a rewind may have replaced since."""
        if progress is self.progress:
            self.stored, self._progress_from = checkpoint, "checkpoint"

    def add(self, job: Job) -> None:
        self.progress.open[job.offset] = job
        if job.key is not None:
            if previous := self._last_of_key.get(job.key):
                previous.next, job.previous = job, previous
            self._last_of_key[job.key] = job

    def holds(self, job: Job) -> bool:
        return self.progress.open.get(job.offset) is job

    def mark_ready(self, job: Job) -> None:
        """Marks the job ready, unless an earlier one of its key is still open."""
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
                self.mark_ready(following)
        elif job.key is not None and previous:
            self._last_of_key[job.key] = previous
        elif job.key is not None:
            del self._last_of_key[job.key]
