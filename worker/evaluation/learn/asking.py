"""Asks the model about cases, to see how its confidence goes with being right."""

import contextlib
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from worker.catalog.intent import Intent
from worker.evaluation import scoring
from worker.evaluation.cases import Case
from worker.evaluation.learn.lessons import Lesson
from worker.evaluation.running import OutageError, run_all, unanswered
from worker.formats import strictjson
from worker.runtime.billing import NO_LOGPROBS
from worker.runtime.engine import Engine
from worker.runtime.policy import EVALUATION
from worker.runtime.result import Result, Usage

_KEPT_FOR = 86400.0
Question = tuple[Lesson, int | None]  # with the attempt at which it is escalated, if it starts so


class Outcome(msgspec.Struct, frozen=True):
    case: int  # its digest
    escalated_at: int | None  # as in the request
    attempts: int  # the number of the last
    confidence: float | None  # None for a failure
    value: Any
    right: bool


class Asker:
    """Outcomes are kept in `file` until `forget`, so a `learn` that is stopped, or that is run
    again with a looser bound, pays for none of them twice."""

    def __init__(self, engine: Engine, intent: Intent, file: Path, concurrency: int) -> None:
        self.usages: list[Usage] = []
        self._engine = engine
        self._intent = intent
        self._file = file
        self._concurrency = concurrency
        self._known: dict[tuple[int, int | None], Outcome] = {}
        with contextlib.suppress(OSError):
            for stale in file.parent.glob("*.jsonl"):
                if time.time() - stale.stat().st_mtime > _KEPT_FOR:
                    stale.unlink()
            for line in file.read_bytes().splitlines():
                with contextlib.suppress(ValueError):  # the last may be cut off
                    kept = msgspec.convert(strictjson.loads(line), Outcome)
                    self._known[kept.case, kept.escalated_at] = kept

    def forget(self) -> None:
        with contextlib.suppress(OSError):
            self._file.unlink()
            self._file.parent.rmdir()

    def outcome(self, lesson: Lesson, escalated_at: int | None = None) -> Outcome | None:
        """None until it is asked, and where the provider failed on it or a budget was spent."""
        return self._known.get((lesson.digest, escalated_at))

    async def ask(self, questions: Sequence[Question], advance: Callable[[], None]) -> None:
        """Raises OutageError."""
        cases = [
            replace(one.case, request=replace(one.case.request, for_model=True, escalated_at=at))
            for one, at in questions
        ]
        digests = {id(case): one.digest for case, (one, _) in zip(cases, questions, strict=True)}

        def keep(case: Case, result: Result[Any]) -> None:
            self.usages.append(result.usage)
            advance()
            if any(NO_LOGPROBS in issue.message for issue in result.issues):
                raise OutageError(result.issues[-1].message)
            if not unanswered(result):
                self._keep(digests[id(case)], case, result)

        for first in cases[:1]:  # alone, so that a model with no log-probabilities costs one call
            request = replace(first.request, definition=self._intent)
            keep(first, (await self._engine.submit(request, EVALUATION)).result)
        if rest := cases[1:]:
            await run_all(self._engine, [self._intent], rest, self._concurrency, keep)

    def _keep(self, digest: int, case: Case, result: Result[Any]) -> None:
        outcome = Outcome(
            digest,
            case.request.escalated_at,
            result.attempts[-1].number if result.attempts else 0,
            result.confidence if result.success else None,
            result.value,
            bool(scoring.is_right(case, result, self._intent.shape.root)),
        )
        self._known[digest, outcome.escalated_at] = outcome
        with contextlib.suppress(OSError):  # a folder that cannot be written only loses the saving
            self._file.parent.mkdir(parents=True, exist_ok=True)
            with self._file.open("ab") as file:
                file.write(b"\n" + strictjson.encode(outcome))
