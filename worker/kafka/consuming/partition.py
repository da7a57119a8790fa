"""One input partition, as a state machine with no I/O: what it may do, and its open records."""

from enum import Enum, auto
from operator import attrgetter

from msgspec import Struct

from worker.kafka.client.protocol import Log
from worker.kafka.consuming.checkpoint import Checkpoint, Mark
from worker.kafka.consuming.progress import Progress
from worker.records.documents import Publication
from worker.records.record import Record, TopicPartition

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
    documents: list[Publication] = []  # once it has run: the result first, or only tombstones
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
        self.has_position = False  # whether `progress` means anything yet
        self.log: Log | None = None  # the one that `progress` was last found to fit
        self.log_end = 0
        self.stored: Checkpoint | None = None  # what the group holds, if that is of any use
        self.recorded = Checkpoint(0)  # as much of that as holds in the log as it is now
        self.ready: dict[int, Job] = {}  # has run, and is the first of its key
        self.last_taken: Record | None = None  # only where a tombstone may repeat a delete
        self._last_of_key: dict[bytes, Job] = {}
        # Until the group's checkpoint is replaced: where the log was cut, and the mark before.
        self._cut: tuple[int, Mark] | None = None

    def on(self, change: Change) -> None:
        self.state = _TRANSITIONS[change].get(self.state, self.state)

    @property
    def takes(self) -> bool:
        return self.state is State.ACTIVE

    @property
    def runs(self) -> bool:
        """Whether a record that it has queued may start."""
        return self.state is State.ACTIVE or self.state is State.HALTED

    @property
    def publishes(self) -> bool:
        return self.state in _PUBLISHING

    @property
    def is_committed(self) -> bool:
        return not self.has_position or self.progress.checkpoint() == self.stored

    def restore(self, stored: Checkpoint | None, start: Checkpoint) -> list[Job]:
        """Takes in the group's checkpoint, and returns the open jobs that it shows to be done.

        `start` is what that checkpoint is worth in the log as it is now, or what stands in for it.
        """
        self.on(Change.RESTORED)
        self.stored, self.recorded = None if self._cut else stored, start
        if not self.has_position:
            self.progress, self.has_position = Progress(start), True
        return self.progress.merge(start)

    def cut(self, offset: int, before: Mark, now: Mark) -> None:
        """From there on, the log has other records. The caller has removed their jobs."""
        self.progress, self.log_end = self.progress.cut(offset, now), min(self.log_end, offset)
        self.disbelieve(offset, before)

    def disbelieve(self, offset: int, before: Mark) -> None:
        """What a checkpoint with that mark, or an earlier one, says from that offset on."""
        self.stored, self.recorded = None, self.recorded.cut(offset, before)
        self._cut = min(offset, self._cut[0] if self._cut else offset), before

    def after_cut(self, stored: Checkpoint, now: Mark) -> Checkpoint:
        """One from before a cut must not count again once the log has grown back."""
        if self._cut:
            (offset, before), mark = self._cut, stored.mark
            is_later = before.topic_id not in (0, now.topic_id) or mark.epoch > before.epoch
            if not (is_later and mark.topic_id == now.topic_id):
                return stored.cut(offset, now._replace(since=offset))
            self._cut = None
        return stored

    def committed(self, progress: Progress[Job], checkpoint: Checkpoint) -> None:
        """`progress` is the one that it was taken from, which a cut may have replaced since."""
        if progress is self.progress:
            self.stored, self.recorded, self._cut = checkpoint, checkpoint, None
        elif self._cut:
            self.recorded = checkpoint.cut(*self._cut)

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
