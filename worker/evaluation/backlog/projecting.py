"""Takes the steps in order: read, draw, run, estimate."""

import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from worker.evaluation.backlog import notes
from worker.evaluation.backlog.figures import FIGURES, NOTHING, tidy, together, with_figures
from worker.evaluation.backlog.metering import COST, SECONDS, Measure
from worker.evaluation.backlog.population import Population, population_of
from worker.evaluation.backlog.ranges import Range
from worker.evaluation.backlog.report import Projection, Report
from worker.evaluation.backlog.sampling import Progress, Sampler
from worker.evaluation.backlog.survey import Subject, Survey
from worker.evaluation.backlog.timing import Limits, Work, duration
from worker.evaluation.backlog.totals import totals_of
from worker.evaluation.backlog.windows import how_many
from worker.kafka.backlog import backlog_of
from worker.kafka.client.cluster import Cluster
from worker.records.intake import Intake
from worker.runtime.engine import Engine
from worker.runtime.memory import MemorySettings

_ENTRY_BYTES = 700  # what local memory takes for a short answer


class Options(NamedTuple):
    sample: int
    window: int  # records to read
    concurrency: int


@dataclass
class Projector:
    engine: Engine  # with no memory
    intake: Intake
    limits: Limits
    memory: MemorySettings | None  # as `serve` would have it
    options: Options
    progress: Progress

    async def project(self, cluster: Cluster, subjects: Sequence[Subject]) -> Report:
        """Raises WorkerError and OutageError."""
        route = self.intake.route
        async with backlog_of(cluster, route) as backlog:
            survey = Survey(backlog, self.intake, self.engine, subjects)
            with self.progress.step(f"Reading the backlog of {route.requests}", None) as advance:
                await survey.read(self.options.window, bool(self.memory), advance)
            records = _how_many(survey, survey.records)
            parts = [await self._of(survey, one, records.estimate) for one in survey.findings]
        names = {subject.intent.name for subject in survey.findings}
        report = Report(
            route=self.limits.route_name,
            group=backlog.group,
            topics=route.reads,
            offsets=sum(window.zone for window in survey.windows),
            offsets_read=sum(window.width for window in survey.windows),
            records=records,
            not_run=_rounded(survey.not_run),
            other_intents=_rounded(survey.other_intents),
            projections=[projection for projection, _ in parts],
            together=together(parts, self.limits) if len(names) == len(parts) > 1 else None,
            notes=[],
        )
        said = notes.on_backlog(report, route, backlog.is_new, self.options.concurrency)
        return replace(report, notes=list(said))

    async def _of(
        self, survey: Survey, subject: Subject, records: float
    ) -> tuple[Projection, Work | None]:
        findings = survey.findings[subject]
        requests = _how_many(survey, Counter(found.window for found in findings.found))
        bare = Projection(
            label=subject.label, requests=requests, not_run=_rounded(findings.not_run)
        )
        if not findings.found:
            figure = None if requests.high else NOTHING
            figures = dict.fromkeys([one.name for one in (*FIGURES, SECONDS)], figure)
            return replace(bare, **figures, notes=[*notes.on_nothing(bare, subject)]), None

        population = population_of(survey.windows, findings.found)
        sampler = Sampler(self.engine, survey, subject, self.options.concurrency, self.progress)
        drawn = await sampler.sample(population, self.options.sample)
        runs = [sampler.runs[pick.member.found] for pick in drawn.picks]
        of_picks = [sampler.plans_of(pick.member.found) for pick in drawn.picks]
        totals = totals_of(drawn, runs, of_picks)
        plans = [plan for some in of_picks for plan in some]
        names = {subject.intent.name, *(one.name for one in subject.intent.below)}
        for name, budget in self.limits.budgets.items():
            if COST in totals and any(map(budget.covers, names)) and not budget.each:
                totals[Measure("budget", name)] = totals[COST]
        each_bytes = survey.bytes / survey.records.total()
        work = Work(totals, [run.amounts for run in runs], records, each_bytes)

        longest = duration(work, self.limits)[0].high
        forgets = self._forgets(population, longest)
        ends_by = time.time() + longest
        may_expire = sum(weight for deadline, weight in findings.deadlines if deadline < ends_by)
        least = max(1 - may_expire / requests.estimate, 0)
        work = _widened(work, least, population.without_memory if forgets else 1)

        projection = with_figures(replace(bare, sample=sampler.summary()), work, self.limits)
        snapshot = self.engine.catalog.snapshot
        said = [
            *notes.on_sample(projection, len(runs) == population.runs),
            *notes.on_prices(projection, runs, plans),
            *notes.on_memory(population, any(p.remembers for p in plans) and self.memory, forgets),
            *projection.notes,
            *notes.on_tenants(subject, self.limits.budgets),
            *notes.on_deadlines(may_expire),
            *notes.on_shadows(subject, snapshot.versions(subject.intent.name)),
        ]
        return replace(projection, notes=said), work

    def _forgets(self, population: Population, seconds: float) -> str | None:
        """The setting under which memory may lose an answer before it is asked for again."""
        if not self.memory:
            return None
        if self.memory.kind == "local" and population.runs * _ENTRY_BYTES > self.memory.max_bytes:
            return "memory.max_bytes"
        return "memory.ttl" if seconds > self.memory.ttl else None


def _how_many(survey: Survey, by_window: Counter[int]) -> Range:
    counts = [by_window[n] for n in range(len(survey.windows))]
    return tidy(how_many(survey.windows, counts), 0) or NOTHING


def _widened(work: Work, low: float, high: float) -> Work:
    totals = work.totals.items()
    return work._replace(
        totals={m: Range(t.low * low, t.estimate, t.high * high) for m, t in totals}
    )


def _rounded(counts: Mapping[str, float]) -> dict[str, int]:
    return {name: round(count) for name, count in sorted(counts.items())}
