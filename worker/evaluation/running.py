"""Runs every version on every case, and keeps a provider's trouble out of the scores."""

import asyncio
import itertools
from collections.abc import Callable, Sequence
from typing import Any

from msgspec.structs import replace

from worker.catalog.intent import Intent
from worker.checks.issues import Issue
from worker.evaluation.cases import Case
from worker.providers.calls import Cause
from worker.runtime.engine import Engine
from worker.runtime.policy import EVALUATION
from worker.runtime.result import Result

Results = list[Result[Any]]  # of one case, a result for each version


class OutageError(Exception):
    """The provider cannot serve, so there is nothing to score."""


def _provider_issue(result: Result[Any]) -> Issue | None:
    """The provider's error that a failed run ended on."""
    issues = [i for i in result.issues if i.source != "guardrail" and i.code != "tool_called"]
    return issues[-1] if result.failure and issues and issues[-1].source == "provider" else None


def unanswered(result: Result[Any]) -> str | None:
    """The cause, for a run that failed through no fault of the version or the case."""
    if result.failure and result.failure.reason == "over_budget":
        return result.failure.summary
    issue = _provider_issue(result)
    if issue is None or issue.code == Cause.BAD_REQUEST.value:
        return None
    is_own_limit = result.outcome == "timeout" and issue.code == Cause.TIMEOUT.value
    return None if is_own_limit else issue.message


async def run_all(
    engine: Engine,
    versions: Sequence[Intent],
    cases: Sequence[Case],
    concurrency: int,
    on_result: Callable[[Case, Result[Any]], None],
) -> list[Results]:
    """Raises OutageError."""
    # Case by case, so that a provider's slow minute falls on all versions alike.
    jobs = itertools.product(range(len(cases)), range(len(versions)))
    done: dict[tuple[int, int], Result[Any]] = {}

    async def work() -> None:
        for case, version in jobs:
            request = replace(cases[case].request, definition=versions[version])
            handled = await engine.submit(request, EVALUATION)
            if handled.outage:
                raise OutageError(handled.outage)
            done[case, version] = handled.result
            on_result(cases[case], handled.result)

    try:
        async with asyncio.TaskGroup() as group:
            for _ in range(min(concurrency, len(cases) * len(versions))):
                group.create_task(work())
    except* OutageError as outages:
        raise outages.exceptions[0] from None
    rows = [[done[case, version] for version in range(len(versions))] for case in range(len(cases))]
    # A few cases are too few to open a circuit, and a parameter that is refused never opens one.
    for results in zip(*rows, strict=True):
        issue = next(filter(None, map(_provider_issue, results)), None)
        if issue and not any(result.attempts for result in results):
            raise OutageError(issue.message)
    if all(any(map(unanswered, row)) for row in rows):
        raise OutageError(next(filter(None, map(unanswered, rows[0]))))
    return rows
