"""One route: takes records while it has room, runs them, and leaves documents for its delivery."""

import asyncio
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from worker.kafka.consuming.admission import Admission
from worker.kafka.consuming.context import RouteContext
from worker.kafka.consuming.fetcher import Fetcher
from worker.kafka.consuming.lease import Lease
from worker.kafka.consuming.partition import Job, Partition
from worker.kafka.consuming.positions import Positions
from worker.kafka.consuming.slots import Slot
from worker.kafka.consuming.workload import Workload
from worker.kafka.publishing.at_least_once import AtLeastOnce
from worker.kafka.publishing.comparisons import Comparisons
from worker.kafka.publishing.exactly_once import ExactlyOnce
from worker.providers.gateway import GivenUp
from worker.records.documents import AuditRecord, Document, forwarded
from worker.records.intake import Intake
from worker.records.record import Header, Record, TopicPartition
from worker.records.routes import matcher
from worker.runtime.engine import Engine, Handled
from worker.runtime.events import Finished, Skipped
from worker.runtime.request import InvalidRequest, Request
from worker.runtime.shadows import Shadows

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
        traces: "Traces | None" = None,
    ) -> None:
        settings, kafka = context.settings, context.cluster.settings
        self.name = context.name
        self.topics = settings.reads
        admission = Admission(settings.concurrency, settings.max_held, settings.max_bytes)
        self.workload = workload = Workload(admission, self._delivered)
        self._context = context
        self._engine = engine
        self._traces = traces
        self._intake = Intake(settings, max_request_bytes)
        self._forward = matcher(settings.forward_headers)
        self.positions = Positions(context, workload)
        self._fetcher = Fetcher(context, workload, self.positions)
        self._lease = Lease(
            context.group, kafka.session_timeout, context.tasks, workload.look_again
        )
        mode = ExactlyOnce if kafka.delivery == "exactly_once" else AtLeastOnce
        self._delivery = mode(context, workload, self._lease, self.positions)
        self._comparisons = (
            Comparisons(context.cluster, settings.shadow) if settings.shadow else None
        )
        report = self._comparisons.add if self._comparisons else lambda _: None
        self._shadows = Shadows(engine, settings.concurrency, report)

    def start(self) -> None:
        tasks = self._context.tasks
        tasks.start(f"the poll loop of {self.name}", self._fetcher.run())
        self._taking = tasks.start(f"the intake of {self.name}", self._keep_taking())
        self._delivery.start()
        if self._comparisons:
            tasks.start(f"the comparisons of {self.name}", self._comparisons.run())

    @property
    def has_started(self) -> bool:
        """From then on, a route that starts at `latest` misses nothing that is sent."""
        is_stored = all(partition.stored for partition in self.workload.partitions.values())
        return self._context.group.has_joined and self._fetcher.outputs_exist and is_stored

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
        may_take = self.workload.may_take
        while await may_take.wait():
            may_take.clear()
            if not (admission.has_room and fetcher.outputs_exist and self._delivery.can_publish):
                continue
            if fetcher.has_records and not self._lease.holds():
                continue
            for _ in range(_RECORDS_PER_TURN):
                if not admission.has_room or not (found := fetcher.next_record()):
                    break
                self._take(*found)
            else:
                asyncio.get_running_loop().call_soon(may_take.set)
                may_take.clear()
            fetcher.fetch_more()

    def _take(self, partition: Partition, record: Record) -> None:
        offset, key = record.origin.offset, record.key
        if offset < partition.progress.next_wanted:
            return
        request = self._intake.request(record)  # before `take`, in case it raises
        if not partition.progress.take(offset):
            return
        if request is None:
            self._engine.events.notify(Skipped(self.name))
            self.workload.changed(partition)
            return
        size, headers = len(record.value or b"") + len(key or b""), []
        if record.headers:
            headers = forwarded(record.headers, self._forward)
            size += sum(len(name) + len(value or b"") for name, value in headers)
        now = time.time()
        timestamp = min(record.timestamp or now, now)
        ordered_by = key if self._context.settings.ordering == "key" else None
        job = Job(partition, offset, ordered_by, timestamp, size, now - timestamp)
        parent = self._traces.parent(record.headers) if self._traces else None
        slot = Slot(self.workload.slots, timestamp)
        self.workload.start(job, slot, self._run(job, slot, request, key, headers, parent))

    async def _run(
        self,
        job: Job,
        slot: Slot,
        request: Request | InvalidRequest,
        key: bytes | None,
        headers: Sequence[Header],
        parent: "Context | None",
    ) -> None:
        settings, documents = self._context.settings, []
        try:
            if parent is None:
                result, intent = await self._engine.submit(request, self._intake.policy, slot)
            else:
                (result, intent), headers = await self._submit_traced(
                    request, slot, headers, parent
                )
            documents = [Document(result, key, headers, settings)]
            if intent and intent.level == "critical" and settings.audit:
                documents.append(AuditRecord.of(documents[0], request.written))
        except GivenUp:
            pass
        except Exception as error:
            documents = []
            self._context.tasks.died(f"a request of {self.name}", error)
        finally:
            is_wanted = self.workload.end_run(job, documents)
        if is_wanted and documents and intent and isinstance(request, Request):
            self._shadows.follow(request, result, intent)

    async def _submit_traced(
        self,
        request: Request | InvalidRequest,
        slot: Slot,
        headers: Sequence[Header],
        parent: "Context",
    ) -> tuple[Handled, Sequence[Header]]:
        """Also returns the headers with which the document continues the trace."""
        assert self._traces
        assert request.origin
        with self._traces.request(
            parent, request.origin, self._context.group.id, self.name
        ) as span:
            handled = await self._engine.submit(request, self._intake.policy, slot)
            traceparent = self._traces.conclude(span, request, handled.result)
        others = [header for header in headers if header[0].lower() != "traceparent"]
        return handled, others + forwarded([("traceparent", traceparent)], self._forward)

    def _delivered(self, job: Job) -> None:
        self._engine.events.notify(Finished(job.documents[0].result, self.name, job.queue_seconds))
