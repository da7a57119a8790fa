"""Reads a backlog, or windows of it, and sorts what it finds. It calls no model."""

import random
import time
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec import UNSET
from msgspec.structs import replace

from worker.catalog.intent import Intent
from worker.evaluation.backlog.population import Found
from worker.evaluation.backlog.windows import Window, place_windows
from worker.kafka.backlog import Backlog
from worker.records.intake import Intake
from worker.records.reading import Skip
from worker.records.record import Record
from worker.runtime.engine import Engine
from worker.runtime.memory import Memory
from worker.runtime.request import Request
from worker.runtime.result import Origin

_PILOT = 256  # offsets
_BYTES, _BYTES_A_RECORD = 256 * 1024 * 1024, 2048  # whichever allows more is read
_SPARSEST = 0.02  # records for each offset. The pilot may have missed where they are
_ATTACHMENT_TOKENS, _ATTACHED_BYTES_A_TOKEN = 1000, 100  # no more than a way to rank them


class Subject(NamedTuple):
    """What is projected: an intent as `serve` would run it, or all its requests on one version."""

    intent: Intent
    is_pinned: bool

    @property
    def label(self) -> str:
        return self.intent.name + f"@{self.intent.version}" * self.is_pinned


@dataclass
class Findings:
    """About one subject. The sums are estimates for the whole backlog."""

    found: list[Found] = field(default_factory=list)
    versions: dict[str, Intent] = field(default_factory=dict)
    not_run: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    deadlines: list[tuple[float, float]] = field(default_factory=list)  # each with its weight


class Survey:
    def __init__(
        self, backlog: Backlog, intake: Intake, engine: Engine, subjects: Sequence[Subject]
    ) -> None:
        self.backlog = backlog
        self.windows: list[Window] = []
        self.records = Counter[int]()  # by window
        self.bytes = 0  # of those
        self.findings = {subject: Findings() for subject in subjects}
        self.not_run = defaultdict[str, float](float)  # of records that are no request
        self.other_intents = defaultdict[str, float](float)
        self._intake = intake
        self._engine = engine
        self._snapshot = engine.catalog.snapshot
        self._prompt_bytes: dict[Intent, int] = {}
        self._each_bytes = 0.0

    async def read(self, records: int, has_memory: bool, advance: Callable[[], None]) -> None:
        """About that many, and fewer if they are large. Raises WorkerError."""
        chance = random.Random(0)
        lengths = [len(stretch.offsets) for stretch in self.backlog.stretches]
        pilot = place_windows(lengths, _PILOT, chance)
        count = size = 0.0
        async for n, record in self._records_in(pilot):
            count += pilot[n].weight
            size += pilot[n].weight * len(record.value or b"")
        offsets = max(sum(lengths), 1)
        self._each_bytes = max(size / offsets, 1)
        by_bytes = max(_BYTES, records * _BYTES_A_RECORD) / self._each_bytes
        by_count = records / max(count / offsets, _SPARSEST)
        self.windows = place_windows(lengths, int(min(by_bytes, by_count)), chance)
        async for n, record in self._records_in(self.windows):
            self.records[n] += 1
            self.bytes += len(record.value or b"")
            await self._sort(n, record, has_memory)
            advance()

    async def _records_in(self, windows: list[Window]) -> AsyncIterator[tuple[int, Record]]:
        for n, window in enumerate(windows):
            for part in window.parts:
                async for record in self.backlog.records(window.stretch, part, self._each_bytes):
                    yield n, record

    async def request_of(self, subject: Subject, found: Found) -> Request | None:
        """Fetched again, to be run. None if retention or compaction has taken it since."""
        tp = self.backlog.stretches[self.windows[found.window].stretch].tp
        record = await self.backlog.scanner.record_at(origin := Origin(*tp, found.offset))
        request = (await self._intake.load_and_read(record)).outcome if record else None
        if not isinstance(request, Request):
            return None
        # Calls are told apart by the id, and producers may use one twice.
        definition = self.findings[subject].versions[found.version]
        return replace(request, id=origin.label, definition=definition, deadline=None)

    async def _sort(self, window: int, record: Record, has_memory: bool) -> None:
        request = (await self._intake.load_and_read(record)).outcome
        weight = self.windows[window].weight
        if not isinstance(request, Request):
            self.not_run["skipped" if isinstance(request, Skip) else "invalid_request"] += weight
            return
        name = request.intent.lower()
        subjects = [one for one in self.findings if one.intent.name.lower() == name]
        if not subjects and name in self._snapshot:
            self.other_intents[self._snapshot.find(name).name] += weight
        elif not subjects:
            self.not_run["unknown_intent"] += weight
        for subject in subjects:
            findings = self.findings[subject]
            if isinstance(run := self._run_of(request, subject), str):
                findings.not_run[run] += weight
                continue
            intent, size = run
            plans = self._engine.plans(findings.versions.setdefault(intent.version, intent))
            is_remembered = has_memory and all(plan.remembers for plan in plans)
            key = Memory.key(plans[0], request) if is_remembered else None
            findings.found.append(Found(window, record.origin.offset, size, intent.version, key))
            if request.deadline is not None:
                findings.deadlines.append((request.deadline, weight))

    def _run_of(self, request: Request, subject: Subject) -> tuple[Intent, int] | str:
        """The definition that it would get and its size, or why it would need no call."""
        may_run = self._intake.policy.may_run
        if subject.is_pinned and (not may_run or may_run(request.intent)):
            request = replace(request, definition=subject.intent)
        if failure := self._engine.refusal_of(request, self._intake.policy):
            return failure.reason
        if request.deadline is not None and request.deadline <= time.time():
            return "expired"
        if request.answer is not UNSET:
            return "answered"
        intent = request.definition or self._snapshot.resolve(
            request.intent, request.version, key=request.canary_key
        )
        try:
            question = intent.user_turn(request.input, bool(request.attachments))
        except Exception:  # a template may raise anything
            return "invalid_request"
        size = (self._prompt_of(intent) + len(question.encode(errors="replace"))) // 4 + 1
        for attachment in request.attachments:
            size += _ATTACHMENT_TOKENS + len(attachment.data or "") // _ATTACHED_BYTES_A_TOKEN
        return intent, size

    def _prompt_of(self, intent: Intent) -> int:
        if intent not in self._prompt_bytes:
            plan = self._engine.plans(intent)[0]
            prefix = plan.answer_format(plan.target).prefix
            texts = prefix.system, *(turn.text for turn in prefix.examples)
            self._prompt_bytes[intent] = sum(len(text.encode(errors="replace")) for text in texts)
        return self._prompt_bytes[intent]
