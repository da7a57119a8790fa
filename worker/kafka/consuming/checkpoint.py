"""What a commit's metadata says: which records beyond the committed offset are finished.

Format 1 is `iw1:` and then, in base64: a CRC-32 of the rest, one byte that says whether the rest
is deflated, and varints: the committed offset, then the lengths of runs of offsets, unfinished
and finished in turn. Offsets that hold no record count as finished.

A mark may follow, as one more varint that never ends: version 0.1.0 passes over that, and would
halt at a new format. The bytes of its number, the highest first, are a 1 and then the mark's
fields as varints, the epoch plus one.
"""

import base64
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

_TAG = "iw1:"
_OURS = re.compile(r"iw\d+:")
_MOST_UNFINISHED = 10_000_000


class UnreadableCheckpointError(ValueError):
    pass


class Mark(NamedTuple):
    """Which log the offsets are of. A topic can be made anew, and a log can be cut back."""

    topic_id: int = 0  # its last seven bytes; 0 if unknown
    epoch: int = -1  # of the leader that wrote the last record read; -1 if unknown
    since: int = 0  # what was read from this offset on is of that epoch
    began_with: int = 0  # partitions of the topic. A route's `start` is only for those


UNMARKED = Mark()


@dataclass(frozen=True)
class Checkpoint:
    """Everything below `frontier` is finished, except `unfinished` (ascending)."""

    frontier: int
    unfinished: tuple[int, ...] = ()
    mark: Mark = UNMARKED

    @classmethod
    def of(cls, frontier: int, unfinished: Sequence[int], mark: Mark = UNMARKED) -> "Checkpoint":
        """Without the unfinished offsets just below the frontier, which need no mention."""
        count = len(unfinished)
        while count and unfinished[count - 1] == frontier - 1:
            count, frontier = count - 1, frontier - 1
        return cls(frontier, tuple(unfinished[:count]), mark)

    @property
    def offset(self) -> int:
        return self.unfinished[0] if self.unfinished else self.frontier

    def halved(self) -> "Checkpoint":
        """A smaller one that claims less: what lies beyond its frontier would be done again."""
        half = len(self.unfinished) // 2
        return Checkpoint.of(self.unfinished[half], self.unfinished[:half], self.mark)

    def cut(self, offset: int, mark: Mark) -> "Checkpoint":
        """What is left of it in a log that has other records from that offset on."""
        kept = [one for one in self.unfinished if one < offset]
        return Checkpoint.of(min(self.frontier, offset), kept, mark)

    def _runs(self) -> Iterator[int]:
        start = end = self.offset
        for offset in self.unfinished:
            if offset != end:
                yield from (end - start, offset - end)
                start = offset
            end = offset + 1
        if self.unfinished:
            yield from (end - start, self.frontier - end)

    def encode(self) -> str:
        raw = _pack((self.offset, *self._runs())) + _pack_mark(self.mark)
        body = min(b"\0" + raw, b"\1" + zlib.compress(raw, wbits=-15), key=len)
        return _TAG + base64.b64encode(zlib.crc32(body).to_bytes(4) + body).decode()

    @classmethod
    def decode(cls, offset: int, metadata: str | None) -> "Checkpoint":
        """A commit that another program made, such as a reset of offsets, is a plain offset."""
        if not metadata or not _OURS.match(metadata):
            return cls(offset)
        if not metadata.startswith(_TAG):
            raise UnreadableCheckpointError(f"its format, {metadata.partition(':')[0]}, is newer")
        try:
            stored = base64.b64decode(metadata.removeprefix(_TAG), validate=True)
            body = stored[4:]
            if zlib.crc32(body).to_bytes(4) != stored[:4]:
                raise ValueError
            raw = zlib.decompress(body[1:], -15) if body[0] else body[1:]
            (position, *runs), mark = _unpack(raw), _unpack_mark(raw)
            if len(runs) % 2 or sum(runs[::2]) > _MOST_UNFINISHED:
                raise ValueError
        except (ValueError, IndexError, zlib.error):
            raise UnreadableCheckpointError("it is damaged") from None
        if position != offset:
            raise UnreadableCheckpointError(f"it was made for offset {position}, not {offset}")
        unfinished: list[int] = []
        for open_run, finished_run in zip(runs[::2], runs[1::2], strict=True):
            unfinished += range(position, position + open_run)
            position += open_run + finished_run
        return cls(position, tuple(unfinished), mark)


def _pack(numbers: Iterable[int]) -> bytes:
    packed = bytearray()
    for number in numbers:
        while number > 0x7F:
            packed.append(number & 0x7F | 0x80)
            number >>= 7
        packed.append(number)
    return bytes(packed)


def _unpack(packed: bytes) -> Iterator[int]:
    number = shift = 0
    for byte in packed:
        number |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            yield number
            number = shift = 0


def _pack_mark(mark: Mark) -> bytes:
    if mark == UNMARKED:
        return b""
    number = int.from_bytes(b"\1" + _pack(mark._replace(epoch=mark.epoch + 1)))
    return bytes(byte | 0x80 for byte in _pack([number]))


def _unpack_mark(raw: bytes) -> Mark:
    """A later release may add fields, or give another first byte to a mark that it alone reads."""
    (number,) = _unpack(raw[len(raw.rstrip(bytes(range(0x80, 0x100)))) :] + b"\0")
    content = number.to_bytes(-(-number.bit_length() // 8))
    if content[:1] != b"\1":
        return UNMARKED
    topic_id, epoch, since, began_with, *_ = _unpack(content[1:])
    return Mark(topic_id, epoch - 1, since, began_with)
