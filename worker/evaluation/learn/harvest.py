"""A route's accepted results, joined to their requests, as cases."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from worker.catalog.intent import Intent
from worker.evaluation.cases import Case
from worker.evaluation.learn.lessons import mistake_in
from worker.formats.words import counted
from worker.kafka.client.cluster import Cluster
from worker.kafka.scanning import scanning
from worker.records.documents import read_document
from worker.records.intake import Intake
from worker.records.routes import RouteSettings
from worker.runtime.request import Request
from worker.runtime.result import Origin

_PASSED_OVER = {
    "specialist": "a specialist gave them. It leaves the hard requests to the model, so the "
    "rest are harder than the traffic",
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
    """From each partition's last `window` results. A person's answers come last."""
    answers: dict[Origin, tuple[str, Any, bool]] = {}
    passed_over: Counter[str] = Counter()
    cases: list[tuple[bool, float, Case]] = []
    async with scanning(cluster, [route.results, *route.reads]) as scanner:
        for tp, end in (await scanner.ends(route.results)).items():
            async for record in scanner.records(tp, end - window, end):
                result = read_document(record)
                if not (result and result.success and result.origin and result.intent):
                    continue
                if (
                    result.intent.name.lower() != intent.name.lower()
                    or result.origin.topic not in route.reads
                ):
                    continue
                if result.answered_by == "specialist":
                    passed_over["specialist"] += 1
                else:
                    answers[result.origin] = result.id, result.value, result.answered_by == "person"
        for origin in sorted(answers, key=lambda one: (one.topic, one.partition, one.offset)):
            request_id, value, is_persons = answers[origin]
            found = await scanner.record_at(origin)
            request = found and intake.request(found)
            # In a topic that was made anew, another record has that offset.
            if not (found and isinstance(request, Request) and request.id == request_id):
                passed_over["gone"] += 1
                continue
            case = Case(request.bare(), value, where=origin.label)
            if mistake_in(case, intent):
                passed_over["misfit"] += 1
            else:
                cases.append((is_persons, found.timestamp, case))
    for why, count in passed_over.items():
        note(f"Passed over {counted(count, 'result')}, since {_PASSED_OVER[why]}.")
    return [case for *_, case in sorted(cases, key=lambda entry: entry[:2])]
