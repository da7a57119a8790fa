"""The workload of a route with `fair`: records are read ahead, and queue for a slot. No I/O."""

import asyncio
import itertools
import math
import time
from collections import Counter
from collections.abc import Callable, Coroutine
from contextvars import Context, copy_context
from functools import partial
from typing import Any, NamedTuple

from worker.kafka.consuming.admission import Admission
from worker.kafka.consuming.lookahead import Lookahead
from worker.kafka.consuming.partition import Job, Partition
from worker.kafka.consuming.precedence import Precedence
from worker.kafka.consuming.slots import Slot, Slots
from worker.kafka.consuming.workload import Workload
from worker.records.documents import Publication
from worker.records.record import TopicPartition

Run = Callable[["Place"], Coroutine[Any, Any, None]]
# The requests that a finished document waits for take turns as one more tenant.
_AWAITED = object()


class Standing(NamedTuple):
    priority: float
    tenant: str | None = None


AT_ONCE = Standing(math.inf)  # for a record that needs no model, and so keeps nobody waiting


class Place(Slot, kw_only=True, eq=False):
    job: Job
    precedence: Precedence
    standing: Standing
    awaited_at: float | None = None  # the highest priority among documents that wait for it

    def leave(self) -> None:
        self.precedence.leave(self)
        super().leave()

    def resume(self) -> None:
        if self.is_left and not self.is_over:
            self.since = self.precedence.enter(self, self.standing.tenant, time.monotonic())
        super().resume()

    def end(self) -> None:
        self.precedence.leave(self)
        super().end()


class FairSlots(Slots[Place]):
    """New records and released requests stand in one line."""

    def __init__(
        self, admission: Admission, may_take: asyncio.Event, may_start: Callable[[], bool]
    ) -> None:
        super().__init__(admission, may_take)
        self.places: dict[Job, Place] = {}  # of all open records
        self.queued: Counter[Partition] = Counter()  # never zero
        self.document_bytes = 0
        self._may_start = may_start
        self._parked: dict[Partition, dict[Place, None]] = {}  # till their partition runs again

    def _line_up(self, slot: Place) -> None:
        self.queued[slot.job.partition] += 1
        self._add_turns(slot)

    def _add_turns(self, slot: Place) -> None:
        self._turns.add(slot, slot.age, *slot.standing)
        if slot.awaited_at is not None:
            self._turns.add(slot, slot.age, slot.awaited_at, _AWAITED)

    def _leave_line(self, slot: Place) -> None:
        super()._leave_line(slot)
        partition = slot.job.partition
        if parked := self._parked.get(partition):
            parked.pop(slot, None)
        self.queued[partition] -= 1
        if not self.queued[partition]:
            del self.queued[partition]
            self._parked.pop(partition, None)

    def hurry(self, slot: Place, priority: float) -> None:
        slot.awaited_at = priority
        if slot in self._asking:
            self._turns.add(slot, slot.age, priority, _AWAITED)

    def _next(self) -> Place | None:
        if not self._may_start():
            return None
        for partition in [one for one in self._parked if one.runs]:
            for parked in self._parked.pop(partition):
                self._add_turns(parked)
        # Documents may be far larger than their requests. Once they fill the route, only what
        # lets some of them out may start. To start nothing would be a deadlock.
        is_full = self.document_bytes >= self.admission.max_bytes
        while slot := self._turns.pop_of(_AWAITED) if is_full else self._turns.pop():
            if slot.job.partition.runs:
                return slot
            self._parked.setdefault(slot.job.partition, {})[slot] = None
        return self._oldest_of_a_partition() if is_full else None

    def _oldest_of_a_partition(self) -> Place | None:
        """Its document can always go, and those that a full checkpoint holds back wait for it."""
        firsts = (next(iter(one.progress.open.values())) for one in self.queued if one.runs)
        return next((slot for slot in map(self.places.get, firsts) if slot in self._asking), None)


class FairWorkload(Workload):
    """A queued record is open in its partition and counts as held, but has no task."""

    slots: FairSlots

    def __init__(
        self,
        admission: Admission,
        on_delivered: Callable[[Job], None],
        may_start: Callable[[], bool],
        checkpoint_size: int,
    ) -> None:
        super().__init__(admission, on_delivered)
        self.slots = FairSlots(admission, self.may_take, may_start)
        self._checkpoint_size = checkpoint_size
        self._lookaheads: dict[Partition, Lookahead] = {}
        self._precedence = Precedence()
        # Timestamps are the producers', and starting by them would scatter a tenant's records.
        self._ages = itertools.count()

    def assign(self, assigned: set[TopicPartition]) -> None:
        super().assign(assigned)
        size = self._checkpoint_size
        self._lookaheads = {one: Lookahead(one, size) for one in self.partitions.values()}

    def may_read(self, partition: Partition) -> bool:
        """What would start at once, or be next, is read as on any route."""
        free = self.admission.max_running - self.admission.running
        return self.slots.queued[partition] <= free or self._lookaheads[partition].has_room

    def queue(self, job: Job, standing: Standing, run: Run) -> None:
        job.partition.add(job)
        self.admission.queue(job.size)
        self._lookaheads[job.partition].took()
        age, shared = next(self._ages), self._precedence
        place = Place(self.slots, age, is_left=True, job=job, standing=standing, precedence=shared)
        self.slots.places[job] = place
        self.slots.ask(place, partial(self._begin, place, run, copy_context()))

    def _begin(self, place: Place, run: Run, context: Context) -> None:
        """In the route's context: whoever frees a slot has another span, and may quote content."""
        if not place.is_left:  # else it is given up
            _end_queue_time(place.job)
            self._runs[place.job] = asyncio.create_task(run(place), context=context), place

    async def queue_again(self, job: Job, standing: Standing) -> None:
        """For a record that could not be decoded when it was read. Raises GivenUp."""
        place = self.slots.places[job]
        place.standing = standing
        place.leave()
        await place.take_again()
        _end_queue_time(job)

    def end_run(self, job: Job, documents: list[Publication]) -> bool:
        if documents and job.previous and job in self._runs:
            self._hurry_those_before(job)
        if was_running := super().end_run(job, documents):
            self.slots.document_bytes += job.size
        return was_running

    def _hurry_those_before(self, job: Job) -> None:
        """Its document waits for the earlier records of its key, which may still be queued."""
        standing, earlier = self.slots.places[job].standing, job.previous
        priority = -math.inf if standing is AT_ONCE else standing.priority
        while earlier:
            place = self.slots.places[earlier]
            if place.awaited_at is not None and place.awaited_at >= priority:
                return  # and so are all before it
            self.slots.hurry(place, priority)
            earlier = earlier.previous

    def finish(self, job: Job, *, delivered: bool) -> None:
        if place := self.slots.places.pop(job, None):
            self.slots.withdraw(place)
            self.slots.document_bytes -= job.size if job.documents else 0
            self._lookaheads[job.partition].finished()
            super().finish(job, delivered=delivered)


def _end_queue_time(job: Job) -> None:
    job.queue_seconds = max(time.time() - job.timestamp, 0)
