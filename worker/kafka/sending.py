"""Produces a request, and waits for its document."""

import uuid
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any, Self

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka import errors as codes

from worker.errors import WorkerError
from worker.formats import strictjson
from worker.kafka.connection import BROKER_ERRORS, Connections, explain, topic_faults
from worker.kafka.settings import RouteSettings
from worker.runtime.result import Origin, Result, read_result


@contextmanager
def in_words(connections: Connections, subject: str) -> Iterator[None]:
    """For commands: a broker's error ends them with its cause."""
    try:
        yield
    except BROKER_ERRORS as error:
        unreachable = isinstance(error, codes.KafkaConnectionError)
        cause = connections.unreachable() if unreachable else explain(error, subject)
        raise WorkerError(f"{cause[0].upper()}{cause[1:]}.") from None


async def _require(client: Any, topics: list[str]) -> None:
    if faults := await topic_faults(client, topics):
        raise WorkerError(f"Kafka: {'; '.join(faults.values())}.")


@asynccontextmanager
async def reading(connections: Connections, topics: list[str]) -> AsyncIterator[Any]:
    """A consumer of all the topics' partitions. It is in no group, so it moves no offsets."""
    consumer = AIOKafkaConsumer(
        **connections.options(), isolation_level="read_committed", auto_offset_reset="earliest"
    )
    try:
        await consumer.start()
        client = consumer._client
        await _require(client, topics)
        existing = {topic: await client._wait_on_metadata(topic) for topic in topics}
        consumer.assign([TopicPartition(t, p) for t, found in existing.items() for p in found])
        yield consumer
    finally:
        await consumer.stop()


class Sender:
    """Raises WorkerError for what a broker refuses."""

    def __init__(self, connections: Connections, route: RouteSettings) -> None:
        self._connections = connections
        self._route = route
        self._subject = f"write to the topic {route.requests}"
        self.sent_to: Origin | None = None

    async def __aenter__(self) -> Self:
        # Not idempotent: that kind retries without end when the broker is away.
        self._producer = AIOKafkaProducer(
            **self._connections.options(), acks="all", max_request_size=2**26
        )
        try:
            with in_words(self._connections, self._subject):
                await self._producer.start()
                await _require(self._producer.client, [self._route.requests])
        except BaseException:
            await self._producer.stop()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._producer.stop()

    async def send(
        self, request: dict[str, Any], key: str | None = None, wait: bool = False
    ) -> Result[Any] | None:
        request = {"id": uuid.uuid4().hex, **request}
        if not wait:
            await self._produce(request, key)
            return None
        outputs = list({self._route.results, self._route.failures})
        with in_words(self._connections, f"read {' and '.join(outputs)}"):
            async with reading(self._connections, outputs) as consumer:
                for tp, end in (await consumer.end_offsets([*consumer.assignment()])).items():
                    consumer.seek(tp, end)
                origin = await self._produce(request, key)
                # Not by id: a request that is too large to be read gets a default one.
                mark = b'"origin":%b' % strictjson.encode(origin)
                while True:
                    document = (await consumer.getone()).value or b""
                    if mark in document and (result := read_result(document)).origin == origin:
                        return result

    async def _produce(self, request: dict[str, Any], key: str | None) -> Origin:
        with in_words(self._connections, self._subject):
            sent = await self._producer.send_and_wait(
                self._route.requests, strictjson.encode(request), key.encode() if key else None
            )
        self.sent_to = Origin(sent.topic, sent.partition, sent.offset)
        return self.sent_to
