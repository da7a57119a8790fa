"""What the model made of a route's requests, as cases."""

from collections import Counter
from collections.abc import AsyncIterator, Callable
from typing import Any

from msgspec import UNSET

from worker.catalog.intent import Intent
from worker.evaluation.cases import Case
from worker.evaluation.learn.lessons import mistake_in
from worker.formats.words import counted
from worker.kafka.client.cluster import Cluster
from worker.kafka.scanning import Scanner, scanning
from worker.records.documents import read_document
from worker.records.intake import Intake
from worker.records.routes import RouteSettings
from worker.runtime.request import Request
from worker.runtime.result import Origin, Result

# The model was asked, and had no answer. A specialist that has one does not say what it would say.
_NO_ANSWER = ("abstained", "refused", "rejected", "attempts_exhausted")
_PASSED_OVER = {
    "specialist": "a specialist gave them. It leaves the hard requests to the model, so the "
    "rest are harder than the traffic",
    "unsure": "the model was unsure. The rest are easier than the traffic, and the bound does not "
    "cover requests like those",
    "gone": "their requests are no longer on the topic",
    "misfit": "they do not fit the intent as it is now",
}


async def harvest(
    cluster: Cluster,
    route: RouteSettings,
    intake: Intake,
    intent: Intent,
    window: int,
    note: Callable[[str], None],
) -> list[Case]:
    """From each partition's last `window` documents. The latest come last, then a person's."""
    outcomes: dict[Origin, tuple[str, Any, bool]] = {}
    firsts: dict[tuple[str, int], int] = {}  # the earliest request that has a result
    passed_over: Counter[str] = Counter()
    cases: list[tuple[bool, float, Case]] = []
    async with scanning(cluster, [route.results, route.failures, *route.reads]) as scanner:
        async for origin, result in _documents(scanner, route, route.results, intent, window):
            if result.success:
                place = origin.topic, origin.partition
                firsts[place] = min(origin.offset, firsts.get(place, origin.offset))
            if result.answered_by == "specialist":
                passed_over["specialist"] += 1
            elif result.success:
                outcomes[origin] = result.id, result.value, result.answered_by == "person"
        async for origin, result in _documents(scanner, route, route.failures, intent, window):
            # Failures are rarer, so as many of them reach further back.
            if origin.offset >= firsts.get((origin.topic, origin.partition), 0) and result.attempts:
                passed_over.update(["unsure"] * (result.outcome == "unsure"))
                if result.outcome in _NO_ANSWER:
                    outcomes.setdefault(origin, (result.id, UNSET, False))
        for origin in sorted(outcomes, key=lambda one: (one.topic, one.partition, one.offset)):
            request_id, value, is_persons = outcomes[origin]
            found = await scanner.record_at(origin)
            request = found and (await intake.load_and_read(found)).outcome
            # In a topic that was made anew, another record has that offset.
            if not (found and isinstance(request, Request) and request.id == request_id):
                passed_over["gone"] += 1
                continue
            case = Case(request.bare(), value, fails=value is UNSET, where=origin.label)
            if mistake_in(case, intent):
                passed_over["misfit"] += 1
            else:
                cases.append((is_persons, found.timestamp, case))
    for why, count in passed_over.items():
        note(f"Passed over {counted(count, 'result')}, since {_PASSED_OVER[why]}.")
    return [case for *_, case in sorted(cases, key=lambda entry: entry[:2])]


async def _documents(
    scanner: Scanner, route: RouteSettings, topic: str, intent: Intent, window: int
) -> AsyncIterator[tuple[Origin, Result[Any]]]:
    """Those of this intent and this route."""
    for tp, end in (await scanner.ends(topic)).items():
        async for record in scanner.records(tp, end - window, end):
            result = read_document(record)
            if result and result.intent and result.intent.name.lower() == intent.name.lower():
                assert result.origin
                if result.origin.topic in route.reads:
                    yield result.origin, result
