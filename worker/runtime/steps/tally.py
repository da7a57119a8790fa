"""The runs of one request's steps, put together as parts of its one document. No I/O."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from worker.checks.issues import Issue
from worker.runtime.result import Answerer, Attempt, Result, Stop

_BY_COST: tuple[Answerer, ...] = ("model", "specialist", "memory")


class Ran(NamedTuple):
    label: str  # the step's id, under `each` with the item's index
    result: Result[Any]


def answerer_of(runs: Sequence[Ran]) -> Answerer:
    return min(
        (run.result.answered_by or "model" for run in runs), key=_BY_COST.index, default="model"
    )


def attempts_of(runs: Sequence[Ran]) -> Iterator[Attempt]:
    for run in runs:
        for attempt in run.result.attempts:
            yield replace(attempt, step=_within(run.label, attempt.step))


def issues_of(runs: Sequence[Ran], failed: Ran | None) -> Iterator[Issue]:
    """Those of the run that failed come last. The runs that it cut short leave only warnings."""
    for run in sorted(runs, key=lambda run: run is failed):
        for issue in run.result.issues:
            if run.result.success or run is failed or issue.severity == "warn":
                yield replace(issue, step=_within(run.label, issue.step))


def step_failed(label: str, stop: Stop) -> Stop:
    summary = f"The step '{label}' failed. {stop.failure.summary}"
    return Stop(stop.failure.reason, summary, *stop.issues)


def _within(label: str, inner: object) -> str:
    return f"{label}/{inner}" if isinstance(inner, str) else label
