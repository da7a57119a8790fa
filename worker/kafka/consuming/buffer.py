"""The fetched chunks of a route, within bounds however many partitions it has. No I/O."""

from collections.abc import Callable

from worker.kafka.client.chunks import Chunk
from worker.kafka.client.protocol import Log
from worker.kafka.consuming.partition import Partition
from worker.records.record import Record

FETCHED_BYTES = 16 * 1024 * 1024
_UNPACKED_BYTES = 32 * 1024 * 1024


class Buffer:
    """At most one chunk for each partition. Each bound can be passed by one batch."""

    def __init__(self) -> None:
        self.chunks: dict[Partition, Chunk] = {}
        self.logs: dict[Partition, Log] = {}  # that they are of
        self._fetched = 0
        self._unpacked = 0

    @property
    def has_room(self) -> bool:
        return self._fetched < FETCHED_BYTES

    @property
    def is_full(self) -> bool:
        return not self.has_room or self._unpacked >= _UNPACKED_BYTES

    def add(self, partition: Partition, chunk: Chunk, log: Log) -> None:
        self.chunks[partition], self.logs[partition] = chunk, log
        self._fetched += chunk.size

    def next(self, chunk: Chunk) -> Record | None:
        """As `Chunk.next`: a compressed batch waits while the others take up the room."""
        others = self._unpacked - chunk.unpacked
        try:
            return chunk.next(others < _UNPACKED_BYTES)
        finally:
            self._unpacked = others + chunk.unpacked

    def drop(self, partition: Partition) -> None:
        """What was not taken from it is fetched again."""
        if chunk := self.chunks.pop(partition, None):
            del self.logs[partition]
            self._fetched -= chunk.size
            self._unpacked -= chunk.unpacked
            chunk.close()

    def keep(self, is_wanted: Callable[[Partition], bool]) -> None:
        for partition in [one for one in self.chunks if not is_wanted(one)]:
            self.drop(partition)
