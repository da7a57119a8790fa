"""One redrive: read the failures, strike out what is settled, and send or write the rest."""

import math
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, closing
from typing import BinaryIO

import msgspec

from worker.errors import WorkerError
from worker.formats import strictjson
from worker.kafka.connection import Connections
from worker.kafka.redrive.choosing import (
    MARK,
    Choice,
    Failed,
    Subject,
    label,
    read_document,
    rewritten,
)
from worker.kafka.redrive.ledger import Ledger
from worker.kafka.redrive.report import Report
from worker.kafka.redrive.resending import Outgoing, Resender
from worker.kafka.redrive.scanning import Losses, Scanner
from worker.kafka.sending import in_words, reading
from worker.runtime.result import IntentRef, Origin

_CLOCK_SKEW = 60.0  # between a worker, which dates a failure, and whoever dates a mark


class _Verdict(msgspec.Struct):
    """As little of a document as tells a success, since results are many."""

    success: bool
    origin: Origin
    intent: IntentRef


_read_verdict = msgspec.json.Decoder(_Verdict).decode


class Redrive:
    """Raises WorkerError. `report` then holds what was done up to that point."""

    def __init__(
        self, connections: Connections, subject: Subject, choice: Choice, report: Report
    ) -> None:
        self._connections = connections
        self._subject = subject
        self._route = subject.route
        self._choice = choice
        self._report = report
        self._lost_until = -math.inf

    @asynccontextmanager
    async def _failures_read(self, *more_topics: str) -> AsyncIterator[None]:
        route = self._route
        topics = list(dict.fromkeys([route.failures, *route.reads, *more_topics]))
        with (
            in_words(self._connections, f"read {' and '.join(topics)}"),
            closing(Ledger(route.reads)) as self._ledger,
        ):
            async with reading(self._connections, topics) as consumer:
                self._scanner = Scanner(self._connections, consumer)
                for tp, end in (await self._scanner.ends(route.failures)).items():
                    async for record in self._scanner.records(tp, end):
                        if why := self._take(record):
                            self._report.passed_over[why] += 1
                yield

    def _take(self, record: object) -> str | None:
        """Why the record was passed over, if it was."""
        result = read_document(record)
        if result is None or result.success:
            return "not_a_failure"
        failed = self._subject.failed(result, record)
        if not self._subject.owns(failed):
            return "other_route"
        for twin in self._subject.twins(failed.origin.topic):
            self._report.note(
                f"The route '{twin}' shares {failed.origin.topic} and {self._route.failures}: "
                "failures of an intent that both may run cannot be told apart."
            )
        before = self._ledger.chosen
        is_first = self._ledger.add(failed, self._choice.takes(failed))
        if self._ledger.chosen > before:
            return None
        return "not_chosen" if is_first else "repeat"

    async def _read_marks(self) -> None:
        """Past open transactions too: committed marks may lie behind one."""
        for topic in self._subject.request_topics:
            for tp, end in (await self._scanner.ends(topic, past_open_transactions=True)).items():
                losses = Losses()
                async for record in self._scanner.records(tp, end, losses):
                    for name, value in record.headers:
                        if name == MARK and value:
                            self._ledger.was_sent(value)
                if topic == self._subject.target:
                    self._lost_until = max(self._lost_until, losses.until)

    async def _read_successes(self) -> None:
        for tp, end in (await self._scanner.ends(self._route.results)).items():
            async for record in self._scanner.records(tp, end):
                try:
                    verdict = _read_verdict(record.value)
                except (ValueError, TypeError, RecursionError):
                    continue
                if verdict.success:
                    self._ledger.succeeded(verdict.origin, verdict.intent.name)

    async def _origin_stands(self, failed: Failed) -> bool:
        record = await self._scanner.record_at(failed.origin)
        return record is not None and self._subject.compare(failed, record)

    async def _completed(self) -> AsyncIterator[tuple[Failed, str | None, bool]]:
        """Each chosen failure with its request, or with why it goes no further; and whether
        a mark for it would still be there."""
        target = self._subject.target
        for failed, settled in self._ledger.in_order():
            on_target = failed.origin.topic == target
            looked_for = failed.needs_origin or (on_target and failed.request and not settled)
            stands = bool(looked_for) and await self._origin_stands(failed)
            if not self._choice.takes_intent(failed.intent):  # only its origin could tell
                self._report.passed_over["not_chosen"] += 1
                continue
            # A mark follows its origin in the same partition with the same key, so neither
            # retention nor compaction removes it first. On another topic only time can tell.
            sure = stands if on_target else failed.at > self._lost_until + _CLOCK_SKEW
            yield failed, settled or (None if failed.request else failed.obstacle), sure

    def _outgoing(self, failed: Failed, sure: bool, room: int) -> Outgoing | str:
        """The record to send, or the outcome in its place."""
        request, origin, target = failed.read_request(), failed.origin, self._report.target
        written = rewritten(request, self._choice, time.time())
        if written is None:
            return "expired"
        stays = (target, origin.partition) in self._scanner.partitions(origin.topic)
        outgoing = Outgoing(
            failed.reason,
            strictjson.encode(written),
            failed.key,
            [*failed.headers, (MARK, label(origin).encode())],
            origin.partition if stays else None,
        )
        if outgoing.size > room or len(outgoing.value) > self._subject.max_request_bytes:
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
        for name, other in self._subject.others.items():
            if target in other.reads:
                report.note(f"The route '{name}' also reads {target}, and gets these as well.")
        async with self._failures_read(self._route.results), AsyncExitStack() as stack:
            if not self._ledger.chosen:
                return
            room, resender = await self._scanner.room(target), None
            if not report.dry_run:
                if transactional and await self._scanner.is_embedded():
                    transactional = False
                    report.note("On the embedded cluster, run one redrive at a time.")
                resender = Resender(self._connections, target, room, transactional, self._sent)
                stack.push_async_callback(resender.close)
                await resender.open()  # before the marks are read, which another may be adding to
            await self._read_marks()
            if self._ledger.has_unsettled():
                await self._read_successes()
            async for failed, outcome, sure in self._completed():
                outgoing = outcome or self._outgoing(failed, sure, room)
                if isinstance(outgoing, str):
                    report.count(failed.reason, outgoing)
                elif resender:
                    await resender.add(outgoing)
                else:
                    report.count(failed.reason, "would_send")
            if resender:
                await resender.flush()

    def _sent(self, outgoing: Outgoing) -> None:
        self._report.count(outgoing.reason, "sent")

    async def write_cases(self, file: BinaryIO | None) -> None:
        """With no file they are only counted."""
        first_intent = None
        async with self._failures_read():
            async for failed, outcome, _ in self._completed():
                self._report.count(failed.reason, outcome or self._write_case(failed, file))
                if not outcome and failed.intent:
                    first_intent = first_intent or failed.intent.casefold()
                    if failed.intent.casefold() != first_intent:
                        self._report.note("These are of several intents. --intent chooses one.")

    def _write_case(self, failed: Failed, file: BinaryIO | None) -> str:
        request = failed.read_request()
        if request.attachments:
            return "has_attachments"
        row = strictjson.encode({"input": request.input, "id": request.id})
        if not self._ledger.is_new(row):
            return "same_case"
        if file is None:
            return "would_write"
        try:
            file.write(row + b"\n")
            file.flush()
        except OSError as error:  # or it would be put down to the broker
            raise WorkerError(f"{file.name} cannot be written: {error.strerror}.") from None
        return "written"
