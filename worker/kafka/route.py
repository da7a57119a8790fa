"""One route: takes records while it has room, runs them, and hands documents to its delivery."""

import asyncio
import time
from collections import deque
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from aiokafka import errors as codes

from worker.concurrency.tasks import Supervisor
from worker.kafka.at_least_once import AtLeastOnce
from worker.kafka.checkpoint import Checkpoint
from worker.kafka.comparisons import Comparisons
from worker.kafka.connection import Connections, explain
from worker.kafka.delivery import Delivery
from worker.kafka.documents import AuditRecord, Document, Headers, forwarded, matcher
from worker.kafka.exactly_once import ExactlyOnce
from worker.kafka.fetching import Fetcher
from worker.kafka.group import Group
from worker.kafka.intake import Intake
from worker.kafka.lease import Lease
from worker.kafka.partition import Job, Partition
from worker.kafka.progress import Progress
from worker.kafka.settings import RouteSettings
from worker.observe.health import Health
from worker.providers.gateway import GivenUp
from worker.runtime.calling import Patience
from worker.runtime.engine import Engine, Policy
from worker.runtime.events import Finished, Shadowed, Skipped
from worker.runtime.request import InvalidRequest, Request
from worker.runtime.result import Origin
from worker.runtime.shadows import Shadows

if TYPE_CHECKING:
    from worker.observe.traces import Traces

_RECORDS_PER_TURN = 100  # then the event loop gets a turn, however many records are skipped


class Route:
    def __init__(
        self,
        name: str,
        settings: RouteSettings,
        max_request_bytes: int,
        engine: Engine,
        connections: Connections,
        group: Group,
        health: Health,
        tasks: Supervisor,
    ) -> None:
        self.name = name
        self.settings = settings
        self.topics = settings.reads
        self.connections = connections
        self.group = group
        self.health = health
        self.tasks = tasks
        self.traces: Traces | None = None
        self.partitions: dict[Any, Partition] = {}
        self.releasing = False
        self.running = 0
        self._open = 0  # running, or with a document that is not yet safe
        self._bytes = 0
        self._stopping = False
        self._engine = engine
        self._intake = Intake(settings, max_request_bytes)
        self._forward = matcher(settings.forward_headers)
        allowed = matcher(settings.intents)
        self._policy = Policy(
            Patience.OUTAGES,
            None if "*" in settings.intents else lambda name: bool(allowed.match(name)),
            has_audit=bool(settings.audit),
        )
        self._turns: deque[Partition] = deque()
        self._loop = asyncio.get_running_loop()
        self._fill_due = False
        self._fill_timer: asyncio.TimerHandle | None = None
        exactly_once = connections.settings.delivery == "exactly_once"
        self.delivery: Delivery = ExactlyOnce(self) if exactly_once else AtLeastOnce(self)
        self.fetcher = Fetcher(self)
        self._comparisons = Comparisons(connections, settings.shadow) if settings.shadow else None
        self.shadows = Shadows(engine, settings.concurrency, self._compared)
        self.lease = Lease(group, connections.settings.session_timeout, tasks, self._look_again)

    def start(self) -> None:
        self.tasks.start(f"the poll loop of {self.name}", self.fetcher.run())
        self.delivery.start()
        if self._comparisons:
            self.tasks.start(f"the comparisons of {self.name}", self._comparisons.run())

    def _compared(self, event: Shadowed) -> None:
        if self._comparisons:
            self._comparisons.add(event)

    def subject(self, partition: Partition) -> str:
        return f"{partition.name} of {self.name}"

    def assigned(self, partitions: set[Any]) -> None:
        self.releasing = False
        self.lease.granted()
        for tp in self.partitions.keys() - partitions:
            self._drop_work(self.partitions.pop(tp))
        for tp in sorted(partitions):
            self.delivery.take_over(self.partitions.setdefault(tp, Partition(tp)))
        self._turns = deque(self.partitions.values())

    async def release(self, seconds: float) -> None:
        await self.delivery.release(seconds)

    def _look_again(self) -> None:
        self.fill_soon()
        for partition in self.partitions.values():
            if partition.ready:
                self.delivery.changed(partition)

    def stop_taking(self) -> None:
        self._stopping = True
        self.shadows.drop_all()

    def give_up_running(self) -> None:
        """Those records get no document, and stay uncommitted."""
        for partition in self.partitions.values():
            for job in partition.progress.open.values():
                self._stop_running(job, cancel=True)

    def rewind(self, partition: Partition, offset: int) -> None:
        self._drop_work(partition)
        partition.progress, partition.rewound = Progress(Checkpoint(offset)), True
        self.delivery.changed(partition)

    def _drop_work(self, partition: Partition) -> None:
        partition.chunk = None
        for job in list(partition.progress.open.values()):
            self.finish(job, delivered=False)

    def lag(self) -> Iterator[tuple[tuple[str, ...], float]]:
        for tp, partition in self.partitions.items():
            if partition.restored:
                yield (tp.topic, str(tp.partition)), partition.progress.backlog(partition.log_end)

    def oldest_age(self) -> float:
        firsts = [next(iter(p.progress.open.values()), None) for p in self.partitions.values()]
        return max([0.0, *(time.time() - job.timestamp for job in firsts if job)])

    def fill_soon(self) -> None:
        if not self._fill_due:
            self._fill_due = True
            self._loop.call_soon(self._guarded_fill)

    def fill_later(self, seconds: float) -> None:
        if self._fill_timer:
            self._fill_timer.cancel()
        self._fill_timer = self._loop.call_later(seconds, self.fill_soon)

    def _guarded_fill(self) -> None:
        self._fill_due = False
        try:
            if not self._stopping and self.fetcher.outputs_exist and self.delivery.can_publish:
                self._fill()
        except Exception as error:
            self.releasing = self._stopping = True
            self.tasks.died(f"the poll loop of {self.name}", error)

    def _has_room(self) -> bool:
        settings = self.settings
        return (
            self.running < settings.concurrency
            and self._open - self.running < settings.max_held
            and self._bytes < settings.max_bytes
        )

    def _fill(self) -> None:
        """Takes a record from each partition in turn, so that a long backlog starves no other."""
        if not self._has_room():
            return
        turns, empty = self._turns, 0
        if any(p.chunk and p.taking for p in turns) and not self.lease.holds():
            return
        for _ in range(_RECORDS_PER_TURN + len(turns)):
            if empty >= len(turns) or not self._has_room():
                break
            partition = turns[0]
            turns.rotate(-1)
            empty = 0 if partition.taking and self._take_from(partition) else empty + 1
        else:
            self.fill_soon()
        self.fetcher.ask()

    def _take_from(self, partition: Partition) -> bool:
        chunk = partition.chunk
        if chunk is None:
            return False
        try:
            record = chunk.next()
        except codes.KafkaError as error:
            self.health.report(self.subject(partition), explain(error, "decode a batch"))
            partition.chunk, partition.taking = None, False
            return False
        if record is None:
            partition.progress.passed(chunk.position)  # a last transaction marker is no backlog
            partition.chunk = None
            self.delivery.changed(partition)
        elif record.offset >= partition.progress.next_wanted:
            request = self._intake.request(record)  # before `take`, in case it raises
            if partition.progress.take(record.offset):
                self._start(partition, record, request)
        return record is not None

    def _start(
        self, partition: Partition, record: Any, request: Request | InvalidRequest | None
    ) -> None:
        if request is None:
            self._engine.events.notify(Skipped(self.name))
            self.delivery.changed(partition)
            return
        key, now = record.key, time.time()
        headers = forwarded(record.headers, self._forward) if record.headers else []
        size = len(record.value) + len(key or b"") + sum(len(v or b"") + len(k) for k, v in headers)
        timestamp = min(record.timestamp / 1000, now) if (record.timestamp or 0) > 0 else now
        ordered_by = key if self.settings.ordering == "key" else None
        job = Job(partition, record.offset, ordered_by, timestamp, size)
        job.queue_seconds = now - timestamp
        partition.add(job)
        self.running += 1
        self._open += 1
        self._bytes += size
        parent = self.traces and self.traces.parent(record.headers or ())
        job.task = self._loop.create_task(self._run(job, request, key, headers, parent))

    async def _run(
        self,
        job: Job,
        request: Request | InvalidRequest,
        key: bytes | None,
        headers: Headers,
        parent: Any,
    ) -> None:
        partition = job.partition
        origin = Origin(partition.tp.topic, partition.tp.partition, job.offset)
        try:
            if traces := self.traces:
                with traces.request(parent, origin, self.group.id, self.name) as span:
                    result, intent = await self._engine.handle(request, self._policy, origin, key)
                    headers = self._continuing(headers, traces.conclude(span, request, result))
            else:
                result, intent = await self._engine.handle(request, self._policy, origin, key)
            documents = [Document(result, key, headers, self.settings)]
            if intent and intent.level == "critical" and self.settings.audit:
                documents.append(AuditRecord(documents[0], request.written))
        except GivenUp:
            return
        except Exception as error:
            self.tasks.died(f"a request of {self.name}", error)
            return
        finally:
            still_wanted = self._stop_running(job, cancel=False)
        if still_wanted:
            job.documents = documents
            size = sum(document.size for document in documents)
            self._bytes += size - job.size
            job.size = size
            partition.has_run(job)
            self.delivery.changed(partition)
            if intent and isinstance(request, Request):
                self.shadows.follow(request, key, result)

    def _continuing(self, headers: Headers, traceparent: bytes) -> Headers:
        others = [header for header in headers if header[0].lower() != "traceparent"]
        return others + forwarded([("traceparent", traceparent)], self._forward)

    def _stop_running(self, job: Job, *, cancel: bool) -> bool:
        task, job.task = job.task, None
        if task:
            if cancel:
                task.cancel()
            self.running -= 1
            self.fill_soon()
        return task is not None

    def finish(self, job: Job, *, delivered: bool) -> None:
        """Its documents are safe, or, if not `delivered`, the record is another worker's."""
        if not job.partition.holds(job):
            return
        self._stop_running(job, cancel=True)
        job.partition.remove(job)
        self._open -= 1
        self._bytes -= job.size
        self.fill_soon()
        if delivered:
            self._engine.events.notify(
                Finished(job.documents[0].result, self.name, job.queue_seconds)
            )
