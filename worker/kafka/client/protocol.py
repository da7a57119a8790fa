"""The requests that know a log by its topic id and leader epoch, which aiokafka lacks.

Each has `prepare`, by which a connection gets the version that its broker speaks.
"""

import io
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from aiokafka.protocol.api import RequestStruct, Response
from aiokafka.protocol.fetch import FetchRequest
from aiokafka.protocol.metadata import MetadataRequest
from aiokafka.protocol.types import (
    AbstractType,
    Array,
    Boolean,
    CompactArray,
    CompactBytes,
    CompactString,
    Int8,
    Int16,
    Int32,
    Int64,
    Schema,
    String,
)

from worker.records.record import TopicPartition

PRODUCE, FETCH, METADATA, OFFSET_COMMIT, JOIN_GROUP, SYNC_GROUP, EPOCH_END = 0, 1, 3, 8, 11, 14, 23
OF_A_TRANSACTION = (24, 25, 26, 28)  # adding partitions and offsets, and ending it
NO_ID = bytes(16)
READ_COMMITTED = 1
Address = tuple[str, int]
Versions = Mapping[int, tuple[int, int]]


class Log(NamedTuple):
    """Which log a partition's name stands for, and how many leaders it has had.

    A broker from before Kafka 2.8 tells neither, nor do some that only speak its protocol.
    """

    topic_id: bytes = NO_ID
    epoch: int = -1


class Topic(NamedTuple):
    code: int  # of its error
    id: bytes
    leaders: dict[int, tuple[int, int]]  # for each partition the broker, or -1, and the epoch


class View(NamedTuple):
    """The cluster as one broker sees it. It lists no broker that has lost touch with the rest."""

    cluster_id: str | None
    brokers: dict[int, Address]
    topics: dict[str, Topic]


def by_topic(values: Mapping[TopicPartition, tuple[Any, ...]]) -> list[tuple[str, list[Any]]]:
    """As Kafka's requests list partitions."""
    topics: dict[str, list[Any]] = {}
    for tp, fields in values.items():
        topics.setdefault(tp.topic, []).append((tp.partition, *fields))
    return list(topics.items())


class _Uuid(AbstractType[bytes]):  # type: ignore[misc]
    @classmethod
    def encode(cls, value: bytes) -> bytes:
        return value

    @classmethod
    def decode(cls, data: io.BytesIO) -> bytes:
        return data.read(16)


def _plain(**fields: Any) -> Any:
    return Schema(*fields.items())


def _tagged(**fields: Any) -> Any:
    return Schema(*fields.items(), tagged_fields=())


def _rows(**fields: Any) -> Any:
    return CompactArray(_tagged(**fields))


def _request(key: int, version: int, request: Any, response: Any) -> Any:
    known = {"API_KEY": key, "API_VERSION": version}
    answer = type(Response)("Response", (Response,), known | {"SCHEMA": response})
    parts = known | {"SCHEMA": request, "RESPONSE_TYPE": answer}
    return type(RequestStruct)("Request", (RequestStruct,), parts)


def _speaks(versions: Versions, kind: Any) -> bool:
    oldest, newest = versions.get(kind.API_KEY, (0, -1))
    return bool(oldest <= kind.API_VERSION <= newest)


_TEXT, _NODES = CompactString(), CompactArray(Int32)
_METADATA = _request(
    METADATA,
    10,
    _tagged(
        topics=_rows(id=_Uuid, name=_TEXT),
        create=Boolean,
        cluster_operations=Boolean,
        topic_operations=Boolean,
    ),
    _tagged(
        throttle_time_ms=Int32,
        brokers=_rows(id=Int32, host=_TEXT, port=Int32, rack=_TEXT),
        cluster_id=_TEXT,
        controller_id=Int32,
        topics=_rows(
            code=Int16,
            name=_TEXT,
            id=_Uuid,
            is_internal=Boolean,
            partitions=_rows(
                code=Int16,
                partition=Int32,
                leader=Int32,
                epoch=Int32,
                replicas=_NODES,
                in_sync=_NODES,
                offline=_NODES,
            ),
            operations=Int32,
        ),
        operations=Int32,
    ),
)
_FETCH = _request(
    FETCH,
    13,
    _tagged(
        replica=Int32,
        wait_ms=Int32,
        min_bytes=Int32,
        max_bytes=Int32,
        isolation=Int8,
        session=Int32,
        session_epoch=Int32,
        topics=_rows(
            id=_Uuid,
            partitions=_rows(
                partition=Int32,
                epoch=Int32,
                offset=Int64,
                last_fetched_epoch=Int32,
                log_start=Int64,
                max_bytes=Int32,
            ),
        ),
        forgotten=_rows(id=_Uuid, partitions=_NODES),
        rack=_TEXT,
    ),
    _tagged(
        throttle_time_ms=Int32,
        error_code=Int16,
        session=Int32,
        topics=_rows(
            id=_Uuid,
            partitions=_rows(
                partition=Int32,
                code=Int16,
                end=Int64,
                stable_end=Int64,
                log_start=Int64,
                aborted=_rows(producer=Int64, first_offset=Int64),
                preferred_replica=Int32,
                records=CompactBytes,
            ),
        ),
    ),
)
_EPOCH_END = _request(
    EPOCH_END,
    2,
    _plain(
        topics=Array(
            _plain(
                name=String(),
                partitions=Array(_plain(partition=Int32, current_epoch=Int32, epoch=Int32)),
            )
        )
    ),
    _plain(
        throttle_time_ms=Int32,
        topics=Array(
            _plain(
                name=String(),
                partitions=Array(_plain(code=Int16, partition=Int32, epoch=Int32, end=Int64)),
            )
        ),
    ),
)


@dataclass
class Describe:
    """Brokers that make topics on first use make these."""

    API_KEY: ClassVar[int] = METADATA
    topics: list[str]

    def prepare(self, versions: Versions) -> Any:
        if _speaks(versions, _METADATA):
            return _METADATA([(NO_ID, name) for name in self.topics], True, False, False)
        return MetadataRequest(self.topics).prepare(versions)

    @staticmethod
    def read(response: Any) -> View:
        if response.API_VERSION == _METADATA.API_VERSION:
            topics = {
                name: Topic(code, id, {row[1]: row[2:4] for row in rows})
                for code, name, id, _, rows, _ in response.topics
            }
        else:
            topics = {
                name: Topic(code, NO_ID, {row[1]: (row[2], -1) for row in rows})
                for code, name, *_, rows in response.topics
            }
        brokers = {node: (host, port) for node, host, port, *_ in response.brokers}
        return View(getattr(response, "cluster_id", None), brokers, topics)


@dataclass
class Fetch:
    """Of committed records. The broker turns it down unless each log is still the given one."""

    API_KEY: ClassVar[int] = FETCH
    places: Mapping[TopicPartition, tuple[Log, int]]
    each_bytes: int
    all_bytes: int
    wait_ms: int

    def __post_init__(self) -> None:
        self.names = {log.topic_id: tp.topic for tp, (log, _) in self.places.items()}

    def prepare(self, versions: Versions) -> Any:
        limits = self.wait_ms, 1, self.all_bytes, READ_COMMITTED
        if _speaks(versions, _FETCH) and NO_ID not in self.names:
            topics: dict[bytes, list[Any]] = {}
            for tp, (log, offset) in self.places.items():
                row = tp.partition, log.epoch, offset, -1, -1, self.each_bytes
                topics.setdefault(log.topic_id, []).append(row)
            return _FETCH(-1, *limits, 0, -1, [*topics.items()], [], "")
        asked = {tp: (offset, self.each_bytes) for tp, (_, offset) in self.places.items()}
        request = FetchRequest(*limits, by_topic(asked)).prepare(versions)
        if request.API_VERSION >= 9:  # aiokafka leaves the epoch out
            request.topics = by_topic(
                {tp: (log.epoch, at, -1, self.each_bytes) for tp, (log, at) in self.places.items()}
            )
        return request


@dataclass
class EpochEnd:
    """Where the records of `epoch` end in the log, or those of the last before it that has any."""

    API_KEY: ClassVar[int] = EPOCH_END
    tp: TopicPartition
    log: Log
    epoch: int

    def prepare(self, versions: Versions) -> Any:
        if not _speaks(versions, _EPOCH_END):
            raise NotImplementedError
        return _EPOCH_END(by_topic({self.tp: (self.log.epoch, self.epoch)}))
