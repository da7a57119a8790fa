"""Reads a route's partitions, one chunk ahead each, over the route's own connections.

A full route just does not ask for more, and holds up no other.
"""

import asyncio
import contextlib
import math
import time
from collections import deque
from collections.abc import Callable

from worker.kafka.client.chunks import Chunk
from worker.kafka.client.errors import BrokerError, trying_to
from worker.kafka.client.protocol import Log
from worker.kafka.client.reader import LATEST, Fetched, LogReader
from worker.kafka.consuming.buffer import FETCHED_BYTES, Buffer
from worker.kafka.consuming.context import RETRY_SECONDS, RouteContext
from worker.kafka.consuming.partition import Change, Partition
from worker.kafka.consuming.positions import Positions
from worker.kafka.consuming.workload import Workload
from worker.records.record import Record, TopicPartition

_SMALLEST_CHUNK, _LARGEST_CHUNK = 32 * 1024, 1024 * 1024
_IDLE_WAIT_MS, _SHORT_WAIT_MS, _BUSY_WAIT_MS = 1000, 100, 10
_TROUBLE_AFTER = 1.0  # seconds of errors that may pass. A leader that moves brings one or two
_Errors = dict[Partition, BrokerError | None]


class Fetcher:
    _reader: LogReader  # once it is connected

    def __init__(self, route: RouteContext, workload: Workload, positions: Positions) -> None:
        self.outputs_exist = False
        self._route = route
        self._workload = workload
        self._positions = positions
        self._buffer = Buffer()
        self._turns: deque[Partition] = deque()
        self._hungriest: dict[Partition, None] = {}  # all, by how long ago they got a chunk
        self._fetching: dict[int, list[Partition]] = {}  # by broker, one fetch at a time
        self._faults: dict[Partition, tuple[float, str]] = {}  # since when, and the last cause
        self._retry: asyncio.TimerHandle | None = None
        self._is_far_ahead = False  # the only records that are left may not be read yet

    def reassigned(self) -> None:
        self._turns = deque(self._workload.partitions.values())
        self._hungriest = ours = dict.fromkeys(self._turns)
        self._buffer.keep(ours.__contains__)
        self._note_faults(dict.fromkeys(self._faults))

    @property
    def has_records(self) -> bool:
        return any(partition.takes for partition in self._buffer.chunks)

    def next_record(
        self, may_read: Callable[[Partition], bool] | None = None
    ) -> tuple[Partition, Record] | None:
        """From each partition in turn, so that a long backlog starves no other."""
        chunks, self._is_far_ahead, is_barred = self._buffer.chunks, False, False
        for _ in range(len(self._turns)):
            partition = self._turns[0]
            self._turns.rotate(-1)
            if not partition.takes or (chunk := chunks.get(partition)) is None:
                continue
            if may_read and not may_read(partition):
                is_barred = True
                continue
            if self._buffer.logs[partition] == partition.log:
                try:
                    if record := self._next_of(partition, chunk):
                        return partition, record
                    if not chunk.is_used_up:
                        continue
                except BrokerError as error:
                    self._route.report(partition, error.cause)
                    partition.on(Change.DECODING_FAILED)
            self._buffer.drop(partition)
            self._workload.may_take.set()  # a chunk that was passed over may have room now
        self._is_far_ahead = is_barred
        return None

    def _next_of(self, partition: Partition, chunk: Chunk) -> Record | None:
        record, progress = self._buffer.next(chunk), partition.progress
        if chunk.epoch != progress.mark.epoch and chunk.position > progress.frontier:
            # Without the broker's word for its epoch, what a batch says may be its producer's.
            epoch = chunk.epoch if chunk.epoch <= self._buffer.logs[partition].epoch else -1
            if epoch != progress.mark.epoch:
                progress.entered(epoch)
        if not record and chunk.is_used_up:
            progress.passed(chunk.position)  # a last marker is no backlog
            self._workload.changed(partition)
        return record

    async def run(self) -> None:
        """Watches the route's topics, and how far its partitions reach."""
        route = self._route
        watchdog = route.health.watchdog(f"the poll loop of {route.name}")
        self._reader = await route.cluster.reader(route.health)
        try:
            while True:
                watchdog.expect_within(route.step_limit)
                all_is_well = False
                with contextlib.suppress(BrokerError):
                    async with trying_to("survey", route.cluster.settings.request_timeout):
                        all_is_well = await self._survey()
                self._workload.may_take.set()
                await asyncio.sleep(5 if all_is_well else 0.5)
        finally:
            await self._reader.close()

    async def _survey(self) -> bool:
        """True if every topic can be used."""
        route, settings = self._route, self._route.settings
        faults = await self._reader.follow([*settings.reads, *settings.writes])
        route.health.report(f"the topics of {route.name}", "; ".join(faults.values()) or None)
        self._positions.look_through(self._reader)
        self.outputs_exist = not faults.keys() & settings.writes
        self._workload.may_take.set()
        # A fetch tells the ends too, but a route that is full or throttled makes none.
        led = [one for one in self._turns if self._reader.leader(one.tp) is not None]
        ends = await self._reader.offsets((partition.tp for partition in led), LATEST)
        for partition in led:
            partition.log_end = ends[partition.tp]
        return not faults

    def fetch_more(self) -> None:
        """Starts a fetch for every partition whose chunk is used up, while there is room."""
        buffer, busy = self._buffer, set().union(*self._fetching.values())
        if buffer.is_full and any(partition.takes for partition in self._turns):
            count = len(buffer.chunks)
            buffer.keep(lambda partition: partition.takes)
            if len(buffer.chunks) < count:
                self._workload.may_take.set()
        wanted: dict[int, list[Partition]] = {}
        for partition in self._hungriest if buffer.has_room else ():
            if not partition.takes or partition in buffer.chunks or partition in busy:
                continue
            if (node := self._reader.leader(partition.tp)) is None:
                self._note_faults(
                    {
                        partition: BrokerError(
                            f"cannot read {partition.tp}: it has no leader", retriable=True
                        )
                    }
                )
                self._look_again_later()
            elif node not in self._fetching:
                wanted.setdefault(node, []).append(partition)
        self._fetching |= wanted
        for node in wanted:
            self._route.tasks.start(f"a fetch of {self._route.name}", self._fetch(node))

    def _look_again_later(self) -> None:
        if self._retry:
            self._retry.cancel()
        loop = asyncio.get_running_loop()
        self._retry = loop.call_later(RETRY_SECONDS, self._workload.may_take.set)

    def _note_faults(self, errors: _Errors) -> None:
        if not (self._faults or any(errors.values())):
            return
        now = time.monotonic()
        for partition, error in errors.items():
            if error and partition in self._hungriest:
                since = self._faults.get(partition, (now,))[0] if error.retriable else -math.inf
                self._faults[partition] = since, error.cause
            else:
                self._faults.pop(partition, None)
        lasting = (cause for since, cause in self._faults.values() if now - since > _TROUBLE_AFTER)
        self._route.health.report(f"reading for {self._route.name}", next(lasting, None))

    def _wait_ms(self) -> int:
        """A long wait for quiet partitions would keep a busy one from its next chunk."""
        if self.has_records:
            return _SHORT_WAIT_MS if self._is_far_ahead else _BUSY_WAIT_MS
        return _IDLE_WAIT_MS if all(p.takes for p in self._turns) else _SHORT_WAIT_MS

    async def _fetch(self, node: int) -> None:
        route, wanted = self._route, self._fetching[node]
        watchdog = route.health.watchdog(f"the fetch from broker {node} for {route.name}")
        errors: _Errors = dict.fromkeys(wanted)
        try:
            await self._reader.unthrottled(node)
            watchdog.expect_within(route.step_limit)
            try:
                async with trying_to("read", 2 * route.cluster.settings.request_timeout):
                    await self._fetch_chunks(wanted, errors)
            except BrokerError as error:
                errors = dict.fromkeys(wanted, error)
            self._note_faults(errors)
            if any(errors.values()):
                self._workload.may_take.set()
                self._reader.forget_leaders()
                await asyncio.sleep(RETRY_SECONDS)
        finally:
            watchdog.rest()
            del self._fetching[node]
        self._workload.may_take.set()

    async def _fetch_chunks(self, wanted: list[Partition], errors: _Errors) -> None:
        """One partition's trouble goes into `errors`, and keeps no other from being read."""
        places: dict[TopicPartition, tuple[Log, int]] = {}
        for partition in wanted:
            try:
                if partition.log != self._reader.log(partition.tp):
                    await self._positions.verify(partition)
                if partition.log:
                    places[partition.tp] = partition.log, partition.progress.next_wanted
            except BrokerError as error:
                errors[partition] = error
        if not places:
            return
        share = FETCHED_BYTES // max(1, len(self._turns))
        each = min(max(share, _SMALLEST_CHUNK), _LARGEST_CHUNK)
        answers = await self._reader.fetch(
            places, each, max(each, share * len(places)), self._wait_ms()
        )
        for partition in wanted:
            if isinstance(fetched := answers.get(partition.tp), BrokerError):
                errors[partition] = fetched
            elif fetched:
                try:
                    await self._take_in(partition, fetched, *places[partition.tp])
                except BrokerError as error:
                    errors[partition] = error

    async def _take_in(self, partition: Partition, fetched: Fetched, log: Log, offset: int) -> None:
        if partition not in self._hungriest or partition.log != log:
            return
        if fetched.out_of_range:
            await self._positions.out_of_range(partition, offset)
            return
        partition.log_end = fetched.end
        if fetched.chunk:
            self._buffer.add(partition, fetched.chunk, log)
            self._hungriest[partition] = self._hungriest.pop(partition)
