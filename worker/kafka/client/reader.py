"""Reads logs at offsets that the caller keeps. It is in no group, and fetches nothing ahead."""

import asyncio
import contextlib
from collections.abc import Awaitable, Collection, Iterable, Mapping
from typing import Any, NamedTuple

from aiokafka import errors as codes
from aiokafka.protocol.admin import DescribeConfigsRequest
from aiokafka.protocol.offset import OffsetRequest

from worker.kafka.client.chunks import Chunk
from worker.kafka.client.client import LOOKUPS, Client
from worker.kafka.client.errors import (
    AIOKAFKA_ERRORS,
    BrokerError,
    raise_for,
    translated,
    trying_to,
)
from worker.kafka.client.protocol import (
    FETCH,
    READ_COMMITTED,
    Describe,
    EpochEnd,
    Fetch,
    Log,
    View,
    by_topic,
)
from worker.records.record import TopicPartition

EARLIEST, LATEST = -2, -1
_TOPIC_RESOURCE = 2
_KAFKAS_MAX_MESSAGE_BYTES = 1_048_588


class Fetched(NamedTuple):
    chunk: Chunk | None
    end: int
    stable_end: int  # where the oldest open transaction starts, if there is one
    out_of_range: bool  # the log does not have the offset that was asked for


def _reading(partitions: Iterable[TopicPartition]) -> str:
    return f"read {' and '.join(dict.fromkeys(tp.topic for tp in partitions))}"


class LogReader:
    """Its methods make one try, and raise BrokerError."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._brokers = client.brokers

    async def close(self) -> None:
        await self._client.close()

    async def follow(self, topics: Collection[str]) -> dict[str, str]:
        """Keeps track of these topics from now on, and says why each unusable one is so."""
        self._client.set_topics(topics)
        known = self._brokers.view.topics
        if self._brokers.answer and all(name in known and not known[name].code for name in topics):
            return {}
        for pause in (0.1, 0.3, 0.6, 1, 0):  # for brokers that make topics on first use
            if not await self._brokers.refresh():
                raise translated(codes.NodeNotReadyError(), "find the topics")
            faults = {
                name: translated(codes.for_code(topic.code)(name), f"use the topic {name}")
                for name, topic in self._brokers.view.topics.items()
                if topic.code and name in topics
            }
            if not any(fault.retriable for fault in faults.values()):
                break
            await asyncio.sleep(pause)
        return {name: fault.cause for name, fault in faults.items()}

    def partitions(self, topic: str) -> list[TopicPartition]:
        known = self._brokers.view.topics.get(topic)
        return [TopicPartition(topic, number) for number in sorted(known.leaders if known else ())]

    def is_missing(self, topic: str) -> bool:
        known = self._brokers.view.topics.get(topic)
        return known is not None and known.code == codes.UnknownTopicOrPartitionError.errno

    def _leadership(self, tp: TopicPartition, view: View) -> tuple[int | None, Log]:
        topic = view.topics.get(tp.topic)
        if not topic or tp.partition not in topic.leaders:
            return None, Log()
        node, epoch = topic.leaders[tp.partition]
        return node if node >= 0 else None, Log(topic.id, epoch)

    def leader(self, tp: TopicPartition) -> int | None:
        if (node := self._leadership(tp, self._brokers.view)[0]) is None:
            self.forget_leaders()
        return node

    def log(self, tp: TopicPartition) -> Log:
        """As some broker said lately."""
        return self._leadership(tp, self._brokers.view)[1]

    async def confirmed_log(self, tp: TopicPartition) -> Log:
        """As its leader says now."""
        async with trying_to(_reading([tp])):
            await self._brokers.refresh()
            asked = self.leader(tp)
            view = Describe.read(await self._ask_leader([tp], Describe([tp.topic])))
            node, log = self._leadership(tp, view)
            if node != asked:
                raise codes.NotLeaderForPartitionError
        return log

    def forget_leaders(self) -> Awaitable[bool]:
        """The cluster is looked up afresh, whether or not this is awaited."""
        return self._brokers.refresh()

    async def unthrottled(self, node: int) -> None:
        """Returns when that broker's quota allows another fetch."""
        await self._brokers.throttles.wait_out(FETCH, self._brokers.view.brokers.get(node))

    async def _ask_leader(self, partitions: Iterable[TopicPartition], request: Any) -> Any:
        if (node := self.leader(next(iter(partitions)))) is None:
            raise codes.LeaderNotAvailableError
        return await self._client.send(node, request, group=LOOKUPS * (request.API_KEY != FETCH))

    async def epoch_end(self, tp: TopicPartition, log: Log, epoch: int) -> tuple[int, int]:
        """The last epoch up to this one that the log has, and the offset at which it ends."""
        if 0 <= epoch < log.epoch:
            async with trying_to(_reading([tp])):
                with contextlib.suppress(NotImplementedError):
                    response = await self._ask_leader([tp], EpochEnd(tp, log, epoch))
                    ((_, ((code, _, found, end),)),) = response.topics
                    raise_for(code, tp.topic)
                    if end >= 0:
                        return found, end
        return epoch, (await self.offsets([tp], LATEST))[tp]

    async def offsets(
        self, partitions: Iterable[TopicPartition], at: int, *, committed: bool = False
    ) -> dict[TopicPartition, int]:
        """`at` is EARLIEST, LATEST or milliseconds since the epoch; -1 where nothing is as new."""
        by_leader: dict[int | None, dict[TopicPartition, tuple[int]]] = {}
        for tp in partitions:
            by_leader.setdefault(self.leader(tp), {})[tp] = (at,)
        offsets = {}
        for asked in by_leader.values():
            async with trying_to(_reading(asked)):
                request = OffsetRequest(-1, READ_COMMITTED * committed, by_topic(asked))
                for topic, rows in (await self._ask_leader(asked, request)).topics:
                    for number, code, _, offset, *_ in rows:
                        raise_for(code, topic)
                        offsets[TopicPartition(topic, number)] = offset
        return offsets

    async def fetch(
        self,
        places: Mapping[TopicPartition, tuple[Log, int]],
        each_bytes: int,
        all_bytes: int,
        wait_ms: int,
    ) -> dict[TopicPartition, Fetched | BrokerError]:
        """Committed records only. The partitions must all have the same leader."""
        request = Fetch(places, each_bytes, all_bytes, wait_ms)
        async with trying_to(_reading(places)):
            response = await self._ask_leader(places, request)
            raise_for(getattr(response, "error_code", 0))
        fetched: dict[TopicPartition, Fetched | BrokerError] = {}
        for named, rows in response.topics:
            for number, code, end, stable_end, *more, data in rows:
                tp = TopicPartition(request.names.get(named, named), number)
                if code in (0, codes.OffsetOutOfRangeError.errno):
                    aborted = more[1] if response.API_VERSION >= 5 else more[0]
                    chunk = Chunk(tp, data, aborted, places[tp][1]) if data else None
                    fetched[tp] = Fetched(chunk, end, stable_end, out_of_range=bool(code))
                else:
                    fetched[tp] = translated(codes.for_code(code)(tp.topic), _reading([tp]))
        return fetched

    @property
    def is_embedded(self) -> bool:
        """Whether this is librdkafka's in-memory cluster."""
        return str(self._brokers.view.cluster_id).startswith("mockCluster")

    async def max_message_bytes(self, topic: str) -> int:
        """Kafka's default where the broker will not tell."""
        request = DescribeConfigsRequest([(_TOPIC_RESOURCE, topic, ["max.message.bytes"])])
        try:
            return int((await self._brokers.ask_any(request)).resources[0][4][0][1])
        except (*AIOKAFKA_ERRORS, NotImplementedError, IndexError, TypeError):
            return _KAFKAS_MAX_MESSAGE_BYTES
