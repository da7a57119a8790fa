"""A record as it is read from a topic, and as it is written to one."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from worker.runtime.result import Origin

Header = tuple[str, bytes | None]
LARGEST_RECORD = 32 * 1024 * 1024  # far larger, and a broker hangs up in place of answering


class TopicPartition(NamedTuple):
    topic: str
    partition: int

    def __str__(self) -> str:
        return f"{self.topic}-{self.partition}"


class Unread(msgspec.Struct, frozen=True):
    """Stands for the value of a record beyond LARGEST_RECORD."""

    size: int

    def __len__(self) -> int:
        return self.size


class Record(msgspec.Struct, frozen=True, gc=False):
    origin: Origin
    timestamp: float  # seconds since the epoch; 0 if it has none
    key: bytes | None
    value: bytes | Unread | None
    headers: Sequence[Header]


class Outgoing(msgspec.Struct, frozen=True):
    key: bytes | None
    value: bytes
    headers: Sequence[Header] = ()
    partition: int | None = None  # None: by its key

    @property
    def size(self) -> int:
        """At most, when it is alone in a batch."""
        headers = sum(len(name.encode()) + len(value or b"") + 6 for name, value in self.headers)
        return 61 + 21 + len(self.value) + len(self.key or b"") + headers
