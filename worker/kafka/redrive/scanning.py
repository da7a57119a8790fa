"""Reads committed records between two offsets, one fetch at a time, and notices what is missing.

aiokafka's consumer only lends its connections: its own reader cannot get past a header key that
is not UTF-8, and does not tell a removed record from a transaction marker.
"""

import asyncio
import math
import struct
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any, TypeVar

from aiokafka import TopicPartition
from aiokafka import errors as codes
from aiokafka.consumer.fetcher import READ_COMMITTED, READ_UNCOMMITTED
from aiokafka.protocol.admin import DescribeConfigsRequest
from aiokafka.protocol.fetch import FetchRequest
from aiokafka.protocol.metadata import MetadataRequest
from aiokafka.protocol.offset import OffsetRequest

from worker.errors import WorkerError
from worker.kafka.connection import BROKER_ERRORS, BrokerError, Connections, raise_for
from worker.kafka.records import Chunk
from worker.kafka.sending import in_words
from worker.runtime.result import Origin

T = TypeVar("T")
_EARLIEST, _LATEST = -2, -1
_SCAN_BYTES, _LOOKUP_BYTES = 1024 * 1024, 64 * 1024
_TOPIC_RESOURCE = 2
_KAFKAS_DEFAULT_ROOM = 1_048_588
_UNTOLD: tuple[type[Exception], ...] = (*BROKER_ERRORS, NotImplementedError, IndexError, TypeError)
# Base offset, length, magic, last offset delta, newest timestamp, number of records.
_BATCH = struct.Struct(">qi4xb6xi8xq14xi")
_BEFORE_LENGTH_COUNTS = 12


class Losses:
    """Follows a partition's batches from offset 0. `until` is a time by which every record that
    has been removed was written: that of the first whole batch after the last hole."""

    def __init__(self) -> None:
        self.until = -math.inf
        self._expected = 0

    def follow(self, data: bytes) -> None:
        at = 0
        while at + _BATCH.size <= len(data):
            base, length, magic, last, newest, count = _BATCH.unpack_from(data, at)
            at += _BEFORE_LENGTH_COUNTS + max(length, 0)
            if at > len(data) or magic < 2:
                return
            self.reach(base)
            if count <= last:
                self.until = math.inf
            elif self.until == math.inf and newest > 0:
                self.until = newest / 1000
            self._expected = base + last + 1

    def reach(self, offset: int) -> None:
        if offset > self._expected:
            self.until = math.inf


class Scanner:
    """Raises WorkerError for what a broker refuses."""

    def __init__(self, connections: Connections, consumer: Any) -> None:
        self._connections = connections
        self._client = consumer._client
        self._patience = connections.settings.request_timeout
        self._partitions = sorted(consumer.assignment())
        consumer.pause(*self._partitions)
        self._near: tuple[Any, Chunk, Any] | None = None  # where the last look-up stopped

    def partitions(self, topic: str) -> list[Any]:
        return [tp for tp in self._partitions if tp.topic == topic]

    async def _ask(self, tp: Any, ask: Callable[[int], Awaitable[T]]) -> T:
        """Asks the partition's leader, and sits out a change of leader."""
        give_up = time.monotonic() + self._patience
        with in_words(self._connections, f"read the topic {tp.topic}"):
            while True:
                try:
                    node = self._client.cluster.leader_for_partition(tp)
                    if node is None or node < 0:
                        raise codes.LeaderNotAvailableError
                    return await ask(node)
                except BROKER_ERRORS as error:
                    if not getattr(error, "retriable", True) or time.monotonic() > give_up:
                        raise
                self._client.force_metadata_update()
                await asyncio.sleep(0.2)

    async def _offset(self, tp: Any, which: int, isolation: int = READ_UNCOMMITTED) -> int:
        async def ask(node: int) -> int:
            request = OffsetRequest(-1, isolation, [(tp.topic, [(tp.partition, which)])])
            ((_, ((_, code, _, offset, *_),)),) = (await self._client.send(node, request)).topics
            raise_for(code, tp.topic)
            return int(offset)

        return await self._ask(tp, ask)

    async def ends(self, topic: str, *, past_open_transactions: bool = False) -> dict[Any, int]:
        isolation = READ_UNCOMMITTED if past_open_transactions else READ_COMMITTED
        return {tp: await self._offset(tp, _LATEST, isolation) for tp in self.partitions(topic)}

    async def _fetch(self, tp: Any, offset: int, size: int) -> tuple[bytes, Any] | None:
        """Batches and their aborted transactions. None if the log does not have that offset."""

        async def ask(node: int) -> tuple[bytes, Any] | None:
            wanted = [(tp.topic, [(tp.partition, offset, size)])]
            response = await self._client.send(
                node, FetchRequest(200, 1, size, READ_COMMITTED, wanted)
            )
            for _, ((_, code, end, *middle, data),) in response.topics:
                if code == codes.OffsetOutOfRangeError.errno:
                    return None
                raise_for(code, tp.topic)
                if data:
                    return data, middle[2] if response.API_VERSION >= 5 else middle[1]
                if offset >= end:
                    return None
                if middle[0] <= offset:
                    raise _HeldUpError(
                        f"a transaction is still open on {tp.topic}, partition {tp.partition}, "
                        "and hides what follows it; try again once it has ended"
                    )
            raise TimeoutError  # throttled

        return await self._ask(tp, ask)

    def _next(self, tp: Any, chunk: Chunk) -> Any:
        try:
            return chunk.next()
        except codes.KafkaError:
            with in_words(self._connections, f"decode a batch of the topic {tp.topic}"):
                raise

    async def records(self, tp: Any, end: int, losses: Losses | None = None) -> AsyncIterator[Any]:
        offset = await self._offset(tp, _EARLIEST)
        while offset < end:
            fetched = await self._fetch(tp, offset, _SCAN_BYTES)
            if fetched is None:
                if (first := await self._offset(tp, _EARLIEST)) <= offset:
                    raise WorkerError(f"The topic {tp.topic} was cut back while it was read.")
                offset = first  # retention overtook this scan
                continue
            if losses:
                losses.follow(fetched[0])
            chunk = Chunk(tp, *fetched, offset)
            while (record := self._next(tp, chunk)) is not None and record.offset < end:
                yield record
            offset = max(chunk.position, offset + 1)
        if losses:
            losses.reach(end)

    async def record_at(self, origin: Origin) -> Any:
        """The record, or None. Origins must come in order, so that neighbours share a fetch."""
        tp = TopicPartition(origin.topic, origin.partition)
        if tp not in self._partitions:
            return None
        if self._near and self._near[0] == tp and (record := self._advance(*self._near, origin)):
            return record if record.offset == origin.offset else None
        self._near = None
        if fetched := await self._fetch(tp, origin.offset, _LOOKUP_BYTES):
            record = self._advance(tp, Chunk(tp, *fetched, origin.offset), None, origin)
            return record if record and record.offset == origin.offset else None
        return None

    def _advance(self, tp: Any, chunk: Chunk, record: Any, origin: Origin) -> Any:
        while record is None or record.offset < origin.offset:
            if (record := self._next(tp, chunk)) is None:
                return None
        self._near = tp, chunk, record
        return record

    async def is_embedded(self) -> bool:
        """librdkafka's cluster writes transaction markers with no checksum, which stop a reader."""
        response = await self._client.send(self._client.get_random_node(), MetadataRequest([]))
        return str(getattr(response, "cluster_id", "")).startswith("mockCluster")

    async def room(self, topic: str) -> int:
        """Its max.message.bytes, or Kafka's default where the broker will not tell."""
        request = DescribeConfigsRequest([(_TOPIC_RESOURCE, topic, ["max.message.bytes"])])
        try:
            response = await self._client.send(self._client.get_random_node(), request)
            return int(response.resources[0][4][0][1])
        except _UNTOLD:
            return _KAFKAS_DEFAULT_ROOM


class _HeldUpError(BrokerError):
    retriable = True
