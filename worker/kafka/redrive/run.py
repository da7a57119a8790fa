"""One redrive: read the failures, strike out what is settled, and send or write the rest."""

import math
import time
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, closing
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol

import msgspec

from worker.formats import strictjson
from worker.kafka.client.cluster import Cluster
from worker.kafka.redrive.choosing import (
    ANSWER_MARK,
    MARK,
    Choice,
    Failed,
    RedrivenRoute,
    answer_mark,
    rewritten,
)
from worker.kafka.redrive.ledger import Ledger
from worker.kafka.redrive.losses import Losses
from worker.kafka.redrive.report import Report
from worker.kafka.redrive.resending import Resender
from worker.kafka.redrive.superseding import superseded
from worker.kafka.scanning import scanning
from worker.records.corrections import Row
from worker.records.documents import read_document
from worker.records.intake import Intake
from worker.records.record import Outgoing, Record
from worker.runtime.result import IntentRef, Origin

_CLOCK_SKEW = 60.0  # between a worker, which dates a failure, and whoever dates a mark


class Answers(Protocol):
    """A person's, to some failures."""

    @property
    def lines(self) -> Mapping[Origin, int]: ...

    def read(self, intents: Mapping[Origin, tuple[str, str | None]]) -> dict[Origin, Any]:
        """Given the name and the pinned version that each request has."""


class _Success(msgspec.Struct):
    """As little of a document as tells a success, since results are many."""

    success: bool
    origin: Origin
    intent: IntentRef


_read_success = msgspec.json.Decoder(_Success).decode


@dataclass(eq=False)
class Redrive:
    """Raises WorkerError. `report` then holds what was done up to that point."""

    _cluster: Cluster
    _redriven: RedrivenRoute
    _intake: Intake
    _choice: Choice
    _report: Report
    _answers: Answers | None = None  # with them, only the failures that they answer are sent
    _found: set[Origin] = field(default_factory=set)  # of those failures
    _values: dict[Origin, Any] = field(default_factory=dict)  # of those answers
    _ids: set[str] = field(default_factory=set)  # of the chosen ones, those that were found
    _lost_until: float = -math.inf  # marks written before then may be gone from the target

    @asynccontextmanager
    async def _failures_read(self, *more_topics: str) -> AsyncIterator[None]:
        route = self._redriven.route
        topics = list(dict.fromkeys([route.failures, *route.reads, *more_topics]))
        with closing(Ledger(route.reads)) as self._ledger:
            async with scanning(self._cluster, topics) as self._scanner:
                for tp, end in (await self._scanner.ends(route.failures)).items():
                    async for record in self._scanner.records(tp, 0, end):
                        if why := self._add_failure(record):
                            self._report.passed_over[why] += 1
                for request_id in sorted(set(self._choice.ids) - self._ids):
                    self._report.note(f"The route has no failure with the id '{request_id}'.")
                yield

    def _add_failure(self, record: Record) -> str | None:
        """Why the record was passed over, if it was."""
        result = read_document(record)
        if result is None or result.success:
            return "not_a_failure"
        failed = self._redriven.failed(result, record)
        if not self._redriven.owns(failed):
            return "other_route"
        for other in self._redriven.sharing_routes(failed.origin.topic):
            self._report.note(
                f"The route '{other}' shares {failed.origin.topic} and {record.origin.topic}: "
                "failures of an intent that both may run cannot be told apart."
            )
        if self._choice.ids:
            self._ids |= {failed.id, failed.origin.label}.intersection(self._choice.ids)
        before = self._ledger.chosen
        if is_answered := self._answers is not None and failed.origin in self._answers.lines:
            self._found.add(failed.origin)
        is_wanted = self._choice.takes(failed) and (is_answered or not self._answers)
        is_first = self._ledger.add(failed, is_wanted)
        if self._ledger.chosen > before:
            return None
        return "not_chosen" if is_first else "repeat"

    async def _read_marks(self) -> None:
        """Past open transactions too: committed marks may lie behind one.

        An answer is sent unless it is the last one that was sent for its failure.
        """
        answered = {
            origin.label.encode(): answer_mark(origin, v) for origin, v in self._values.items()
        }
        last: dict[bytes, tuple[float, bytes]] = {}
        for topic in self._redriven.request_topics:
            for tp, end in (await self._scanner.ends(topic, committed=False)).items():
                losses = Losses()
                async for record in self._scanner.records(tp, 0, end, losses.follow):
                    for name, value in record.headers:
                        if name == MARK and value and not self._answers:
                            self._ledger.settle(value, "already_sent")
                        elif name == ANSWER_MARK and value:
                            label = value.partition(b" ")[0]
                            if label in answered and record.timestamp >= last.get(label, (0,))[0]:
                                last[label] = record.timestamp, value
                losses.reach(end)
                if topic == self._redriven.target:
                    self._lost_until = max(self._lost_until, losses.until)
        for label, (_, mark) in last.items():
            if mark == answered[label]:
                self._ledger.settle(label, "already_sent")

    async def _read_successes(self) -> None:
        for tp, end in (await self._scanner.ends(self._redriven.route.results)).items():
            async for record in self._scanner.records(tp, 0, end):
                try:
                    document = _read_success(record.value)  # type: ignore[arg-type]
                except (ValueError, TypeError, RecursionError):
                    continue
                if document.success:
                    self._ledger.succeeded(document.origin, document.intent.name)

    async def _origin_matches(self, failed: Failed) -> bool:
        if (record := await self._scanner.record_at(failed.origin)) is None:
            return False
        read = await self._intake.load_and_read(record)
        return self._redriven.compare(failed, record, read.outcome)

    async def _strike_out_superseded(self) -> None:
        if self._choice.skip_superseded:
            unsettled = (failed for failed, settled in self._ledger.in_order() if not settled)
            async for label, is_sure in superseded(self._scanner, self._intake, unsettled):
                if is_sure or not self._choice.send_unsure:
                    self._ledger.settle(label, "superseded" if is_sure else "unsure")

    async def _chosen_failures(self) -> AsyncIterator[tuple[Failed, str | None, bool]]:
        """Each with the outcome that keeps it from being sent, if any, and with whether the mark
        of an earlier redrive of it would surely still be on the topic."""
        target = self._redriven.target
        for failed, settled in self._ledger.in_order():
            on_target = failed.origin.topic == target
            looked_for = failed.needs_origin or (on_target and failed.request and not settled)
            matches = bool(looked_for) and await self._origin_matches(failed)
            if not self._choice.takes_intent(failed.intent):  # only its origin could tell
                self._report.passed_over["not_chosen"] += 1
                continue
            # A mark follows its origin in the same partition with the same key, so neither
            # retention nor compaction removes it first. On another topic only time can tell.
            sure = matches if on_target else failed.at > self._lost_until + _CLOCK_SKEW
            obstacle = None if failed.request else failed.obstacle
            yield (
                failed,
                (obstacle or settled) if settled == "unsure" else (settled or obstacle),
                sure,
            )

    async def _read_answers(self, answers: Answers) -> None:
        """All of them, so that a cell which cannot be read stops the redrive at its start."""
        intents = {}
        for failed, _ in self._ledger.in_order():
            if failed.needs_origin:
                await self._origin_matches(failed)
            if failed.request and (request := failed.read_request()):
                intents[failed.origin] = (
                    request.intent,
                    None if self._choice.unpin else request.version,
                )
        self._values = answers.read(intents)
        for _ in answers.lines.keys() - self._found:
            self._report.count("unknown", "no_failure")

    def _outgoing(self, failed: Failed, sure: bool, room: int) -> Outgoing | str:
        """The record to send, or the outcome in its place."""
        request, origin, target = failed.read_request(), failed.origin, self._report.target
        if request.answer is not msgspec.UNSET and not self._answers:
            return "has_answer"
        written = rewritten(request, self._choice, time.time())
        if written is None:
            return "expired"
        marks = [(MARK, origin.label.encode())]
        if self._answers:
            if origin not in self._values:
                return "no_answer"
            written["answer"] = self._values[origin]
            marks.append((ANSWER_MARK, answer_mark(origin, written["answer"])))
        partitions = self._scanner.reader.partitions(origin.topic)
        outgoing = Outgoing(
            failed.key,
            strictjson.encode(written),
            [*failed.headers, *marks],
            origin.partition if (target, origin.partition) in partitions else None,
        )
        if outgoing.size > room or len(outgoing.value) > self._redriven.max_request_bytes:
            return "too_large"
        if not sure:
            if not self._choice.send_unsure:
                return "unsure"
            self._report.note("Some of these may have been redriven before (--send-unsure).")
        if written.get("version") is not None:
            self._report.note("Pinned versions are kept. --unpin asks for the current one.")
        return outgoing

    async def send(self, transactional: bool = True) -> None:
        report, target = self._report, self._report.target
        for name, other in self._redriven.others.items():
            if target in other.reads:
                report.note(f"The route '{name}' also reads {target}, and gets these as well.")
        async with self._failures_read(self._redriven.route.results), AsyncExitStack() as stack:
            if self._answers:
                await self._read_answers(self._answers)
            if not self._ledger.chosen:
                return
            room, resender = await self._scanner.reader.max_message_bytes(target), None
            if not report.dry_run:
                # librdkafka writes transaction markers with no checksum, which stop a reader.
                if transactional and self._scanner.reader.is_embedded:
                    transactional = False
                    report.note("On the embedded cluster, run one redrive at a time.")
                name = f"{self._cluster.settings.group_id}:redrive:{target}"
                producer = self._cluster.producer(name if transactional else None)
                resender = Resender(producer, target, room, partial(report.count, outcome="sent"))
                stack.push_async_callback(resender.close)
                await resender.open()  # before the marks are read, which another may be adding to
            await self._read_marks()
            if self._ledger.has_unsettled():
                await self._read_successes()
                await self._strike_out_superseded()
            async for failed, outcome, sure in self._chosen_failures():
                outgoing = outcome or self._outgoing(failed, sure, room)
                if isinstance(outgoing, str):
                    report.count(failed.reason, outgoing)
                elif resender:
                    await resender.add(failed.reason, outgoing)
                else:
                    report.count(failed.reason, "would_send")
            if resender:
                await resender.flush()

    async def write_cases(self, write: Callable[[Iterator[Row]], None] | None) -> None:
        """Without `write` they are only counted."""
        first_intent = None
        async with self._failures_read():
            await self._strike_out_superseded()
            async for failed, outcome, _ in self._chosen_failures():
                self._report.count(failed.reason, outcome or self._keep_case(failed, bool(write)))
                if not outcome and failed.intent:
                    first_intent = first_intent or failed.intent.casefold()
                    if failed.intent.casefold() != first_intent:
                        self._report.note("These are of several intents. --intent chooses one.")
            if write:
                write(self._ledger.cases())

    def _keep_case(self, failed: Failed, is_written: bool) -> str:
        request = failed.read_request()
        draft = strictjson.loads(failed.draft, 2 * strictjson.MAX_DEPTH)
        whose = request.context, request.tenant, failed.key
        same = request.id, request.input, request.attachments, request.intent.casefold(), *whose
        row = Row(request.input, request.id, draft, failed.origin, request.attachments)
        if not self._ledger.keep_case(same, row):
            return "same_case"
        return "written" if is_written else "would_write"
