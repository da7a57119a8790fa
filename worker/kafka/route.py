"""One route: takes records while it has room, runs them, and leaves documents for its delivery."""

import asyncio
import time
from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from worker.kafka.consuming.admission import Admission, ReadingAhead
from worker.kafka.consuming.context import RouteContext
from worker.kafka.consuming.fairness import AT_ONCE, FairWorkload
from worker.kafka.consuming.fetcher import Fetcher
from worker.kafka.consuming.lease import Lease
from worker.kafka.consuming.partition import Job, Partition
from worker.kafka.consuming.positions import Positions
from worker.kafka.consuming.slots import Slot
from worker.kafka.consuming.standings import Standings
from worker.kafka.consuming.workload import Workload
from worker.kafka.handling import Handler
from worker.kafka.journaling import Journaling
from worker.kafka.publishing.at_least_once import AtLeastOnce
from worker.kafka.publishing.comparisons import Comparisons
from worker.kafka.publishing.exactly_once import ExactlyOnce
from worker.providers.gateway import GivenUp
from worker.records.decoding import NotLoadedError
from worker.records.documents import Document, OutputRecord, Publication, forwarded
from worker.records.reading import Read, Skip
from worker.records.record import Header, Record, TopicPartition
from worker.records.wire.formats import Formats
from worker.runtime.engine import Engine
from worker.runtime.events import Finished, Skipped
from worker.runtime.request import Request
from worker.runtime.result import Origin
from worker.runtime.withholding import content_withheld

if TYPE_CHECKING:
    from opentelemetry.context import Context

    from worker.observe.traces import Traces

_RECORDS_PER_TURN = 100  # then the event loop gets a turn, however many records are skipped


class Route:
    def __init__(
        self,
        context: RouteContext,
        engine: Engine,
        max_request_bytes: int,
        formats: Formats,
        traces: "Traces | None" = None,
    ) -> None:
        settings, kafka = context.settings, context.cluster.settings
        self.name = context.name
        self.topics = settings.reads
        bounds = settings.concurrency, settings.max_held, settings.max_bytes
        self._fair: FairWorkload | None = None
        if settings.fair:
            self._standings = Standings(engine)
            self._fair = FairWorkload(
                ReadingAhead(*bounds), self._delivered, self._may_start, kafka.max_checkpoint_size
            )
        self.workload = workload = self._fair or Workload(Admission(*bounds), self._delivered)
        self._context = context
        self._engine = engine
        self._traces = traces
        self._is_silent = settings.content == "none"
        self._keeps_order = settings.ordering == "key"
        self._pairs_deletes = settings.leaves_tombstones
        kinds = ("value", "tombstone") if settings.leaves_tombstones else ("value",)
        self.outputs = Counter(
            {(self.name, o.topic, k): 0 for o in settings.outputs for k in kinds}
        )
        self.positions = Positions(context, workload)
        self._fetcher = Fetcher(context, workload, self.positions)
        self._lease = Lease(
            context.group, kafka.session_timeout, context.tasks, workload.look_again
        )
        mode = ExactlyOnce if kafka.delivery == "exactly_once" else AtLeastOnce
        self._delivery = mode(context, workload, self._lease, self.positions)
        self._comparisons = (
            Comparisons(context.cluster, settings.shadow, self._is_silent)
            if settings.shadow
            else None
        )
        self._journaling: Journaling | None = None
        if journal := engine.office.journal:
            self._journaling = Journaling(journal, context.group.id, workload, self._lease)
        report = self._comparisons.add if self._comparisons else lambda _: None
        self._handler = Handler(
            context, engine, max_request_bytes, formats, traces, workload.allowance, report
        )
        self._misspellings, self._shadows = self._handler.misspellings, self._handler.shadows

    def start(self) -> None:
        tasks = self._context.tasks
        tasks.start(f"the poll loop of {self.name}", self._fetcher.run())
        self._taking = tasks.start(f"the intake of {self.name}", self._keep_taking())
        self._delivery.start()
        tasks.start(
            f"the outputs of {self.name}", self._handler.settling.ahead(self._engine.catalog)
        )
        if self._comparisons:
            tasks.start(f"the comparisons of {self.name}", self._comparisons.run())
        if self._journaling:
            tasks.start(f"the journal of {self.name}", self._journaling.keep_sweeping())

    @property
    def has_started(self) -> bool:
        """From then on, a route that starts at `latest` misses nothing that is sent."""
        is_stored = all(partition.stored for partition in self.workload.partitions.values())
        can_write = self._fetcher.outputs_exist and self._handler.settling.is_ready
        return self._context.group.has_joined and can_write and is_stored

    @property
    def queued(self) -> int:
        return self._fair.slots.queued.total() if self._fair else 0

    def assigned(self, partitions: set[TopicPartition]) -> None:
        self._lease.granted()
        for tp in self.workload.partitions.keys() - partitions:
            self.positions.taken_away(self.workload.partitions[tp])
        self.workload.assign(partitions)
        self._fetcher.reassigned()
        for partition in self.workload.partitions.values():
            self._delivery.take_over(partition)

    async def release(self, seconds: float) -> None:
        await self._delivery.release(seconds)

    def stop_taking(self) -> None:
        self._taking.cancel()
        self.workload.slots.close()
        self._shadows.drop_all()

    async def _keep_taking(self) -> None:
        fetcher, admission = self._fetcher, self.workload.admission
        may_take, fair = self.workload.may_take, self._fair
        may_read = fair.may_read if fair else None
        content_withheld.set(self._is_silent)  # for the runs that it starts
        while await may_take.wait():
            may_take.clear()
            if fair:
                fair.slots.fill()
            if not (admission.has_room and fetcher.outputs_exist and self._delivery.can_publish):
                continue
            if fetcher.has_records and not self._lease.holds():
                continue
            for _ in range(_RECORDS_PER_TURN):
                if not admission.has_room or not (found := fetcher.next_record(may_read)):
                    break
                self._take(*found)
            else:
                asyncio.get_running_loop().call_soon(may_take.set)
                may_take.clear()
            fetcher.fetch_more()
            if fair and fair.slots.fill():  # only now, to choose among all that was read
                asyncio.get_running_loop().call_soon(may_take.set)

    def _may_start(self) -> bool:
        """A queued record is paid for only when a new one would be."""
        return self._fetcher.outputs_exist and self._delivery.can_publish and self._lease.holds()

    def _take(self, partition: Partition, record: Record) -> None:
        offset, key, before = record.origin.offset, record.key, partition.last_taken
        if offset < partition.progress.next_wanted:
            return
        read: Read | tuple[Record, Record | None]
        try:
            read = self._handler.intake.read(record, before)  # before `take`, in case it raises
        except NotLoadedError:
            read = record, before
        if self._pairs_deletes:
            partition.last_taken = record
        if not partition.progress.take(offset):
            return
        if isinstance(read, Read) and self._is_passed_over(read, key):
            self.workload.changed(partition)
            return
        size, headers = len(record.value or b"") + len(key or b""), []
        if record.headers:
            headers = forwarded(record.headers, self._handler.forward)
            size += sum(len(name) + len(value or b"") for name, value in headers)
        now = time.time()
        timestamp = min(record.timestamp or now, now)
        ordered_by = key if self._keeps_order else None
        job = Job(partition, offset, ordered_by, timestamp, size, now - timestamp)
        parent = self._traces.parent(record.headers) if self._traces else None
        if self._fair:
            standing = AT_ONCE  # to find out whose it is
            if isinstance(read, Read):
                standing = self._standings.of(read)
                read.forget_event()
            self._fair.queue(job, standing, partial(self._run, job, read, key, headers, parent))
        else:
            slot = Slot(self.workload.slots, timestamp)
            self.workload.start(job, slot, self._run(job, read, key, headers, parent, slot))

    def _is_passed_over(self, read: Read, key: bytes | None) -> bool:
        """Whether nothing is published for it. Counts one that does not run."""
        if self._misspellings.is_watching:
            self._misspellings.saw(read)
        if not isinstance(read.outcome, Skip):
            return False
        self._engine.events.notify(Skipped(self.name))
        return not read.outcome.leaves_tombstones or key is None

    async def _run(
        self,
        job: Job,
        read: Read | tuple[Record, Record | None],
        key: bytes | None,
        headers: Sequence[Header],
        parent: "Context | None",
        slot: Slot,
    ) -> None:
        """`read` is the record and the one before it where a schema has yet to be loaded."""
        documents: list[Publication] = []
        intent = None
        try:
            if not isinstance(read, Read):
                read = await self._handler.read_once_loaded(*read, slot)
                if self._is_passed_over(read, key):
                    self.workload.pass_over(job)
                    return
                if self._fair:
                    await self._fair.queue_again(job, self._standings.of(read))
            if isinstance(request := read.outcome, Skip):
                origin = Origin(*job.partition.tp, job.offset)
                documents = self._handler.tombstones(origin, key, headers)
            else:
                page = self._journaling.page(job) if self._journaling else None
                documents, result, intent = await self._handler.run(
                    read, slot, key, headers, parent, page
                )
        except GivenUp:
            pass
        except Exception as error:
            self._context.tasks.died(f"a request of {self.name}", error)
        finally:
            is_wanted = self.workload.end_run(job, documents)
        if is_wanted and intent and isinstance(request, Request):
            self._shadows.follow(request, result, intent)

    def _delivered(self, job: Job) -> None:
        for one in job.documents if self.outputs else ():
            if isinstance(one, OutputRecord):
                kind = "tombstone" if one.value is None else "value"
                self.outputs[self.name, one.topic, kind] += 1
        if isinstance(document := job.documents[0], Document):
            if self._is_silent:  # only this route's own tasks deliver for it
                content_withheld.set(True)
            self._engine.events.notify(Finished(document.result, self.name, job.queue_seconds))
