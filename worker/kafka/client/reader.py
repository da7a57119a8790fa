"""Reads logs at offsets that the caller keeps. It is in no group, and fetches nothing ahead."""

import asyncio
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from aiokafka import errors as codes
from aiokafka.protocol.admin import DescribeConfigsRequest
from aiokafka.protocol.fetch import FetchRequest
from aiokafka.protocol.metadata import MetadataRequest
from aiokafka.protocol.offset import OffsetRequest

from worker.kafka.client.chunks import Chunk
from worker.kafka.client.errors import (
    AIOKAFKA_ERRORS,
    BrokerError,
    raise_for,
    translated,
    trying_to,
)
from worker.records.record import TopicPartition

EARLIEST, LATEST = -2, -1
_READ_COMMITTED = 1
_TOPIC_RESOURCE = 2
_KAFKAS_MAX_MESSAGE_BYTES = 1_048_588


class Fetched(NamedTuple):
    chunk: Chunk | None
    end: int
    stable_end: int  # where the oldest open transaction starts, if there is one
    out_of_range: bool  # the log does not have the offset that was asked for


def by_topic(values: Mapping[TopicPartition, tuple[Any, ...]]) -> list[tuple[str, list[Any]]]:
    """As Kafka's requests list partitions."""
    topics: dict[str, list[Any]] = {}
    for tp, fields in values.items():
        topics.setdefault(tp.topic, []).append((tp.partition, *fields))
    return list(topics.items())


def _reading(partitions: Iterable[TopicPartition]) -> str:
    return f"read {' and '.join(dict.fromkeys(tp.topic for tp in partitions))}"


class LogReader:
    """Its methods make one try, and raise BrokerError."""

    def __init__(self, client: Any) -> None:
        self._client = client

    async def close(self) -> None:
        await self._client.close()

    async def follow(self, topics: Iterable[str]) -> bool:
        """Looks these topics up afresh, and keeps track of them. False if no known broker told."""
        async with trying_to("find the topics"):
            self._client.set_topics(list(topics))
            if await self._client.force_metadata_update():
                return True
            await self._client.bootstrap()  # aiokafka never does so again, though brokers may move
            return False

    def partitions(self, topic: str) -> list[TopicPartition]:
        numbers = self._client.cluster.partitions_for_topic(topic) or ()
        return [TopicPartition(topic, number) for number in sorted(numbers)]

    def leader(self, tp: TopicPartition) -> int | None:
        node: int | None = self._client.cluster.leader_for_partition(tp)
        if node is None or node < 0:
            self.forget_leaders()
            return None
        return node

    def forget_leaders(self) -> None:
        self._client.force_metadata_update()

    async def _ask_leader(self, partitions: Iterable[TopicPartition], request: Any) -> Any:
        if (node := self.leader(next(iter(partitions)))) is None:
            raise codes.LeaderNotAvailableError
        return await self._client.send(node, request)

    async def _ask_any(self, request: Any) -> Any:
        return await self._client.send(self._client.get_random_node(), request)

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
                request = OffsetRequest(-1, _READ_COMMITTED * committed, by_topic(asked))
                for topic, rows in (await self._ask_leader(asked, request)).topics:
                    for number, code, _, offset, *_ in rows:
                        raise_for(code, topic)
                        offsets[TopicPartition(topic, number)] = offset
        return offsets

    async def fetch(
        self, offsets: Mapping[TopicPartition, int], each_bytes: int, all_bytes: int, wait_ms: int
    ) -> dict[TopicPartition, Fetched | BrokerError]:
        """Committed records only. The partitions must all have the same leader."""
        asked = {tp: (offset, each_bytes) for tp, offset in offsets.items()}
        request = FetchRequest(wait_ms, 1, all_bytes, _READ_COMMITTED, by_topic(asked))
        async with trying_to(_reading(asked)):
            response = await self._ask_leader(asked, request)
        fetched: dict[TopicPartition, Fetched | BrokerError] = {}
        for topic, rows in response.topics:
            for number, code, end, stable_end, *more, data in rows:
                tp = TopicPartition(topic, number)
                if code in (0, codes.OffsetOutOfRangeError.errno):
                    aborted = more[1] if response.API_VERSION >= 5 else more[0]
                    chunk = Chunk(tp, data, aborted, offsets[tp]) if data else None
                    fetched[tp] = Fetched(chunk, end, stable_end, out_of_range=bool(code))
                else:
                    fetched[tp] = translated(codes.for_code(code)(topic), _reading([tp]))
        return fetched

    async def topic_faults(self, topics: Iterable[str]) -> dict[str, str]:
        """Why each unusable topic is so. Brokers that make topics on first use make these now."""
        request = MetadataRequest(list(topics))
        for pause in (0.1, 0.3, 0.6, 1, 0):
            async with trying_to("find the topics"):
                response = await self._ask_any(request)
            faults = {
                topic: translated(codes.for_code(code)(topic), f"use the topic {topic}")
                for code, topic, *_ in response.topics
                if code
            }
            if not any(fault.retriable for fault in faults.values()):
                break
            await asyncio.sleep(pause)
        return {topic: fault.cause for topic, fault in faults.items()}

    async def is_embedded(self) -> bool:
        """Whether this is librdkafka's in-memory cluster."""
        async with trying_to("ask for the cluster's id"):
            response = await self._ask_any(MetadataRequest([]))
        return str(getattr(response, "cluster_id", "")).startswith("mockCluster")

    async def max_message_bytes(self, topic: str) -> int:
        """Kafka's default where the broker will not tell."""
        request = DescribeConfigsRequest([(_TOPIC_RESOURCE, topic, ["max.message.bytes"])])
        try:
            return int((await self._ask_any(request)).resources[0][4][0][1])
        except (*AIOKAFKA_ERRORS, NotImplementedError, IndexError, TypeError):
            return _KAFKAS_MAX_MESSAGE_BYTES
