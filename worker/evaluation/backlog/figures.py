"""Totals as the figures of a report, for one subject or for several together."""

import math
from collections import Counter
from collections.abc import Sequence

from msgspec.structs import astuple, replace

from worker.evaluation.backlog import notes
from worker.evaluation.backlog.metering import CALLS, COST, INPUT, OUTPUT
from worker.evaluation.backlog.ranges import Range, added
from worker.evaluation.backlog.report import Projection, Sample
from worker.evaluation.backlog.timing import Limits, Work, budget_periods, duration

FIGURES = COST, CALLS, INPUT, OUTPUT
NOTHING = Range(0, 0, 0)


def tidy(figure: Range | None, digits: int) -> Range | None:
    """Its ends are rounded outward."""
    if figure is None:
        return None
    scale = 10**digits
    low, estimate, high = (round(one * scale, 3) for one in astuple(figure))
    whole = math.floor(low), round(estimate), math.ceil(high)
    return Range(*(one / scale if digits else one for one in whole))


def with_figures(projection: Projection, work: Work, limits: Limits) -> Projection:
    seconds, limited_by = duration(work, limits)
    periods = budget_periods(work, limits)
    return replace(
        projection,
        **{one.name: tidy(work.totals.get(one), 9 if one == COST else 0) for one in FIGURES},
        seconds=tidy(seconds, 3),
        limited_by=limited_by,
        budget_periods=periods,
        notes=[*notes.on_jobs(work.totals), *notes.on_budgets(periods, limits.budgets)],
    )


def together(parts: Sequence[tuple[Projection, Work | None]], limits: Limits) -> Projection | None:
    """The intents of a route share its limits, so their work adds up, and not their times."""
    works = [work for _, work in parts if work]
    if not works:
        return None
    totals = {
        measure: added(work.totals.get(measure, NOTHING) for work in works)
        for measure in sorted({measure for work in works for measure in work.totals})
        if measure not in FIGURES or all(measure in work.totals for work in works)
    }
    samples = [projection.sample for projection, _ in parts]
    costs = [one.cost for one in samples if one.cost is not None]
    bare = Projection(
        label="Together",
        requests=added(projection.requests for projection, _ in parts),
        not_run=sum((Counter(projection.not_run) for projection, _ in parts), Counter()),
        sample=Sample(
            runs=sum(one.runs for one in samples),
            failures=sum((Counter(one.failures) for one in samples), Counter()),
            answered_by=sum((Counter(one.answered_by) for one in samples), Counter()),
            left_out=sum(one.left_out for one in samples),
            model_calls=sum(one.model_calls for one in samples),
            cost=round(sum(costs), 12) if len(costs) == len(samples) else None,
        ),
    )
    runs = [run for work in works for run in work.runs]
    return with_figures(bare, works[0]._replace(totals=totals, runs=runs), limits)
