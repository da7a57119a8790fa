"""Writes shadows' comparisons to a route's `shadow` topic, best effort.

It has a producer of its own, so that no trouble with that topic can delay a document or a commit.
"""

import asyncio
import contextlib
import logging
from typing import Any

from aiokafka import AIOKafkaProducer

from worker import strictjson
from worker.kafka.connection import BROKER_ERRORS, Connections, explain
from worker.runtime.events import Shadowed
from worker.runtime.result import Result

log = logging.getLogger(__name__)
_MOST_WAITING = 1000
_LARGEST = 256 * 1024
_RETRY_SECONDS = 5.0


def _side(result: Result[Any]) -> dict[str, Any]:
    return {key: getattr(result, key) for key in ("intent", "success", "value", "failure", "usage")}


class Comparisons:
    def __init__(self, connections: Connections, topic: str) -> None:
        self._connections = connections
        self._topic = topic
        self._waiting: asyncio.Queue[tuple[bytes | None, bytes]] = asyncio.Queue(_MOST_WAITING)

    def add(self, event: Shadowed) -> None:
        live = event.live
        record = {"format": 1, "id": live.id, "agreed": event.agreed, "origin": live.origin}
        value = strictjson.encode(record | {"live": _side(live), "shadow": _side(event.shadow)})
        if len(value) + len(event.key or b"") <= _LARGEST and not self._waiting.full():
            self._waiting.put_nowait((event.key, value))

    async def run(self) -> None:
        while True:
            first = await self._waiting.get()
            producer = AIOKafkaProducer(**self._connections.options(), linger_ms=20)
            try:
                await producer.start()
                await self._keep_sending(producer, [first])
            except BROKER_ERRORS as error:
                cause = explain(error, f"write to the topic {self._topic}")
                log.warning("comparisons_dropped", extra={"cause": cause})
            finally:
                with contextlib.suppress(*BROKER_ERRORS):
                    await asyncio.wait_for(producer.stop(), 0.5)
            await asyncio.sleep(_RETRY_SECONDS)

    async def _keep_sending(self, producer: Any, batch: list[tuple[bytes | None, bytes]]) -> None:
        while True:
            batch += [self._waiting.get_nowait() for _ in range(self._waiting.qsize())]
            sent = [await producer.send(self._topic, value, key) for key, value in batch]
            for outcome in await asyncio.gather(*sent, return_exceptions=True):
                if isinstance(outcome, Exception):
                    raise outcome
            batch = [await self._waiting.get()]
