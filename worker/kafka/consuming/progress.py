"""Which records of one partition still need a document, and so which offset is safe."""

from collections import deque
from collections.abc import Collection
from typing import Generic, TypeVar

from worker.kafka.consuming.checkpoint import Checkpoint, Mark

T = TypeVar("T")


class Progress(Generic[T]):
    """Only offsets that really held a record are tracked, so gaps in a log do no harm."""

    def __init__(self, start: Checkpoint) -> None:
        self.frontier = start.frontier
        self.mark = start.mark
        self.open: dict[int, T] = {}  # read and unfinished, ascending; the caller adds and removes
        self._unread = deque(start.unfinished)  # left unfinished by an earlier owner

    @property
    def next_wanted(self) -> int:
        return self._unread[0] if self._unread else self.frontier

    def backlog(self, log_end: int) -> int:
        return len(self.open) + len(self._unread) + max(0, log_end - self.frontier)

    def passed(self, offset: int) -> None:
        """Reading has reached `offset`: what did not turn up below it is not in the log."""
        while self._unread and self._unread[0] < offset:
            self._unread.popleft()
        self.frontier = max(self.frontier, offset)

    def entered(self, epoch: int) -> None:
        """What is read next beyond the frontier was written in this leader epoch."""
        self.mark = self.mark._replace(epoch=epoch, since=self.frontier)

    def cut(self, offset: int, mark: Mark) -> "Progress[T]":
        """Another, for a log with other records from there on. None of those may be open."""
        kept = Progress[T](Checkpoint(min(self.frontier, offset), (), mark))
        kept.open, kept._unread = self.open, deque(one for one in self._unread if one < offset)
        return kept

    def take(self, offset: int) -> bool:
        """Whether the record needs work. The caller adds it to `open`, unless it skips it."""
        if self._unread:
            self.passed(offset)
        if self._unread and self._unread[0] == offset:
            self._unread.popleft()
            return True
        if offset < self.frontier:
            return False
        self.frontier = offset + 1
        return True

    def merge(self, stored: Checkpoint) -> list[T]:
        """Learns what another owner finished. Returns the open work that is thereby done."""
        unfinished = set(stored.unfinished)

        def is_done(offset: int) -> bool:
            return offset < stored.frontier and offset not in unfinished

        beyond = [offset for offset in stored.unfinished if offset >= self.frontier]
        self._unread = deque([offset for offset in self._unread if not is_done(offset)] + beyond)
        if stored.frontier > self.frontier:
            self.frontier, self.mark = stored.frontier, stored.mark
        return [work for offset, work in self.open.items() if is_done(offset)]

    def _unfinished(self, done: Collection[int]) -> list[int]:
        return [offset for offset in (*self.open, *self._unread) if offset not in done]

    def checkpoint(self, done: Collection[int] = ()) -> Checkpoint:
        """Offset and metadata from one moment, as if `done` were finished too."""
        return Checkpoint.of(self.frontier, self._unfinished(done), self.mark)

    def least_checkpoint(self, stored: Checkpoint, done: Collection[int]) -> Checkpoint:
        """For when `checkpoint` is too long: it adds only `done` to the stored one.

        Records that were skipped beyond those are left out, and at worst are skipped again.
        """
        unfinished = self._unfinished(done)
        lowest = unfinished[0] if unfinished else self.frontier
        frontier = max(stored.frontier, max(done, default=-1) + 1, lowest)
        kept = [offset for offset in stored.unfinished if offset >= lowest and offset not in done]
        beyond = [offset for offset in unfinished if stored.frontier <= offset < frontier]
        return Checkpoint.of(frontier, kept + beyond, self.mark)
