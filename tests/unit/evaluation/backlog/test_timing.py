import pytest

from worker.evaluation.backlog.metering import SECONDS, Measure
from worker.evaluation.backlog.ranges import Range
from worker.evaluation.backlog.timing import Limits, Work, budget_periods, duration
from worker.providers.settings import ProviderSettings
from worker.records.routes import RouteSettings
from worker.spending.settings import BudgetSettings

ABOUT, DAY = Range(0.9, 1, 1.1), 86400
TOTALS = {  # 60,000 calls, each of two seconds and 500 tokens
    SECONDS: ABOUT.times(120_000),
    Measure("seconds", "p"): ABOUT.times(120_000),
    Measure("calls", "p"): ABOUT.times(60_000),
    Measure("tokens", "p"): ABOUT.times(30_000_000),
    Measure("budget", "b"): ABOUT.times(475),
}
WORK = Work(TOTALS, [{SECONDS: seconds} for seconds in (1, 2, 3)], 60_000, 1000)


def limits(provider=None, budget=None, **route):
    budgets = {"b": BudgetSettings(**budget)} if budget else {}
    return Limits("r", RouteSettings(**route), {"p": ProviderSettings(**provider or {})}, budgets)


@pytest.mark.parametrize(
    ("concurrency", "provider", "seconds", "limit"),
    [
        (100, {}, 1200, "routes.r.concurrency"),
        (100, {"max_concurrency": 10}, 12_000, "providers.p.max_concurrency"),
        (100, {"rate": {"requests_per_minute": 9000}}, 1200, "routes.r.concurrency"),
        (100, {"rate": {"requests_per_minute": 600}}, 6000, "providers.p.rate.requests_per_minute"),
        (100, {"rate": {"tokens_per_minute": 1e6}}, 1800, "providers.p.rate.tokens_per_minute"),
        (10**5, {"max_concurrency": 10**5}, 21, "the worker's CPU"),
    ],
)
def test_the_tightest_limit_sets_the_time(concurrency, provider, seconds, limit):
    found, limited_by = duration(WORK, limits(provider, concurrency=concurrency))
    assert (found.estimate, limited_by) == (pytest.approx(seconds), limit)
    assert found.low < seconds < found.high < 1.1 * seconds + 64


def test_a_few_requests_take_as_long_as_the_slowest():
    found, limited_by = duration(
        WORK._replace(totals={SECONDS: Range(6, 6, 6)}, records=3), limits()
    )
    assert (found.low, found.estimate, limited_by) == (1, 3, "the slowest run")


def test_a_budget_stretches_the_time_unless_it_fails_what_passes_it():
    daily = {"cost": 100, "per": "day"}
    assert budget_periods(WORK, limits(budget=daily)) == {"b": Range(5, 5, 6)}
    found, limited_by = duration(WORK, limits(budget=daily))
    assert (found.low, found.high // DAY, limited_by) == (3 * DAY, 5, "budgets.b")
    for other in (daily | {"when_spent": "fail"}, daily | {"cost": 1000}):
        assert duration(WORK, limits(budget=other)) == duration(WORK, limits())


@pytest.mark.parametrize(
    ("route", "days"),
    [({"max_held": 10**5, "max_bytes": 10**9}, 2), ({}, 8), ({"max_bytes": 2 * 10**6}, 34)],
)
def test_batch_jobs_take_up_to_a_day_for_each_attempt_and_each_routeful(route, days):
    jobs = Measure("jobs", "p")
    work = Work({SECONDS: Range(0, 0, 0), jobs: Range(55e3, 6e4, 65e3)}, [{jobs: 2}], 50_000, 1000)
    found, limited_by = duration(work, limits({"vendor": "openai", "batch": True}, **route))
    assert (found.high // DAY, limited_by.split()[0]) == (days, "providers.p.batch")
    assert 60 <= found.low < 3600
