"""Reads a route's partitions, one chunk ahead each, over the route's own connections.

aiokafka's consumer throws prefetched data away at every pause and rebalance, and shares one
fetch between all topics. Here a full route just does not ask for more, and holds up no other.
"""

import asyncio
import contextlib
import logging
import time
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from aiokafka import errors as codes
from aiokafka.consumer.fetcher import READ_COMMITTED, READ_UNCOMMITTED
from aiokafka.protocol.fetch import FetchRequest
from aiokafka.protocol.offset import OffsetRequest

from worker.kafka.connection import BROKER_ERRORS, explain, raise_for, topic_faults
from worker.kafka.partition import Partition
from worker.kafka.records import Chunk
from worker.observe.health import Watchdog

if TYPE_CHECKING:
    from worker.kafka.route import Route

log = logging.getLogger(__name__)
_EARLIEST, _LATEST = -2, -1
_BUFFER_BYTES = 16 * 1024 * 1024  # over all partitions of a route
_CHUNK_BYTES = range(32 * 1024, 1024 * 1024 + 1)
_IDLE_WAIT_MS, _TAKEOVER_WAIT_MS, _BUSY_WAIT_MS = 1000, 100, 10
_RETRY_SECONDS = 0.25


class Fetcher:
    def __init__(self, route: "Route") -> None:
        self.outputs_exist = False
        self._route = route
        self._client: Any = None
        self._busy_nodes: set[int] = set()
        self._asked: set[Partition] = set()
        self._subject = f"reading for {route.name}"

    async def run(self) -> None:
        """Watches the route's topics, and how far its partitions reach."""
        route = self._route
        watchdog = route.health.watchdog(f"the poll loop of {route.name}")
        while True:
            watchdog.rest()
            self._client = await route.connections.client(route.health)
            try:
                await self._keep_surveying(watchdog)
            finally:
                await self._client.close()

    async def _keep_surveying(self, watchdog: Watchdog) -> None:
        """Returns when no broker has answered for so long that the client itself may hang."""
        route, answered_at = self._route, time.monotonic()
        self._client.set_topics(route.topics)
        while time.monotonic() - answered_at < route.delivery.step_limit:
            watchdog.expect_within(route.delivery.step_limit)
            all_is_well = False
            with contextlib.suppress(*BROKER_ERRORS):
                async with asyncio.timeout(route.connections.settings.request_timeout):
                    all_is_well = await self._survey()
                answered_at = time.monotonic()
            route.fill_soon()
            await asyncio.sleep(5 if all_is_well else 0.5)

    async def _survey(self) -> bool:
        route, client = self._route, self._client
        if not await client.force_metadata_update():
            await client.bootstrap()  # the brokers may have moved
            return False
        faults = await topic_faults(client, [*route.topics, *route.settings.writes])
        route.health.report(f"the topics of {route.name}", "; ".join(faults.values()) or None)
        self.outputs_exist = not faults.keys() & route.settings.writes
        route.fill_soon()
        full = [
            partition for partition in route.partitions.values() if partition not in self._asked
        ]
        ends = await self._offsets((partition.tp for partition in full), _LATEST)
        for partition in full:
            partition.log_end = ends[partition.tp]
        return not faults

    def _leader(self, tp: Any) -> int | None:
        node: int | None = self._client.cluster.leader_for_partition(tp)
        if node is None or node < 0:
            self._client.force_metadata_update()
            return None
        return node

    async def _offsets(
        self, tps: Iterable[Any], timestamp: int, isolation: int = READ_UNCOMMITTED
    ) -> dict[Any, int]:
        requests: dict[int, dict[str, list[tuple[int, int]]]] = {}
        for tp in tps:
            if self._client is None or (node := self._leader(tp)) is None:
                raise codes.LeaderNotAvailableError
            requests.setdefault(node, {}).setdefault(tp.topic, []).append((tp.partition, timestamp))
        offsets = {}
        for node, topics in requests.items():
            response = await self._client.send(
                node, OffsetRequest(-1, isolation, [*topics.items()])
            )
            for topic, rows in response.topics:
                for partition, code, _, offset, *_ in rows:
                    raise_for(code, topic)
                    offsets[topic, partition] = offset
        return offsets

    async def starting_offset(self, tp: Any) -> int:
        """Where a group that has no checkpoint begins."""
        settings = self._route.settings
        if settings.start == "earliest" or tp.topic == settings.retry:
            return (await self._offsets([tp], _EARLIEST))[tp]
        end = (await self._offsets([tp], _LATEST, READ_COMMITTED))[tp]
        if moment := settings.start_time:
            found = (await self._offsets([tp], max(0, int(moment.timestamp() * 1000))))[tp]
            return found if found >= 0 else end
        return end

    def ask(self) -> None:
        """Fetches for every partition that has run out."""
        route = self._route
        by_node: dict[int, list[Partition]] = {}
        for partition in route.partitions.values():
            if partition.taking and not partition.chunk and partition not in self._asked:
                node = self._leader(partition.tp)
                if node is None:
                    route.fill_later(_RETRY_SECONDS)
                elif node not in self._busy_nodes:
                    by_node.setdefault(node, []).append(partition)
        for node, partitions in by_node.items():
            self._busy_nodes.add(node)
            self._asked.update(partitions)
            route.tasks.start(f"a fetch of {route.name}", self._fetch(node, partitions))

    def _request(self, partitions: list[Partition]) -> Any:
        everything = self._route.partitions.values()
        size = _BUFFER_BYTES // max(1, len(everything))
        size = min(max(size, _CHUNK_BYTES[0]), _CHUNK_BYTES[-1])
        topics: dict[str, list[tuple[int, int, int]]] = {}
        for one in partitions:
            topics.setdefault(one.tp.topic, []).append(
                (one.tp.partition, one.progress.next_wanted, size)
            )
        # A long wait for quiet partitions would keep another, with a backlog, from its next chunk.
        wait = _IDLE_WAIT_MS
        if any(other.chunk and other.taking for other in everything):
            wait = _BUSY_WAIT_MS
        elif not all(other.taking for other in everything):  # it is being taken over
            wait = _TAKEOVER_WAIT_MS
        return FetchRequest(wait, 1, _BUFFER_BYTES, READ_COMMITTED, list(topics.items()))

    async def _fetch(self, node: int, partitions: list[Partition]) -> None:
        route = self._route
        asked = {p.tp: (p, p.progress, p.progress.next_wanted) for p in partitions}
        watchdog = route.health.watchdog(f"the fetch from broker {node} for {route.name}")
        watchdog.expect_within(route.delivery.step_limit)
        try:
            response = await self._client.send(node, self._request(partitions))
            faults = []
            for topic, rows in response.topics:
                for index, code, log_end, *middle, data in rows:
                    partition, progress, offset = asked[topic, index]
                    if partition.progress is not progress:
                        continue
                    if code == codes.OffsetOutOfRangeError.errno:
                        await self._out_of_range(partition, offset)
                    elif code:
                        faults.append(codes.for_code(code)(topic))
                    else:
                        partition.log_end = log_end
                        aborted = middle[2] if response.API_VERSION >= 5 else middle[1]
                        if data:
                            partition.chunk = Chunk(partition.tp, data, aborted, offset)
            for fault in faults:
                raise fault
            route.health.report(self._subject, None)
        except BROKER_ERRORS as error:
            route.health.report(self._subject, explain(error, f"read {' and '.join(route.topics)}"))
            route.fill_soon()
            self._client.force_metadata_update()
            await asyncio.sleep(_RETRY_SECONDS)
        finally:
            watchdog.rest()
            self._busy_nodes.discard(node)
            self._asked.difference_update(partitions)
        route.fill_soon()

    async def _out_of_range(self, partition: Partition, offset: int) -> None:
        first = (await self._offsets([partition.tp], _EARLIEST))[partition.tp]
        end = (await self._offsets([partition.tp], _LATEST))[partition.tp]
        where = {"partition": partition.name, "wanted": offset, "first": first, "end": end}
        if offset < first:
            log.error("records_deleted_unread", extra=where)
            partition.progress.passed(first)
            self._route.delivery.changed(partition)
        elif offset > end:
            # The log was cut back or made anew, so these offsets now name other records.
            log.error("checkpoint_beyond_log", extra=where)
            self._route.rewind(partition, first)
