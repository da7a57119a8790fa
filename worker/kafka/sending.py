"""Produces a request, and waits for its document."""

import asyncio
from typing import Any

from worker.formats import strictjson
from worker.kafka.client.cluster import Cluster
from worker.kafka.client.errors import BrokerError
from worker.kafka.scanning import Scanner, scanning
from worker.records.choosing import request_topic
from worker.records.documents import read_document
from worker.records.record import Outgoing, TopicPartition
from worker.records.routes import RouteSettings
from worker.runtime.result import Origin, Result

_LOOK_EVERY = 0.05


class Sender:
    """Raises BrokerError."""

    def __init__(self, cluster: Cluster, route: RouteSettings) -> None:
        topic = request_topic(route)
        assert topic, "the route takes no requests"
        self.topic = topic
        self._cluster = cluster
        self._route = route
        self.sent_to: Origin | None = None

    async def send(
        self, request: dict[str, Any], key: str | None = None, wait: bool = False
    ) -> Result[Any] | None:
        topic = self.topic
        outputs = list({self._route.results, self._route.failures}) if wait else []
        record = Outgoing(key.encode() if key else None, strictjson.encode(request))
        async with scanning(self._cluster, [topic, *outputs]) as scanner:
            for output in outputs:  # only a fetch shows whether a topic may be read
                await scanner.record_at(Origin(output, 0, 2**62))
            positions = await scanner.ends(*outputs)
            producer = self._cluster.producer(idempotent=False)
            try:
                await producer.open([topic])
                origin = self.sent_to = await producer.send_all(topic, [record], record.size)
            finally:
                await producer.close()
            while wait:
                try:
                    if result := await _look_for(origin, scanner, outputs, positions):
                        return result
                except BrokerError as error:
                    if not error.retriable:
                        raise
                await asyncio.sleep(_LOOK_EVERY)
        return None


async def _look_for(
    origin: Origin, scanner: Scanner, topics: list[str], positions: dict[TopicPartition, int]
) -> Result[Any] | None:
    """Among the new records. Not by id: a request that is too large to read gets a default one."""
    mark = b'"origin":%b' % strictjson.encode(origin)
    for tp, end in (await scanner.ends(*topics)).items():
        async for record in scanner.records(tp, positions.get(tp, 0), end):
            is_likely = isinstance(record.value, bytes) and mark in record.value
            if is_likely and (result := read_document(record)) and result.origin == origin:
                return result
        positions[tp] = end
    return None
