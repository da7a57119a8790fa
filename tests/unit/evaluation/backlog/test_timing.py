import pytest

from worker.evaluation.backlog.metering import SECONDS, Measure
from worker.evaluation.backlog.ranges import Range
from worker.evaluation.backlog.timing import Limits, Work, duration
from worker.providers.settings import ProviderSettings

ABOUT = Range(0.9, 1, 1.1)
TOTALS = {  # 60,000 calls, each of two seconds and 500 tokens
    SECONDS: ABOUT.times(120_000),
    Measure("seconds", "p"): ABOUT.times(120_000),
    Measure("calls", "p"): ABOUT.times(60_000),
    Measure("tokens", "p"): ABOUT.times(30_000_000),
}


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
    limits = Limits("r", concurrency, {"p": ProviderSettings(**provider)})
    found, limited_by = duration(Work(TOTALS, 60_000, [1, 2, 3]), limits)
    assert (found.estimate, limited_by) == (pytest.approx(seconds), limit)
    assert found.low < seconds < found.high < 1.1 * seconds + 64


def test_a_few_requests_take_as_long_as_the_slowest():
    found, limited_by = duration(
        Work({SECONDS: Range(9, 9, 9)}, 3, [1, 2, 6]), Limits("r", 256, {})
    )
    assert (found.low, found.estimate, limited_by) == (1, 6, "the slowest run")
