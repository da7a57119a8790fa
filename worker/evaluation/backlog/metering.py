"""Runs a sample, and notes what each run took as `serve` would be charged for it."""

import asyncio
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from worker.evaluation.running import OutageError, unanswered
from worker.providers.calls import Cause
from worker.runtime.engine import Engine
from worker.runtime.events import Embedded, Event, ModelCalled
from worker.runtime.policy import EVALUATION
from worker.runtime.request import Request
from worker.runtime.result import Result


class Measure(NamedTuple):
    name: str
    of: str = ""  # the provider or budget whose limits it counts against


COST, CALLS, SECONDS = Measure("cost"), Measure("model_calls"), Measure("seconds")
INPUT, OUTPUT = Measure("input_tokens"), Measure("output_tokens")
Amounts = defaultdict[Measure, float]  # NaN where unknown, which every sum then is too


class Metered(NamedTuple):
    result: Result[Any]
    amounts: Amounts
    paid: float  # for the run itself, which made ordinary calls
    unpriced: set[str]  # the models that it called, and that have no price


def _known(amount: float | None) -> float:
    return math.nan if amount is None else amount


async def run_metered(
    engine: Engine, requests: Sequence[Request], concurrency: int, advance: Callable[[], None]
) -> dict[str, Metered]:
    """By id. Each request has a `definition`. Raises OutageError."""
    events = defaultdict[str, list[ModelCalled | Embedded]](list)
    runs: dict[str, Metered] = {}

    def note(event: Event) -> None:
        if isinstance(event, ModelCalled | Embedded):
            events[event.request_id].append(event)

    async def run(request: Request) -> None:
        handled = await engine.submit(request, EVALUATION)
        if handled.outage:
            raise OutageError(handled.outage)
        runs[request.id] = _metered(engine, request, handled.result, events.pop(request.id, []))
        advance()

    async def work() -> None:
        for request in waiting:
            await run(request)

    waiting, unsubscribe = iter(requests), engine.events.subscribe(note)
    try:
        if first := next(waiting, None):  # alone, so that the others find the prompt cached
            await run(first)
        async with asyncio.TaskGroup() as group:
            for _ in range(min(concurrency, len(requests))):
                group.create_task(work())
    except* OutageError as outages:
        raise outages.exceptions[0] from None
    finally:
        unsubscribe()
    return runs


def check_answered(runs: Sequence[Metered]) -> None:
    """Raises OutageError if they tell nothing of what an answer takes."""
    results = [run.result for run in runs]
    errors = [i.message for result in results for i in result.issues if i.source == "provider"]
    has_answers = any(result.attempts or result.success for result in results)
    if results and all(map(unanswered, results)):
        raise OutageError(unanswered(results[0]))
    if errors and not has_answers:
        raise OutageError(errors[0])


def _metered(
    engine: Engine, request: Request, result: Result[Any], events: list[ModelCalled | Embedded]
) -> Metered:
    assert request.definition
    cap = max(plan.limits.output_tokens or 0 for plan in engine.plans(request.definition))
    amounts: Amounts = defaultdict(float)
    paid, unpriced = 0.0, set()
    amounts[CALLS] = result.usage.model_calls
    amounts[INPUT] = _known(result.usage.input_tokens)
    amounts[OUTPUT] = _known(result.usage.output_tokens)
    for event in events:
        target = engine.gateway.target(event.provider, event.model)
        settings = target.upstream.settings
        may_wait = isinstance(event, ModelCalled) and request.definition.level != "ephemeral"
        is_in_job = may_wait and bool(settings.batch)
        if isinstance(event, Embedded) or event.status == "ok":
            paid += _known(event.cost)
            factor = settings.about_vendor().batch_price if is_in_job else 1
            amounts[COST] += _known(event.cost) * factor
            unpriced |= set() if target.price else {str(target)}
        if isinstance(event, Embedded) or event.status == Cause.RATE_LIMIT:
            continue
        if is_in_job:  # where it takes no slot, and none of a rate
            amounts[Measure("jobs", event.provider)] += 1
            continue
        counted = target.upstream.provider.traits.counted(event, cap)
        amounts[Measure("tokens", event.provider)] += sum(counted)
        amounts[Measure("calls", event.provider)] += 1
        amounts[Measure("seconds", event.provider)] += event.seconds
        amounts[SECONDS] += event.seconds
    # A run's own duration would include the queue for a rate, which is counted apart.
    tools = sum(use.duration_ms for attempt in result.attempts for use in attempt.tools)
    amounts[SECONDS] += (tools if amounts[CALLS] else result.duration_ms) / 1000
    return Metered(result, amounts, paid, unpriced)
