"""How far a fair route may read ahead in one partition, and still fit its checkpoint. No I/O.

What is read now gets scattered later, as some tenants finish and others lag. So the checkpoint
must have room for what it says now, and for any of its unfinished records to finish.
"""

from worker.kafka.consuming.partition import Partition

# In characters of a checkpoint, as deflating turns out for the worst of patterns.
_TO_SCATTER = 1 / 3  # for each unfinished record, if a random half of them finished
_TO_ADD = 6  # for one more, far from the last
_FIXED = 128  # for deflate's tables, and what `exactly_once` keeps free
_USABLE = 0.95
_STEPS = 32  # encoding takes milliseconds, so it waits until this part of the records has changed


class Lookahead:
    def __init__(self, partition: Partition, checkpoint_size: int) -> None:
        self._partition = partition
        self._room = _USABLE * checkpoint_size - _FIXED
        self._allowance = 0  # records that surely fit
        self._until_measured = 0  # records that have to finish before it is worth looking again

    def took(self) -> None:
        self._allowance -= 1

    def finished(self) -> None:
        self._until_measured -= 1

    @property
    def has_room(self) -> bool:
        if self._allowance <= 0 and self._until_measured <= 0:
            progress = self._partition.progress
            unfinished = progress.backlog(progress.frontier)
            needed = len(progress.checkpoint().encode()) + unfinished * _TO_SCATTER
            self._allowance = int((self._room - needed) / _TO_ADD)
            is_nearly_full = self._allowance < self._room / _TO_ADD / _STEPS
            self._until_measured = 1 + len(progress.open) // _STEPS if is_nearly_full else 0
        return self._allowance > 0
