"""Writes shadows' comparisons to a route's `shadow` topic, best effort.

It has a producer of its own, so that no trouble with that topic can delay a document or a commit.
"""

import asyncio
import contextlib
import logging
from typing import Any

from aiokafka import AIOKafkaProducer

from worker.formats import strictjson
from worker.kafka.connection import BrokerError, Connections, explain, topic_faults
from worker.runtime.events import Shadowed
from worker.runtime.result import Result

log = logging.getLogger(__name__)
_MOST_BYTES = 16 * 1024 * 1024
_LARGEST = 256 * 1024
_RETRY_SECONDS = 5.0


def _side(result: Result[Any]) -> dict[str, Any]:
    return {key: getattr(result, key) for key in ("intent", "success", "value", "failure", "usage")}


class Comparisons:
    def __init__(self, connections: Connections, topic: str) -> None:
        self._connections = connections
        self._topic = topic
        self._waiting: asyncio.Queue[tuple[bytes | None, bytes]] = asyncio.Queue()
        self._bytes = 0

    def add(self, event: Shadowed) -> None:
        live = event.live
        record = {"format": 1, "id": live.id, "agreed": event.agreed, "origin": live.origin}
        value = strictjson.encode(record | {"live": _side(live), "shadow": _side(event.shadow)})
        size = len(value) + len(event.key or b"")
        if size <= _LARGEST and self._bytes + size <= _MOST_BYTES:
            self._bytes += size
            self._waiting.put_nowait((event.key, value))

    async def run(self) -> None:
        while True:
            batch = await self._next_batch()
            try:
                await self._keep_sending(batch)
            except Exception as error:  # whatever it is, it is no reason to stop the worker
                cause = explain(error, f"write to the topic {self._topic}")
                log.warning("comparisons_dropped", extra={"cause": cause})
            await asyncio.sleep(_RETRY_SECONDS)

    async def _next_batch(self) -> list[tuple[bytes | None, bytes]]:
        batch = [await self._waiting.get()]
        batch += [self._waiting.get_nowait() for _ in range(self._waiting.qsize())]
        self._bytes = 0
        return batch

    async def _keep_sending(self, batch: list[tuple[bytes | None, bytes]]) -> None:
        producer = AIOKafkaProducer(**self._connections.options(), linger_ms=20)
        try:
            await producer.start()
            # The producer itself would ask for a missing topic ten times a second.
            for fault in (await topic_faults(producer.client, [self._topic])).values():
                raise BrokerError(fault)
            while True:
                sent = [await producer.send(self._topic, value, key) for key, value in batch]
                for outcome in await asyncio.gather(*sent, return_exceptions=True):
                    if isinstance(outcome, Exception):
                        raise outcome
                batch = await self._next_batch()
        finally:
            with contextlib.suppress(Exception):
                await asyncio.wait_for(producer.stop(), 0.5)
            await producer.client.close()  # a stop that was cut short leaves it open
