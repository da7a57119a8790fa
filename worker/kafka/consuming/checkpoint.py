"""What a commit's metadata says: which records beyond the committed offset are finished.

Format 1 is `iw1:` and then, in base64: a CRC-32 of the rest, one byte that says whether the rest
is deflated, and varints: the committed offset, then the lengths of runs of offsets, unfinished
and finished in turn. Offsets that hold no record count as finished.
"""

import base64
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

_TAG = "iw1:"
_OURS = re.compile(r"iw\d+:")
_MOST_UNFINISHED = 10_000_000


class UnreadableCheckpointError(ValueError):
    pass


@dataclass(frozen=True)
class Checkpoint:
    """Everything below `frontier` is finished, except `unfinished` (ascending)."""

    frontier: int
    unfinished: tuple[int, ...] = ()

    @classmethod
    def of(cls, frontier: int, unfinished: Sequence[int]) -> "Checkpoint":
        """Without the unfinished offsets just below the frontier, which need no mention."""
        count = len(unfinished)
        while count and unfinished[count - 1] == frontier - 1:
            count, frontier = count - 1, frontier - 1
        return cls(frontier, tuple(unfinished[:count]))

    @property
    def offset(self) -> int:
        return self.unfinished[0] if self.unfinished else self.frontier

    def halved(self) -> "Checkpoint":
        """A smaller one that claims less: what lies beyond its frontier would be done again."""
        half = len(self.unfinished) // 2
        return Checkpoint.of(self.unfinished[half], self.unfinished[:half])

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
        raw = _pack((self.offset, *self._runs()))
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
            position, *runs = _unpack(zlib.decompress(body[1:], -15) if body[0] else body[1:])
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
        return cls(position, tuple(unfinished))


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
