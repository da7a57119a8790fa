"""How long one replica takes over so much work: as long as the tightest of its limits makes it."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import astuple

from worker.evaluation.backlog.metering import SECONDS, Measure
from worker.evaluation.backlog.ranges import Range
from worker.providers.settings import ProviderSettings
from worker.records.routes import RouteSettings
from worker.spending.settings import BudgetSettings

_HOUR, _DAY = 3600, 86400
# The worker's own CPU for a record. The middle one is measured in docs/benchmarks.md.
_OWN_SECONDS = Range(0, 0.00035, 0.001)
_JOB_SECONDS = Range(0, _HOUR, _DAY)  # no sample can tell, and vendors promise only the last
_PERIODS = {
    "hour": Range(_HOUR, _HOUR, _HOUR),
    "day": Range(_DAY, _DAY, _DAY),
    "month": Range(28 * _DAY, 30 * _DAY, 31 * _DAY),
}


class Limits(NamedTuple):
    route_name: str
    route: RouteSettings
    providers: Mapping[str, ProviderSettings]
    budgets: Mapping[str, BudgetSettings]


class Work(NamedTuple):
    totals: Mapping[Measure, Range]
    runs: Sequence[Mapping[Measure, float]]  # of the sample
    records: float
    each_bytes: float


def budget_periods(work: Work, limits: Limits) -> dict[str, Range]:
    """By budget, if all of each period is there to be spent."""
    return {
        name: Range(*(max(math.ceil(cost / budget.cost), 1) for cost in astuple(total)))
        for name, budget in limits.budgets.items()
        if (total := work.totals.get(Measure("budget", name)))
    }


def duration(work: Work, limits: Limits) -> tuple[Range, str]:
    """In seconds, and what decides it."""
    seconds = [run.get(SECONDS, 0) for run in work.runs]
    bounds, waits = dict(_throughputs(work, limits)), dict(_waits(work, limits))
    # At worst these do not overlap with the rest, and the slowest run starts last.
    waits["the worker's CPU"] = _OWN_SECONDS.times(work.records)
    waits["the slowest run"] = Range(min(seconds), max(seconds), max(seconds))
    high = max(one.high for one in bounds.values()) + sum(one.high for one in waits.values())
    bounds |= waits
    tightest = max(bounds, key=lambda name: bounds[name].estimate)
    return Range(max(one.low for one in bounds.values()), bounds[tightest].estimate, high), tightest


def _throughputs(work: Work, limits: Limits) -> Iterator[tuple[str, Range]]:
    """Each setting, and how long the work would take under that alone."""
    at_once = limits.route.concurrency
    yield f"routes.{limits.route_name}.concurrency", work.totals[SECONDS].times(1 / at_once)
    for name, provider in limits.providers.items():
        for measure, key, limit, seconds in (
            ("seconds", "max_concurrency", provider.max_concurrency, 1),
            ("calls", "rate.requests_per_minute", provider.rate.requests_per_minute, 60),
            ("tokens", "rate.tokens_per_minute", provider.rate.tokens_per_minute, 60),
        ):
            if limit and (total := work.totals.get(Measure(measure, name))):
                yield f"providers.{name}.{key}", total.times(seconds / limit)


def _waits(work: Work, limits: Limits) -> Iterator[tuple[str, Range]]:
    for name, needed in budget_periods(work, limits).items():
        if not (budget := limits.budgets[name]).fails:
            # The present period may be all but over, and the last is needed only for its start.
            length, whole = _PERIODS[budget.per], needed.estimate - 1.5
            ends = (needed.low - 2) * length.low, (needed.high - 1) * length.high
            yield (
                f"budgets.{name}",
                Range(max(ends[0], 0), max(whole * length.estimate, 0), ends[1]),
            )
    room = min(limits.route.max_held, max(limits.route.max_bytes / max(work.each_bytes, 1), 1))
    for name, provider in limits.providers.items():
        if provider.batch and (calls := work.totals.get(measure := Measure("jobs", name))):
            # Only so many requests wait at once, and the calls of one follow one another.
            chain = max(run.get(measure, 0) for run in work.runs)
            rounds = (
                max(calls.low / room, 1),
                max(math.ceil(calls.estimate / room), chain),
                math.ceil(calls.high / room) + chain - 1,
            )
            jobs = zip(rounds, astuple(_JOB_SECONDS), strict=True)
            seconds = Range(*(count * (provider.batch.gather + job) for count, job in jobs))
            crowded = f" and the route's room for {room:,.0f} waiting requests"
            yield f"providers.{name}.batch" + crowded * (calls.estimate > room), seconds
