"""What a reader of a projection has to know, in sentences."""

from collections.abc import Iterator, Mapping, Sequence

from worker.catalog.intent import Intent
from worker.evaluation.backlog.metering import Measure, Metered
from worker.evaluation.backlog.population import Population
from worker.evaluation.backlog.ranges import Range
from worker.evaluation.backlog.report import Projection, Report
from worker.evaluation.backlog.survey import Subject
from worker.formats.words import counted
from worker.records.routes import RouteSettings
from worker.runtime.plan import Plan
from worker.spending.settings import BudgetSettings


def on_backlog(report: Report, route: RouteSettings, is_new: bool, at_once: int) -> Iterator[str]:
    if is_new:
        yield f"The group has no offsets yet, so it begins at the route's `start`: {route.start}."
    if report.other_intents:
        others = ", ".join(f"{name} ({count:,})" for name, count in report.other_intents.items())
        yield f"Requests for other intents are not included: {others}. Name them to add them."
    if any(one.limited_by for one in report.projections):
        at_once = min(at_once, max(one.sample.runs for one in report.projections) or at_once)
        yield (
            "The time is for one replica with nothing else to do, and for a provider that answers "
            f"{route.concurrency:,} runs at once as fast as it answered {at_once:,}. "
            "A rate limit counts only if it is in `rate`."
        )


def on_nothing(projection: Projection, subject: Subject) -> Iterator[str]:
    if projection.requests.high:
        yield (
            "None of the records that were read would run, so nothing can be projected. The rest "
            f"may hold up to {projection.requests.high:,.0f}; a larger --window reads more."
        )
    else:
        yield "No request in the backlog would run, so there is nothing to pay for."
    if "disabled" in projection.not_run:
        name = f"{subject.intent.name}@{subject.intent.version}"
        yield f"Requests for a disabled version fail with no call. To see it enabled, name {name}."


def on_sample(projection: Projection, is_everything: bool) -> Iterator[str]:
    sample = projection.sample
    if not sample.answered_by:
        reasons = ", ".join(f"{name} ({count:,})" for name, count in sample.failures.items())
        yield (
            f"Every run of the sample failed: {reasons}. These figures are what failing would "
            "take. To see why it fails, run this without --backlog."
        )
    if is_everything:
        yield "The backlog is so small that all of it was run. `serve` will pay for it again."
    if sample.left_out:
        yield f"Left out for a provider's error or a budget: {counted(sample.left_out, 'run')}."
    if not sample.model_calls and not is_everything:
        yield "No run of the sample called a model. The high ends allow for a few that do."


def on_prices(
    projection: Projection, runs: Sequence[Metered], plans: Sequence[Plan]
) -> Iterator[str]:
    called = sorted({model for run in runs for model in run.unpriced})
    planned = (target for plan in plans for target in (plan.target, plan.escalation, plan.judge))
    uncalled = sorted({str(target) for target in planned if target and not target.price})
    if called:
        yield (
            f"There is no cost, since a price is missing for {', '.join(called)}. "
            "Add it to the provider's `prices`."
        )
    elif uncalled:
        yield f"A price is missing for {', '.join(uncalled)}, which the sample did not call."
    if not (projection.input_tokens and projection.output_tokens):
        yield "The provider did not say how many tokens it used, so tokens and cost are unknown."


def on_memory(population: Population, remembers: object, forgets: str | None) -> Iterator[str]:
    if not remembers:
        return
    if repeats := round(sum(member.repeats for member in population.members)):
        fate = "are free unless they fail"
        fate = (
            f"are paid for at the high ends, since {forgets} may not keep them" if forgets else fate
        )
        yield f"Under `memory`, {counted(repeats, 'request')} that repeat others {fate}."
    if population.unseen_repeats.low < 0.95:
        yield "Records that were not read may repeat one another. The low ends allow for that."
    yield "What memory holds already is not looked at, and could lower the cost."


def on_jobs(totals: Mapping[Measure, Range]) -> Iterator[str]:
    if providers := [measure.of for measure in totals if measure.name == "jobs"]:
        yield (
            f"`serve` calls {' and '.join(providers)} through batch jobs, so the cost is at the "
            "batch price, which the sample did not get. A job may take up to a day, for each "
            "attempt; the estimate assumes an hour."
        )


def on_budgets(
    periods: Mapping[str, Range], budgets: Mapping[str, BudgetSettings]
) -> Iterator[str]:
    for name, needed in periods.items():
        budget, most = budgets[name], counted(int(needed.high), budgets[name].per)
        span = most if needed.low == needed.high else f"{needed.low:,.0f} to {most}"
        said = f"The budget '{name}' of {budget.cost:g} per {budget.per}"
        if needed.high == 1:
            yield f"{said} covers it, if nothing else draws on that."
        elif budget.fails:
            yield f"{said} covers it only in {span}. What passes it fails as over_budget."
        else:
            yield f"{said} stretches it over {span}, if nothing else draws on that."


def on_tenants(subject: Subject, budgets: Mapping[str, BudgetSettings]) -> Iterator[str]:
    for name, budget in budgets.items():
        if budget.each and budget.covers(subject.intent.name):
            yield f"The budget '{name}' for each tenant is not considered, and may cut this short."


def on_deadlines(may_expire: float) -> Iterator[str]:
    if may_expire:
        yield (
            f"The deadlines of {counted(round(may_expire), 'request')} may pass before their turn. "
            "The low ends leave them out."
        )


def on_shadows(subject: Subject, versions: Sequence[Intent]) -> Iterator[str]:
    for one in () if subject.is_pinned else versions:
        if one.rollout == "shadow" and one.enabled and not one.paused:
            yield (
                f"The shadow is not included. It adds up to {one.share:g}% of the projection for "
                f"{one.name}@{one.version}."
            )
