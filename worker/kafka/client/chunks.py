"""The records in one fetched piece of a partition, decoded only as they are taken."""

import gzip
import io
import struct
import sys
from collections.abc import Iterator
from operator import attrgetter
from typing import Any, NamedTuple

from aiokafka import codec
from aiokafka.errors import KafkaError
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
_HEADER = struct.Struct(">q13xhiqq14xi")
_FIELDS = attrgetter("offset", "timestamp", "key", "value", "headers")
_CODEC_BITS, _LOG_APPEND_TIME_BIT = 7, 8
_ABORT_MARKER = b"\0\0"  # the type in a control record's key
# By codec. The first two have no useful bound; lz4 expands at most 255 times, and snappy 22.
_STREAMED: dict[int, Any] = {1: gzip.open, 4: zstd.open}
_UNPACK: dict[int, Any] = {0: bytes, 2: codec.snappy_decode, 3: codec.lz4_decode}


class BatchHeader(NamedTuple):
    base_offset: int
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
        self._tp = tp
        self._data = memoryview(data)
        self._records = self._committed(sorted(aborted or (), key=lambda one: -one[1]))

    def next(self) -> Record | None:
        """Raises BrokerError for a batch that cannot be decoded."""
        try:
            return next(self._records, None)
        except KafkaError as error:
            raise translated(error, f"decode a batch of {self._tp}") from error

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

    def _committed(self, aborted: list[tuple[int, int]]) -> Iterator[Record]:
        (topic, partition), aborting = self._tp, set()
        for piece, format in self._batches():
            batch = DefaultRecordBatch(piece) if format >= 2 else LegacyRecordBatch(piece, format)
            if not batch.validate_crc():
                raise BrokerError(f"cannot decode a batch of {self._tp}: its checksum is wrong")
            while aborted and format >= 2 and aborted[-1][1] <= batch.base_offset:
                aborting.add(aborted.pop()[0])
            if batch.is_control_batch:
                if any(marker.key[2:4] == _ABORT_MARKER for marker in batch):
                    aborting.discard(batch.producer_id)
            elif not (batch.is_transactional and batch.producer_id in aborting):
                for offset, timestamp, key, value, headers in _decode(batch, piece, format):
                    if offset >= self.position:  # a batch comes whole, whatever was asked for
                        self.position, origin = offset + 1, Origin(topic, partition, offset)
                        yield Record(origin, max(timestamp or 0, 0) / 1000, key, value, headers)
            self.position = max(self.position, batch.next_offset)  # compaction may have cut its end


def _header(piece: memoryview) -> BatchHeader:
    return BatchHeader(*_HEADER.unpack_from(piece))


def _decode(batch: Any, piece: memoryview, format: int) -> Iterator[tuple[Any, ...]]:
    """By aiokafka where it can, which is faster. It unpacks a batch whole however large that turns
    out, and stops at a header key that is not UTF-8: then all records come again, from a stream."""
    if format < 2:
        yield from map(_FIELDS, batch)
        return
    header, body = _header(piece), piece[_HEADER.size :]
    opener = _STREAMED.get(codec_id := header.attributes & _CODEC_BITS)
    if not opener or opener(io.BytesIO(body)).seek(_UNPACKED_WHOLE) < _UNPACKED_WHOLE:
        try:
            yield from map(_FIELDS, batch)
            return
        except UnicodeDecodeError:
            pass
    stream = opener(io.BytesIO(body)) if opener else io.BytesIO(_UNPACK[codec_id](body))
    for _ in range(header.records):
        yield _read_record(stream, header)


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
