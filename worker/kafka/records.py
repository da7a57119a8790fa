"""The records in one fetched piece of a partition, decoded only as they are taken."""

import gzip
import io
import sys
from collections.abc import Iterator
from typing import Any

from aiokafka.consumer.fetcher import READ_COMMITTED, PartitionRecords
from aiokafka.record.default_records import _DefaultRecordBatchPy, _DefaultRecordPy
from aiokafka.record.memory_records import _MemoryRecordsPy
from aiokafka.record.util import decode_varint_py

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

LARGEST_RECORD = 32 * 1024 * 1024
_UNPACKED_WHOLE = 4 * 1024 * 1024
_PIECE = 256 * 1024
_CODEC_AT, _RECORDS_AT = 22, 61  # within a batch
# The codecs with no useful bound: lz4 expands at most 255 times, and snappy 22.
_STREAMS: dict[int, Any] = {1: gzip.open, 4: zstd.open}


class Unread:
    """Stands for the value of a record beyond LARGEST_RECORD."""

    def __init__(self, size: int) -> None:
        self._size = size

    def __len__(self) -> int:
        return self._size


def _unpacking(batch: memoryview) -> Any:
    opener = _STREAMS.get(batch[_CODEC_AT] & 7)
    return opener and opener(io.BytesIO(batch[_RECORDS_AT:]))


def _number(stream: Any) -> int:
    digits = bytearray(stream.read(1))
    while digits[-1] & 0x80:
        digits.append(stream.read(1)[0])
    number: int = decode_varint_py(digits)[0]
    return number


def _field(stream: Any) -> bytes | None:
    size = _number(stream)
    return None if size < 0 else bytes(stream.read(size))


class _CarefulBatch(_DefaultRecordBatchPy):  # type: ignore[misc]
    """Slower than aiokafka's reader, which unpacks a batch whole however large it turns out,
    and never gets past a header key that is not UTF-8."""

    def __iter__(self) -> Iterator[Any]:
        stream = _unpacking(memoryview(self._buffer))
        if not stream:
            self._maybe_uncompress()
            stream = io.BytesIO(memoryview(self._buffer)[self._pos :])
        for _ in range(self._num_records):
            yield self._record(stream)

    def _record(self, stream: Any) -> Any:
        size = _number(stream)
        end = stream.tell() + size
        stream.read(1)  # attributes, of which there are none
        timestamp = self.first_timestamp + _number(stream)
        if self.timestamp_type == self.LOG_APPEND_TIME:
            timestamp = self.max_timestamp
        offset = self.base_offset + _number(stream)
        key_size = _number(stream)
        key = stream.read(key_size) if 0 <= key_size <= LARGEST_RECORD else None
        value: bytes | Unread | None = Unread(size)
        headers = []
        if size <= LARGEST_RECORD:
            value = _field(stream)
            for _ in range(_number(stream)):
                headers.append(((_field(stream) or b"").decode(errors="replace"), _field(stream)))
        while stream.read(min(end - stream.tell(), _PIECE)):
            pass
        return _DefaultRecordPy(offset, timestamp, self.timestamp_type, key, value, headers)


class _Batches(_MemoryRecordsPy):  # type: ignore[misc]
    def next_batch(self) -> Any:
        piece = self._next_slice
        batch = super().next_batch()
        careful = piece[self.MAGIC_OFFSET] >= 2 and self._needs_care(piece)
        return _CarefulBatch(piece) if careful else batch

    def _needs_care(self, piece: memoryview) -> bool:
        stream = _unpacking(piece)
        return bool(stream) and stream.seek(_UNPACKED_WHOLE) == _UNPACKED_WHOLE


class _CarefulBatches(_Batches):
    def _needs_care(self, piece: memoryview) -> bool:
        return True


class Chunk:
    def __init__(self, tp: Any, data: bytes, aborted: Any, offset: int) -> None:
        self._source = tp, data, aborted
        self._records = self._reader(_Batches, offset)

    def _reader(self, batches: Any, offset: int) -> Any:
        tp, data, aborted = self._source
        return PartitionRecords(
            tp, batches(data), aborted, offset, None, None, True, READ_COMMITTED
        )

    @property
    def position(self) -> int:
        """Past the records taken, and past any aborted ones and transaction markers."""
        offset: int = self._records.next_fetch_offset
        return offset

    def next(self) -> Any:
        """The next committed record, or None."""
        try:
            return next(self._records, None)
        except UnicodeDecodeError:
            reached = self.position
            self._records = self._reader(_CarefulBatches, reached)
            # aiokafka moves its position back to the end of each earlier batch that it passes.
            return next((record for record in self._records if record.offset >= reached), None)
