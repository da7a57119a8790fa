"""The records in one fetched piece of a partition, decoded only as they are taken."""

import gzip
import io
import struct
import sys
from collections.abc import Generator, Iterator
from operator import attrgetter
from typing import Any, NamedTuple

import lz4.frame
from aiokafka import codec
from aiokafka.record.default_records import DefaultRecordBatch
from aiokafka.record.legacy_records import LegacyRecordBatch
from aiokafka.record.util import decode_varint

from worker.kafka.client.errors import BrokerError, translated
from worker.records.record import LARGEST_RECORD, Record, TopicPartition, Unread
from worker.runtime.result import Origin

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_UNPACKED_WHOLE = 4 * 1024 * 1024
_PIECE = 256 * 1024
_FRAME = struct.Struct(">8xi4xb")  # the length of all after the first 12 bytes; the format
_HEADER = struct.Struct(">q4xi5xhiqq14xi")
_FIELDS = attrgetter("offset", "timestamp", "key", "value", "headers")
_CODEC_BITS, _LOG_APPEND_TIME_BIT = 7, 8
_ABORT_MARKER = b"\0\0"  # the type in a control record's key
_SNAPPY, _ZSTD = 2, 4
_STREAMED: dict[int, Any] = {1: gzip.open, 3: lz4.frame.open, _ZSTD: zstd.open}
_STREAM_BYTES = 8 * 1024 * 1024  # two of lz4's largest blocks
_SNAPPY_EXPANDS = 22  # at most. No library streams it
_LEGACY_EXPANDS = 1000


class BatchHeader(NamedTuple):
    base_offset: int
    leader_epoch: int
    attributes: int
    last_offset_delta: int
    first_timestamp: int
    max_timestamp: int
    records: int


class Chunk:
    """`aborted` has the producer id and first offset of each aborted transaction in `data`."""

    def __init__(
        self, tp: TopicPartition, data: bytes, aborted: list[tuple[int, int]] | None, offset: int
    ) -> None:
        self.position = offset  # past the records taken, and any aborted ones and markers
        self.epoch = -1  # of the leader that wrote the batch before that position
        self.size = len(data)
        self.unpacked = 0  # about how many more bytes it holds, for the batch that it is in
        self.is_used_up = False
        self._tp = tp
        self._data = memoryview(data)
        self._may_unpack = True
        self._records = self._committed(sorted(aborted or (), key=lambda one: -one[1]))

    def next(self, may_unpack: bool = True) -> Record | None:
        """None when it is used up, or has come to a compressed batch that it may not unpack.

        Raises BrokerError for a batch that cannot be decoded.
        """
        self._may_unpack = may_unpack
        try:
            return next(self._records, None)
        except BrokerError:
            raise
        except Exception as error:  # each codec has its own
            raise translated(error, f"decode a batch of {self._tp}") from error

    def close(self) -> None:
        """Frees its memory now, and not when the collector finds the cycle."""
        self._records.close()

    def headers(self) -> Iterator[BatchHeader]:
        """Formats from before Kafka 0.11 have none."""
        return (_header(piece) for piece, format in self._batches() if format >= 2)

    def _batches(self) -> Iterator[tuple[memoryview, int]]:
        """The last one may have been cut off by the size of the fetch."""
        data = self._data
        while len(data) >= _FRAME.size:
            length, format = _FRAME.unpack_from(data)
            if (size := 12 + max(length, 0)) > len(data):
                return
            yield data[:size], format
            data = data[size:]

    def _committed(self, aborted: list[tuple[int, int]]) -> Generator[Record | None, None, None]:
        aborting: set[int] = set()
        for piece, format in self._batches():
            header = _header(piece) if format >= 2 else None
            while _codec_of(piece) and not self._may_unpack:
                yield None
            while aborted and header and aborted[-1][1] <= header.base_offset:
                aborting.add(aborted.pop()[0])
            yield from self._of_batch(piece, format, header, aborting)
            self.unpacked = 0
        self.is_used_up = True

    def _of_batch(
        self, piece: memoryview, format: int, header: BatchHeader | None, aborting: set[int]
    ) -> Iterator[Record]:
        batch = DefaultRecordBatch(piece) if header else LegacyRecordBatch(piece, format)
        if not batch.validate_crc():
            raise BrokerError(f"cannot decode a batch of {self._tp}: its checksum is wrong")
        (topic, partition), self.epoch = self._tp, header.leader_epoch if header else -1
        if batch.is_control_batch:
            if any(marker.key[2:4] == _ABORT_MARKER for marker in batch):
                aborting.discard(batch.producer_id)
        elif not (batch.is_transactional and batch.producer_id in aborting):
            for offset, timestamp, key, value, headers in self._decode(batch, piece, header):
                if offset >= self.position:  # a batch comes whole, whatever was asked for
                    self.position, origin = offset + 1, Origin(topic, partition, offset)
                    yield Record(origin, max(timestamp or 0, 0) / 1000, key, value, headers)
        self.position = max(self.position, batch.next_offset)  # compaction may have cut its end

    def _decode(
        self, batch: Any, piece: memoryview, header: BatchHeader | None
    ) -> Iterator[tuple[Any, ...]]:
        """By aiokafka where it can, which is faster. It unpacks a batch whole however large that
        is, and stops at a header key that is not UTF-8: then all records come from a stream."""
        if not header:
            self.unpacked = _LEGACY_EXPANDS * len(piece) * bool(_codec_of(piece))
            yield from map(_FIELDS, batch)
            return
        body, codec_id = piece[_HEADER.size :], _codec_of(piece)
        if opener := _STREAMED.get(codec_id):
            self.unpacked = opener(io.BytesIO(body)).seek(_UNPACKED_WHOLE)
        elif codec_id == _SNAPPY:
            self.unpacked = _SNAPPY_EXPANDS * len(body)
        if not opener or self.unpacked < _UNPACKED_WHOLE:
            try:
                yield from map(_FIELDS, batch)
                return
            except UnicodeDecodeError:
                pass
        if opener:
            stream = opener(io.BytesIO(body))
            self.unpacked = _STREAM_BYTES + (_zstd_window(body) if codec_id == _ZSTD else 0)
        else:
            stream = io.BytesIO(codec.snappy_decode(body) if codec_id else body)
        beside_record = self.unpacked
        for _ in range(header.records):
            began, fields = stream.tell(), _read_record(stream, header)
            self.unpacked = beside_record + min(stream.tell() - began, LARGEST_RECORD)
            yield fields


def _codec_of(piece: memoryview) -> int:
    """0 for none. It is in the attributes, which format 2 has moved."""
    return piece[22 if piece[16] >= 2 else 17] & _CODEC_BITS


def _zstd_window(frame: memoryview) -> int:
    """What its reader keeps. The writer chose it (RFC 8878, 3.1.1.1.2), up to 128 MiB."""
    if frame[4] & 0x20:  # all of it
        return int(zstd.get_frame_info(frame).decompressed_size or 0)
    return 1 << 10 + (frame[5] >> 3)


def _header(piece: memoryview) -> BatchHeader:
    return BatchHeader(*_HEADER.unpack_from(piece))


def _read_record(stream: Any, batch: BatchHeader) -> tuple[Any, ...]:
    size = _read_number(stream)
    end = stream.tell() + size
    stream.read(1)  # attributes, of which there are none
    timestamp = batch.first_timestamp + _read_number(stream)
    if batch.attributes & _LOG_APPEND_TIME_BIT:
        timestamp = batch.max_timestamp
    offset = batch.base_offset + _read_number(stream)
    key_size = _read_number(stream)
    key = stream.read(key_size) if 0 <= key_size <= LARGEST_RECORD else None
    value: bytes | Unread | None = Unread(size)
    headers = []
    if size <= LARGEST_RECORD:
        value = _read_field(stream)
        for _ in range(_read_number(stream)):
            name = (_read_field(stream) or b"").decode(errors="replace")
            headers.append((name, _read_field(stream)))
    while stream.read(min(end - stream.tell(), _PIECE)):
        pass
    return offset, timestamp, key, value, headers


def _read_number(stream: Any) -> int:
    digits = bytearray(stream.read(1))
    while digits[-1] & 0x80:
        digits.append(stream.read(1)[0])
    return int(decode_varint(digits, 0)[0])


def _read_field(stream: Any) -> bytes | None:
    size = _read_number(stream)
    return None if size < 0 else bytes(stream.read(size))
