"""Reads a route's partitions, one chunk ahead each, over the route's own connections.

A full route just does not ask for more, and holds up no other.
"""

import asyncio
import contextlib
import logging
import time
from collections import deque

from worker.formats.durations import parse_time
from worker.kafka.client.chunks import Chunk
from worker.kafka.client.errors import BrokerError, trying_to
from worker.kafka.client.reader import EARLIEST, LATEST, LogReader
from worker.kafka.consuming.context import RETRY_SECONDS, RouteContext
from worker.kafka.consuming.partition import Change, Partition
from worker.kafka.consuming.workload import Workload
from worker.records.record import Record, TopicPartition

log = logging.getLogger(__name__)
_BUFFER_BYTES = 16 * 1024 * 1024  # over all partitions of a route
_SMALLEST_CHUNK, _LARGEST_CHUNK = 32 * 1024, 1024 * 1024
_IDLE_WAIT_MS, _TAKEOVER_WAIT_MS, _BUSY_WAIT_MS = 1000, 100, 10


class Fetcher:
    _reader: LogReader  # once it is connected

    def __init__(self, route: RouteContext, workload: Workload) -> None:
        self.outputs_exist = False
        self._route = route
        self._workload = workload
        self._is_connected = asyncio.Event()
        self._chunks: dict[Partition, Chunk] = {}
        self._turns: deque[Partition] = deque()
        self._fetching: dict[int, list[Partition]] = {}  # by broker, one fetch at a time
        self._retry: asyncio.TimerHandle | None = None

    def reassigned(self) -> None:
        self._turns = deque(self._workload.partitions.values())
        self._chunks = {p: self._chunks[p] for p in self._turns if p in self._chunks}

    @property
    def has_records(self) -> bool:
        return any(partition.takes for partition in self._chunks)

    def next_record(self) -> tuple[Partition, Record] | None:
        """From each partition in turn, so that a long backlog starves no other."""
        for _ in range(len(self._turns)):
            partition = self._turns[0]
            self._turns.rotate(-1)
            if not partition.takes or (chunk := self._chunks.get(partition)) is None:
                continue
            try:
                if record := chunk.next():
                    return partition, record
                partition.progress.passed(chunk.position)  # a last marker is no backlog
                self._workload.changed(partition)
            except BrokerError as error:
                self._route.report(partition, error.cause)
                partition.on(Change.DECODING_FAILED)
            del self._chunks[partition]
        return None

    async def run(self) -> None:
        """Keeps a connection, and watches the route's topics and how far its partitions reach."""
        route = self._route
        watchdog = route.health.watchdog(f"the poll loop of {route.name}")
        while True:
            watchdog.rest()
            self._reader, answered_at = await route.cluster.reader(route.health), time.monotonic()
            self._is_connected.set()
            try:
                # When no broker has answered for that long, it may be the client that hangs.
                while time.monotonic() - answered_at < route.step_limit:
                    watchdog.expect_within(route.step_limit)
                    all_is_well = False
                    with contextlib.suppress(BrokerError):
                        async with trying_to("survey", route.cluster.settings.request_timeout):
                            all_is_well = await self._survey()
                        answered_at = time.monotonic()
                    self._workload.may_take.set()
                    await asyncio.sleep(5 if all_is_well else 0.5)
            finally:
                await self._reader.close()

    async def _survey(self) -> bool:
        """Refreshes the topics' metadata and the log ends. True if every topic can be used."""
        route, settings = self._route, self._route.settings
        if not await self._reader.follow(settings.reads):
            return False
        faults = await self._reader.topic_faults([*settings.reads, *settings.writes])
        route.health.report(f"the topics of {route.name}", "; ".join(faults.values()) or None)
        self.outputs_exist = not faults.keys() & settings.writes
        self._workload.may_take.set()
        idle = set(self._turns).difference(*self._fetching.values())  # a fetch tells of the others
        ends = await self._reader.offsets((partition.tp for partition in idle), LATEST)
        for partition in idle:
            partition.log_end = ends[partition.tp]
        return not faults

    async def _offset(self, tp: TopicPartition, at: int, committed: bool = False) -> int:
        return (await self._reader.offsets([tp], at, committed=committed))[tp]

    async def first_offset(self, tp: TopicPartition) -> int:
        """Where a group that has no checkpoint begins."""
        settings = self._route.settings
        await self._is_connected.wait()
        if settings.start == "earliest" or tp.topic == settings.retry:
            return await self._offset(tp, EARLIEST)
        end = await self._offset(tp, LATEST, committed=True)
        if (moment := parse_time(settings.start)) is not None:
            found = await self._offset(tp, max(0, int(moment * 1000)))
            return found if found >= 0 else end
        return end

    def fetch_more(self) -> None:
        """Starts a fetch for every partition whose chunk is used up."""
        wanted: dict[int, list[Partition]] = {}
        for partition in self._turns:
            if not partition.takes or partition in self._chunks:
                continue
            if (node := self._reader.leader(partition.tp)) is None:
                self._look_again_later()
            elif node not in self._fetching and not self._is_fetching(partition):
                wanted.setdefault(node, []).append(partition)
        self._fetching |= wanted
        for node in wanted:
            self._route.tasks.start(f"a fetch of {self._route.name}", self._fetch(node))

    def _is_fetching(self, partition: Partition) -> bool:
        return any(partition in partitions for partitions in self._fetching.values())

    def _look_again_later(self) -> None:
        if self._retry:
            self._retry.cancel()
        loop = asyncio.get_running_loop()
        self._retry = loop.call_later(RETRY_SECONDS, self._workload.may_take.set)

    def _wait_ms(self) -> int:
        """A long wait for quiet partitions would keep a busy one from its next chunk."""
        if self.has_records:
            return _BUSY_WAIT_MS
        return _IDLE_WAIT_MS if all(p.takes for p in self._turns) else _TAKEOVER_WAIT_MS

    async def _fetch(self, node: int) -> None:
        route, subject = self._route, f"reading for {self._route.name}"
        watchdog = route.health.watchdog(f"the fetch from broker {node} for {route.name}")
        watchdog.expect_within(route.step_limit)
        try:
            await self._fetch_chunks(self._fetching[node])
            route.health.report(subject, None)
        except BrokerError as error:
            route.health.report(subject, error.cause)
            self._workload.may_take.set()
            self._reader.forget_leaders()
            await asyncio.sleep(RETRY_SECONDS)
        finally:
            watchdog.rest()
            del self._fetching[node]
        self._workload.may_take.set()

    async def _fetch_chunks(self, wanted: list[Partition]) -> None:
        partitions = {partition.tp: partition for partition in wanted}
        offsets = {tp: partition.progress.next_wanted for tp, partition in partitions.items()}
        size = min(max(_BUFFER_BYTES // max(1, len(self._turns)), _SMALLEST_CHUNK), _LARGEST_CHUNK)
        answers = await self._reader.fetch(offsets, size, _BUFFER_BYTES, self._wait_ms())
        for tp, fetched in answers.items():
            partition = partitions[tp]
            is_still_ours = self._workload.partitions.get(tp) is partition
            if isinstance(fetched, BrokerError) or not is_still_ours:
                continue
            if fetched.out_of_range:
                await self._out_of_range(partition, offsets[tp])
                continue
            partition.log_end = fetched.end
            if fetched.chunk:
                self._chunks[partition] = fetched.chunk
        for fetched in answers.values():
            if isinstance(fetched, BrokerError):
                raise fetched

    async def _out_of_range(self, partition: Partition, offset: int) -> None:
        first, end = [await self._offset(partition.tp, at) for at in (EARLIEST, LATEST)]
        where = {"partition": str(partition.tp), "wanted": offset, "first": first, "end": end}
        if offset < first:
            log.error("records_deleted_unread", extra=where)
            partition.progress.passed(first)
            self._workload.changed(partition)
        elif offset > end:
            # The log was cut back or made anew, so these offsets now name other records.
            log.error("checkpoint_beyond_log", extra=where)
            self._workload.rewind(partition, first)
