"""How long one replica takes over so much work: as long as the tightest of its limits makes it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from worker.evaluation.backlog.metering import SECONDS, Measure
from worker.evaluation.backlog.ranges import Range
from worker.providers.settings import ProviderSettings

# The worker's own CPU for a record. The middle one is measured in docs/benchmarks.md.
_OWN_SECONDS = Range(0, 0.00035, 0.001)


class Limits(NamedTuple):
    route: str
    concurrency: int
    providers: Mapping[str, ProviderSettings]


class Work(NamedTuple):
    totals: Mapping[Measure, Range]
    records: float
    durations: Sequence[float]  # of the sample's runs


def _bounds(work: Work, limits: Limits) -> Iterator[tuple[str, Range]]:
    """Each setting, and how long the work would take under that alone."""
    for measure, total in work.totals.items():
        if measure == SECONDS:
            yield f"routes.{limits.route}.concurrency", total.times(1 / limits.concurrency)
        elif provider := limits.providers.get(measure.provider):
            rate = provider.rate
            key, limit, seconds = {
                "seconds": ("max_concurrency", provider.max_concurrency, 1),
                "calls": ("rate.requests_per_minute", rate.requests_per_minute, 60),
                "tokens": ("rate.tokens_per_minute", rate.tokens_per_minute, 60),
            }[measure.name]
            if limit:
                yield f"providers.{measure.provider}.{key}", total.times(seconds / limit)


def duration(work: Work, limits: Limits) -> tuple[Range, str]:
    """In seconds, and what decides it."""
    own, longest = _OWN_SECONDS.times(work.records), max(work.durations)
    bounds = dict(_bounds(work, limits))
    high = max(one.high for one in bounds.values()) + own.high + longest  # which may start last
    bounds["the worker's CPU"] = own
    bounds["the slowest run"] = Range(min(work.durations), longest, longest)
    tightest = max(bounds, key=lambda name: bounds[name].estimate)
    return Range(max(one.low for one in bounds.values()), bounds[tightest].estimate, high), tightest
