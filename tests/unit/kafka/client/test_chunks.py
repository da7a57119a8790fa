"""The bytes are put together here, as Kafka's protocol guide describes them."""

import struct
import zlib

import pytest
from aiokafka import codec
from aiokafka.record.util import calc_crc32c

from worker.kafka.client import chunks
from worker.kafka.client.chunks import BatchHeader, Chunk
from worker.kafka.client.errors import BrokerError
from worker.kafka.consuming.buffer import Buffer
from worker.records.record import Record, TopicPartition, Unread
from worker.runtime.result import Origin

CODECS = [bytes, codec.gzip_encode, codec.snappy_encode, codec.lz4_encode, codec.zstd_encode]
GZIP, LZ4, ZSTD, LOG_APPEND_TIME, TRANSACTIONAL, CONTROL = 1, 3, 4, 8, 16, 32
ABORT, COMMIT = 0, 1
each_codec = pytest.mark.parametrize("codec_id", range(len(CODECS)))


def number(value):
    value, digits = (value << 1) ^ (value >> 63), b""
    while value > 0x7F:
        value, digits = value >> 7, digits + bytes([value & 0x7F | 0x80])
    return digits + bytes([value])


def field(content):
    return number(-1) if content is None else number(len(content)) + content


def record(delta, value=b"v", key=None, headers=()):
    """It is `delta` offsets and `delta` seconds after the start of its batch."""
    pairs = number(len(headers)) + b"".join(field(name) + field(one) for name, one in headers)
    return field(b"\0" + number(1000 * delta) + number(delta) + field(key) + field(value) + pairs)


def batch(offset, *records, attributes=0, producer=-1, span=None):
    last = (span or len(records)) - 1
    body = struct.pack(">hiqqqhii", attributes, last, 5000, 9000, producer, 0, 0, len(records))
    body += CODECS[(attributes & 7) % len(CODECS)](b"".join(records))
    return struct.pack(">qiibI", offset, 9 + len(body), 0, 2, calc_crc32c(body)) + body


def marker(offset, producer, kind):
    control = record(0, bytes(6), struct.pack(">hh", 0, kind))
    return batch(offset, control, attributes=TRANSACTIONAL | CONTROL, producer=producer)


def legacy(format, offset, value, codec_id=0):
    body = bytes([format, codec_id]) + struct.pack(">q", 5000) * format
    body += struct.pack(">ii", -1, len(value)) + value
    return struct.pack(">qiI", offset, 4 + len(body), zlib.crc32(body)) + body


def chunk_of(*batches, aborted=None, at=0):
    return Chunk(TopicPartition("in", 3), b"".join(batches), aborted, at)


def read(chunk):
    """The offsets of its records, and where the next fetch begins."""
    return [one.origin.offset for one in iter(chunk.next, None)], chunk.position


@pytest.fixture(params=["whole", "streamed"])
def unpacking(request, monkeypatch):
    if request.param == "streamed":
        monkeypatch.setattr(chunks, "_UNPACKED_WHOLE", 1)


@each_codec
@pytest.mark.parametrize(("clock", "times"), [(0, [5, 6]), (LOG_APPEND_TIME, [9, 9])])
def test_every_part_of_a_record_is_read(unpacking, codec_id, clock, times):
    full = record(0, b"v" * 200, b"k", [(b"h", b"1"), ("é".encode(), None)])
    chunk = chunk_of(batch(7, full, record(1, None), attributes=codec_id | clock))
    assert list(iter(chunk.next, None)) == [
        Record(Origin("in", 3, 7), times[0], b"k", b"v" * 200, [("h", b"1"), ("é", None)]),
        Record(Origin("in", 3, 8), times[1], None, None, []),
    ]


@each_codec
def test_a_header_key_that_is_not_utf8_costs_no_record_and_repeats_none(codec_id):
    odd = batch(1, record(0), record(1, headers=[(b"\xff", b"1")]), record(2), attributes=codec_id)
    records = list(iter(chunk_of(batch(0, record(0)), odd, batch(4, record(0))).next, None))
    assert [one.origin.offset for one in records] == [0, 1, 2, 3, 4]
    assert records[2].headers == [("\ufffd", b"1")]


@pytest.mark.parametrize("codec_id", [GZIP, LZ4, ZSTD])
def test_a_record_that_unpacks_to_too_much_is_not_read_but_its_neighbour_is(codec_id, monkeypatch):
    monkeypatch.setattr(chunks, "LARGEST_RECORD", 2**20)
    chunk = chunk_of(batch(0, record(0, bytes(5 * 2**20), b"k"), record(1), attributes=codec_id))
    huge, small = iter(chunk.next, None)
    assert (huge.key, type(huge.value), small.value) == (b"k", Unread, b"v")
    assert len(huge.value) > 5 * 2**20


def test_records_before_the_offset_are_passed_and_so_is_an_end_that_compaction_took():
    compacted = batch(10, record(0), record(2), record(3), span=8)
    assert read(chunk_of(compacted, at=11)) == ([12, 13], 18)
    assert read(chunk_of(compacted, batch(18, span=2), at=14)) == ([], 20)


def test_aborted_records_and_markers_are_passed():
    def written(offset, producer):
        return batch(offset, record(0), attributes=TRANSACTIONAL, producer=producer)

    log = [
        *(written(0, 1), marker(1, 1, COMMIT)),
        *(written(2, 1), written(3, 2), batch(4, record(0)), written(5, 1)),
        *(marker(6, 1, ABORT), marker(7, 2, COMMIT)),
        *(written(8, 1), written(9, 2), marker(10, 1, COMMIT), marker(11, 2, ABORT)),
    ]
    assert read(chunk_of(*log, aborted=[(2, 9), (1, 2)])) == ([0, 3, 4, 8], 12)
    assert read(chunk_of(*log[5:], aborted=[(1, 2), (2, 9)], at=5)) == ([8], 12)


def test_a_last_batch_that_is_cut_off_anywhere_is_left_for_the_next_fetch():
    first, last = batch(0, record(0)), batch(1, record(0))
    for kept in range(len(last)):
        chunk = chunk_of(first, last[:kept])
        assert list(chunk.headers()) == [BatchHeader(0, 0, 0, 0, 5000, 9000, 1)]
        assert read(chunk) == ([0], 1)


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        (batch(1, record(0))[:-2] + b"w\0", "its checksum is wrong"),
        (legacy(1, 1, b"v")[:-1] + b"w", "its checksum is wrong"),
        (batch(1, record(0), attributes=5), "UnsupportedCodecError"),
        (batch(1, record(0)[:-2]), "CorruptRecordException"),
    ],
    ids=range(4),
)
def test_a_bad_batch_is_an_error_once_the_records_before_it_are_taken(bad, words):
    chunk = chunk_of(batch(0, record(0)), bad)
    assert chunk.next().origin.offset == 0
    with pytest.raises(BrokerError, match=f"decode a batch of in-3: {words}"):
        chunk.next()
    assert chunk.position == 1


@pytest.mark.parametrize("format", [0, 1])
def test_formats_from_before_kafka_0_11_are_read(format):
    first = 0 if format else 5  # in a compressed set, only format 1 counts from its start
    inner = legacy(format, first, b"b") + legacy(format, first + 1, b"c")
    chunk = chunk_of(legacy(format, 4, b"a"), legacy(format, 6, CODECS[GZIP](inner), GZIP))
    found = [(r.origin.offset, r.timestamp, r.value, *r.headers) for r in iter(chunk.next, None)]
    assert found == [(4, 5 * format, b"a"), (5, 5 * format, b"b"), (6, 5 * format, b"c")]
    assert (chunk.position, list(chunk.headers())) == (7, [])


@pytest.mark.parametrize("codec_id", range(1, len(CODECS)))
@pytest.mark.parametrize("size", [2**18, 2**20])
def test_a_route_unpacks_only_so_many_batches_at_once_and_in_the_end_all(codec_id, size):
    packed = batch(0, *(record(n, bytes(size)) for n in range(6)), attributes=codec_id)
    buffer, taken, most = Buffer(), 0, 0
    for partition in range(40):
        buffer.add(partition, chunk_of(packed), None)
    while buffer.chunks:
        for partition, chunk in [*buffer.chunks.items()]:
            taken += bool(buffer.next(chunk))
            if chunk.is_used_up:
                buffer.drop(partition)
        begun = [chunk for chunk in buffer.chunks.values() if chunk.position]
        most = max(most, len(begun))
    assert (taken, buffer.is_full) == (240, False)
    assert 1 < most <= 32 * 2**20 / (6 * size) + 1
