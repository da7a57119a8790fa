"""For commands: reads committed records between two offsets, one fetch at a time."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from contextlib import asynccontextmanager
from typing import TypeVar

from worker.kafka.client.chunks import BatchHeader, Chunk
from worker.kafka.client.cluster import Cluster
from worker.kafka.client.errors import BrokerError
from worker.kafka.client.protocol import Log
from worker.kafka.client.reader import EARLIEST, LATEST, LogReader
from worker.records.record import Record, TopicPartition
from worker.runtime.result import Origin

T = TypeVar("T")
SCAN_BYTES, LOOKUP_BYTES = 1024 * 1024, 64 * 1024


@asynccontextmanager
async def scanning(cluster: Cluster, topics: Sequence[str]) -> AsyncIterator["Scanner"]:
    """Raises BrokerError unless all the topics can be used."""
    reader = await cluster.reader()
    try:
        scanner = Scanner(reader, cluster.settings.request_timeout)
        await scanner.find(topics)
        yield scanner
    finally:
        await reader.close()


class Scanner:
    """Retries for `seconds`, as during a change of leader, and then raises BrokerError."""

    def __init__(self, reader: LogReader, seconds: float) -> None:
        self.reader = reader
        self._seconds = seconds
        self._ids: dict[str, bytes] = {}  # of the topics, as they were found
        self._last_asked = 0
        self._last_found: tuple[Chunk, Record] | None = None

    async def retrying(self, ask: Callable[[], Awaitable[T]]) -> T:
        give_up_at = time.monotonic() + self._seconds
        while True:
            try:
                return await ask()
            except BrokerError as error:
                if not error.retriable or time.monotonic() > give_up_at:
                    raise
            self.reader.forget_leaders()
            await asyncio.sleep(0.2)

    async def find(self, topics: Sequence[str]) -> None:
        if faults := await self.retrying(lambda: self.reader.follow(topics)):
            raise BrokerError(f"Kafka: {'; '.join(faults.values())}")
        self._ids = {t: self.reader.log(TopicPartition(t, 0)).topic_id for t in topics}

    async def ends(self, *topics: str, committed: bool = True) -> dict[TopicPartition, int]:
        """With `committed`, a partition ends where its oldest open transaction starts."""
        partitions = [tp for topic in topics for tp in self.reader.partitions(topic)]
        ends = await self.retrying(
            lambda: self.reader.offsets(partitions, LATEST, committed=committed)
        )
        return dict(sorted(ends.items()))

    async def starts(
        self, partitions: list[TopicPartition], since: float
    ) -> dict[TopicPartition, int]:
        """Where the records from that time on begin, in the partitions that have any."""
        at = int(since * 1000) if since > 0 else EARLIEST
        starts = await self.retrying(lambda: self.reader.offsets(partitions, at))
        return {tp: offset for tp, offset in starts.items() if offset >= 0}

    async def _fetch(self, tp: TopicPartition, offset: int, size: int) -> Chunk | None:
        """None if the log does not have that offset."""

        async def ask() -> Chunk | None:
            cause = f"cannot read {tp.topic}: the broker did not answer in time"  # or it throttles
            if self.reader.log(tp).topic_id != (topic_id := self._ids[tp.topic]):
                raise BrokerError(f"the topic {tp.topic} was deleted while it was read")
            place = {tp: (Log(topic_id), offset)}
            for fetched in (await self.reader.fetch(place, size, size, 200)).values():
                if isinstance(fetched, BrokerError):
                    raise fetched
                if fetched.chunk or fetched.out_of_range or offset >= fetched.end:
                    return fetched.chunk
                if fetched.stable_end <= offset:
                    cause = (
                        f"a transaction is still open on {tp.topic}, partition {tp.partition}, "
                        "and hides what follows it; try again once it has ended"
                    )
            raise BrokerError(cause, retriable=True)

        return await self.retrying(ask)

    async def records(
        self,
        tp: TopicPartition,
        start: int,
        end: int,
        on_batches: Callable[[Iterable[BatchHeader]], None] = lambda batches: None,
        fetch_bytes: int = SCAN_BYTES,
    ) -> AsyncIterator[Record]:
        """The records from `start` up to `end` that the log still has."""
        offset = max(start, 0)
        while offset < end:
            if chunk := await self._fetch(tp, offset, fetch_bytes):
                on_batches(chunk.headers())
                while (record := chunk.next()) and record.origin.offset < end:
                    yield record
                offset = max(chunk.position, offset + 1)
                continue
            first = (await self.retrying(lambda: self.reader.offsets([tp], EARLIEST)))[tp]
            if first <= offset:
                raise BrokerError(f"the topic {tp.topic} was cut back while it was read")
            offset = first

    async def last(self, topic: str, count: int) -> list[Record]:
        """Among each partition's last `count` offsets, by their time."""
        records = [
            record
            for tp, end in (await self.ends(topic)).items()
            async for record in self.records(tp, end - count, end)
        ]
        return sorted(records, key=lambda record: record.timestamp)

    async def record_at(self, origin: Origin) -> Record | None:
        """Quickest for origins in order, since neighbours then share a fetch."""
        tp = TopicPartition(origin.topic, origin.partition)
        if tp not in self.reader.partitions(tp.topic):
            return None
        chunk, record = self._last_found or (None, None)
        is_near = record and (record.origin.topic, record.origin.partition) == tp
        is_near, self._last_asked = is_near and origin.offset >= self._last_asked, origin.offset
        if not (is_near and chunk and (record := _skip_to(origin, chunk, record))):
            chunk = await self._fetch(tp, origin.offset, LOOKUP_BYTES)
            record = _skip_to(origin, chunk, chunk.next()) if chunk else None
        self._last_found = (chunk, record) if chunk and record else None
        return record if record and record.origin == origin else None


def _skip_to(origin: Origin, chunk: Chunk, record: Record | None) -> Record | None:
    while record and record.origin.offset < origin.offset:
        record = chunk.next()
    return record
