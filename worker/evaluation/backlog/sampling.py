"""Draws one subject's sample, says what it will cost, and runs it."""

import math
import random
from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import NamedTuple

from worker.errors import WorkerError
from worker.evaluation.backlog import wording
from worker.evaluation.backlog.drawing import Draw, Pick, draw
from worker.evaluation.backlog.metering import CALLS, Metered, check_answered, run_metered
from worker.evaluation.backlog.population import Found, Population
from worker.evaluation.backlog.quoting import quote
from worker.evaluation.backlog.report import Sample
from worker.evaluation.backlog.survey import Subject, Survey
from worker.evaluation.running import unanswered
from worker.runtime.engine import Engine
from worker.runtime.plan import Plan


class Progress(NamedTuple):
    tell: Callable[[str], None]
    step: Callable[[str, int | None], AbstractContextManager[Callable[[], None]]]


@dataclass
class Sampler:
    engine: Engine
    survey: Survey
    subject: Subject
    concurrency: int
    progress: Progress
    runs: dict[Found, Metered] = field(default_factory=dict)

    def plans_of(self, found: Found) -> list[Plan]:
        return self.engine.plans(self.survey.findings[self.subject].versions[found.version])

    async def sample(self, population: Population, size: int) -> Draw:
        """With only the picks that have a run to learn from. Raises OutageError."""
        chance = random.Random(0)
        await self._run(drawn := draw(population, size, chance))
        check_answered(list(self.runs.values()))
        paid = sum(run.amounts[CALLS] > 0 for run in self.runs.values())
        has_free = any(run.result.answered_by == "specialist" for run in self.runs.values())
        # The few that reach a model decide the cost. What is left of the sample buys more of them.
        larger = int((size - paid) * size / (paid + 2 * math.sqrt(paid) + 3))
        if has_free and larger > 2 * size:
            await self._run(drawn := draw(population, larger, chance))
        if picks := [pick for pick in drawn.picks if self._is_answered(pick)]:
            return drawn._replace(picks=picks)
        raise WorkerError("The sampled records were deleted before they could be run. Try again.")

    def _is_answered(self, pick: Pick) -> bool:
        run = self.runs.get(pick.member.found)
        return run is not None and not unanswered(run.result)

    async def _run(self, drawn: Draw) -> None:
        new = {pick.member.found for pick in drawn.picks}.difference(self.runs)
        requests = {
            found: request
            for found in sorted(new, key=lambda one: (one.window, one.offset))
            if (request := await self.survey.request_of(self.subject, found))
        }
        if not requests:
            return
        plans = [self.plans_of(found) for found in requests]
        price = quote(zip(plans, (found.size for found in requests), strict=True))
        intent = self.subject.intent
        tools = sorted({name for some in plans for plan in some for name in plan.definition.tools})
        self.progress.tell(wording.announcement(self.subject.label, price, tools, bool(self.runs)))
        if any(step.each for one in (intent, *intent.below) for step in one.steps.all):
            self.progress.tell("That counts one item for a step with `each`. More items cost more.")
        with self.progress.step("Running the sample", len(requests)) as advance:
            runs = await run_metered(self.engine, [*requests.values()], self.concurrency, advance)
        self.runs |= {found: runs[request.id] for found, request in requests.items()}

    def summary(self) -> Sample:
        results = [run.result for run in self.runs.values() if not unanswered(run.result)]
        cost = sum(run.paid for run in self.runs.values())
        return Sample(
            runs=len(self.runs),
            failures=Counter(one.outcome for one in results if one.failure),
            answered_by=Counter(one.answered_by for one in results if one.answered_by),
            left_out=len(self.runs) - len(results),
            model_calls=sum(run.result.usage.model_calls for run in self.runs.values()),
            cost=None if math.isnan(cost) else round(cost, 12),
        )
