"""The records in one fetched piece of a partition, decoded only as they are taken."""

from typing import Any

from aiokafka.consumer.fetcher import READ_COMMITTED, PartitionRecords
from aiokafka.record.default_records import _DefaultRecordBatchPy
from aiokafka.record.memory_records import MemoryRecords, _MemoryRecordsPy


class _Forgiving(bytearray):
    def __getitem__(self, index: Any) -> Any:
        part = super().__getitem__(index)
        return _Forgiving(part) if isinstance(index, slice) else part

    def decode(self, encoding: str = "utf-8", errors: str = "replace") -> str:
        return super().decode(encoding, errors)


class _ForgivingBatch(_DefaultRecordBatchPy):  # type: ignore[misc]
    _buffer: bytearray

    def _maybe_uncompress(self) -> None:
        super()._maybe_uncompress()
        self._buffer = _Forgiving(self._buffer)


class _ForgivingBatches(_MemoryRecordsPy):  # type: ignore[misc]
    """aiokafka raises on a header key that is not UTF-8, and would never get past the record."""

    def next_batch(self) -> Any:
        piece = self._next_slice
        batch = super().next_batch()
        return _ForgivingBatch(piece) if piece[self.MAGIC_OFFSET] >= 2 else batch


class Chunk:
    def __init__(self, tp: Any, data: bytes, aborted: Any, offset: int) -> None:
        self._source = tp, data, aborted
        self._records = self._reader(MemoryRecords, offset)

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
            self._records = self._reader(_ForgivingBatches, self.position)
            return next(self._records, None)
