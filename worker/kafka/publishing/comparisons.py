"""Writes shadows' comparisons to a route's `shadow` topic, best effort.

It has a producer of its own, so that no trouble with that topic can delay a document or a commit.
"""

import asyncio
import logging
from typing import Any

from worker.formats import strictjson
from worker.kafka.client.cluster import Cluster
from worker.kafka.client.errors import BrokerError
from worker.kafka.scanning import scanning
from worker.records.record import Outgoing
from worker.runtime.events import Shadowed
from worker.runtime.result import Result
from worker.runtime.withholding import withheld

log = logging.getLogger(__name__)
_MOST_BYTES = 16 * 1024 * 1024
_LARGEST = 256 * 1024
_BATCH_BYTES = 16 * 1024
_LINGER_SECONDS, _RETRY_SECONDS = 0.02, 5.0


def _side(result: Result[Any]) -> dict[str, Any]:
    keys = ("intent", "success", "value", "failure", "answered_by", "confidence", "usage")
    return {key: getattr(result, key) for key in keys}


class Comparisons:
    def __init__(self, cluster: Cluster, topic: str, is_silent: bool = False) -> None:
        self._cluster = cluster
        self._is_silent = is_silent
        self._topic = topic
        self._waiting: asyncio.Queue[Outgoing] = asyncio.Queue()
        self._bytes = 0

    def add(self, event: Shadowed) -> None:
        live, shadow = event.live, event.shadow
        if self._is_silent:
            live, shadow = withheld(live), withheld(shadow)
        head = {"format": 1, "id": live.id, "agreed": event.agreed, "origin": live.origin}
        head |= {"tenant": live.tenant} if live.tenant else {}
        value = strictjson.encode(head | {"live": _side(live), "shadow": _side(shadow)})
        record = Outgoing(event.key, value)
        if record.size <= _LARGEST and self._bytes + record.size <= _MOST_BYTES:
            self._bytes += record.size
            self._waiting.put_nowait(record)

    async def run(self) -> None:
        while True:
            records = await self._next_records()
            producer = self._cluster.producer(idempotent=False)
            try:
                # The producer itself would ask for a missing topic ten times a second.
                async with scanning(self._cluster, [self._topic]):
                    await producer.open([self._topic])
                while True:
                    await producer.send_all(self._topic, records, _BATCH_BYTES)
                    records = await self._next_records()
            except Exception as error:  # whatever it is, it is no reason to stop the worker
                cause = error.cause if isinstance(error, BrokerError) else type(error).__name__
                log.warning("comparisons_dropped", extra={"cause": cause})
            finally:
                await producer.close()
            await asyncio.sleep(_RETRY_SECONDS)

    async def _next_records(self) -> list[Outgoing]:
        records = [await self._waiting.get()]
        await asyncio.sleep(_LINGER_SECONDS)
        records += [self._waiting.get_nowait() for _ in range(self._waiting.qsize())]
        self._bytes = 0
        return records
