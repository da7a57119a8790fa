"""One user's own lines to the brokers. It stands in for aiokafka's client, which asks brokers one
after another, waits out each that is silent, and makes every new connection wait for the last."""

import asyncio
import time
from collections.abc import Iterable, Mapping
from typing import Any

from aiokafka import errors as codes
from aiokafka.protocol.coordination import FindCoordinatorRequest

from worker.kafka.client.brokers import Brokers
from worker.kafka.client.errors import raise_for
from worker.kafka.client.internals import ClientContract
from worker.kafka.client.lines import Line

# Requests of different groups never wait for one another. aiokafka has the groups 0 and 1.
LOOKUPS = 2


class Client(ClientContract):
    """Its methods raise aiokafka's errors. `seconds` has the time limits, by kind of request."""

    is_transactional = False

    def __init__(self, brokers: Brokers, seconds: Mapping[int, float] | None = None) -> None:
        self.brokers = brokers
        self.cluster = brokers.metadata
        self.topics: set[str] = set()
        self._seconds = seconds or {}
        self._lines: dict[tuple[int | None, int], Line] = {}
        brokers.add_user(self)

    async def bootstrap(self) -> None:
        if not await self.brokers.are_reached():
            raise codes.KafkaConnectionError

    async def close(self) -> None:
        while self._lines:
            self._lines.popitem()[1].drop()
        await self.brokers.remove_user(self)

    def force_metadata_update(self) -> "asyncio.Future[bool]":
        return self.brokers.refresh()

    def set_topics(self, topics: Iterable[str]) -> None:
        self.topics.update(topics)

    async def partitions_of(self, topic: str) -> set[int]:
        self.topics.add(topic)
        give_up_at = time.monotonic() + self.brokers.request_timeout
        while not (partitions := self.cluster.partitions_for_topic(topic)):
            if time.monotonic() > give_up_at:
                raise codes.UnknownTopicOrPartitionError
            await self.brokers.refresh()
            if topic in self.cluster.unauthorized_topics:
                raise codes.TopicAuthorizationFailedError(topic)
        return set(partitions)

    def get_random_node(self) -> int | None:
        return self.brokers.any_node()

    async def coordinator_lookup(self, kind: int, key: str) -> int:
        response = await self.brokers.ask_any(FindCoordinatorRequest(key, kind))
        raise_for(response.error_code)
        return int(response.coordinator_id)

    def _line(self, node: int | None, group: int) -> Line:
        line = self._lines.get((node, group))
        if not line or line.is_dropped or line.address != self.brokers.view.brokers.get(node or 0):
            if line:
                line.drop()
            line = self._lines[node, group] = self.brokers.line_to(node, self.is_transactional)
        return line

    def _failed(self, node: int | None) -> None:
        if node in self.brokers.view.brokers:
            self.brokers.suspect(self.brokers.view.brokers[node])
        self.brokers.refresh()

    async def ready(self, node: int, *, group: int = 0) -> bool:
        try:
            await self._line(node, group).open()
        except codes.KafkaError:
            self._failed(node)
            return False
        return True

    async def send(self, node: int | None, request: Any, *, group: int = 0) -> Any:
        seconds = self._seconds.get(request.API_KEY, self.brokers.request_timeout)
        try:
            return await self._line(node, group).ask(request, seconds)
        except codes.KafkaError as error:
            if node in self.brokers.view.brokers:
                error.broker = "{}:{}".format(*self.brokers.view.brokers[node])
            self._failed(node)
            raise
