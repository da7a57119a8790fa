"""What the steps of one `learn` share."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from statistics import mean
from typing import Protocol

from worker.catalog.intent import Intent
from worker.evaluation.learn import suspects, wording
from worker.evaluation.learn.lessons import Lesson
from worker.evaluation.learn.report import Report, Spend, Stage, StageName, Tried, certify
from worker.providers.calls import Reply
from worker.providers.upstream import Target
from worker.runtime.engine import Engine


class UnsupportedError(Exception):
    """The cases cannot support what the intent asks for. The message says what to do."""


class DryRunError(Exception):
    """The next step would call a provider."""


class Audience(Protocol):
    def tell(self, text: str) -> None: ...

    def step(self, title: str, total: int | None) -> AbstractContextManager[Callable[[], None]]:
        """Yields the function that advances it by one."""


@dataclass(frozen=True)
class Options:
    kept_in: Path  # the folder for the model's answers, until they have served
    sample: int | None = None  # the most cases to ask the model about
    concurrency: int = 16
    dry_run: bool = False


@dataclass(eq=False)
class Course:
    """The steps fill in `report` as they go, so it is worth reading even if one raises."""

    engine: Engine
    intent: Intent
    options: Options
    audience: Audience
    report: Report
    lessons: list[Lesson] = field(default_factory=list)  # in the order of the file's vectors
    example_tokens: float = 0  # of the examples that a request gets

    def note(self, text: str) -> None:
        self.report.notes.append(text)

    def announce(self, what: str, spend: Spend) -> None:
        """Before anything is paid for. Raises DryRunError."""
        self.audience.tell(f"{what} will take about {wording.spend(spend)}.")
        if self.options.dry_run:
            raise DryRunError

    def estimate(self, like: Sequence[Lesson], runs: int, escalated: bool = False) -> Spend:
        """Of that many runs which pass their first attempt, at four characters to a token."""
        intent, plan = self.intent, self.engine.plan(self.intent)
        target = plan.escalation if escalated and plan.escalation else plan.target
        stable = plan.answer_format(target, escalated).call((), (), 0).estimate_input_tokens()
        asked = mean(len(intent.user_turn(one.case.request.input, True)) for one in like) / 4
        answered = mean(len(one.expectation) for one in like) / 4 + 4
        calls = runs * (plan.samples + bool(plan.judge))
        return spend_on(
            target, calls, calls * (stable + self.example_tokens + asked), calls * answered
        )

    def certify(
        self, name: StageName, tried: Sequence[Tried], max_error: float, sampled: float = 1
    ) -> Stage:
        """`sampled` is the share that was tried, of the cases that could have been."""
        report, behind = self.report, round(sampled * len(self.lessons))
        report.stages.append(stage := certify(name, tried, max_error, self.intent.shape, behind))
        stage.is_sample = sampled < 1
        listed = {one.where for one in report.suspects}
        report.suspects += [s for s in suspects.by_answers(stage, tried) if s.where not in listed]
        return stage


def spend_on(target: Target, calls: int, sent: float, received: float) -> Spend:
    reply = Reply("", "stop", round(sent), round(received))
    return Spend(calls, round(sent + received), target.price.of(reply) if target.price else None)


def threshold_of(stage: Stage) -> float:
    if stage.threshold is None:
        raise UnsupportedError(wording.no_threshold(stage))
    return stage.threshold
