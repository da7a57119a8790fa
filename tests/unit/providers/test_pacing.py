import pytest

from tests.unit.providers.limits import (
    figures,
    fixed_window,
    simulate,
    sliding_window,
    token_bucket,
)
from worker.providers.pacing.bucket import Bucket

LIMITS = {
    "small burst": lambda: token_bucket(100, 5),
    "large burst": lambda: token_bucket(100, 200),
    "fixed window": lambda: fixed_window(100),
    "sliding window": lambda: sliding_window(100),
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("latency", [(0.005, 0.01), (1, 2)], ids=["instant", "slow"])
@pytest.mark.parametrize("limit", LIMITS)
def test_an_unknown_limit_is_found_within_15_seconds(limit, latency, seed):
    calls = simulate(LIMITS[limit](), 45, latency, seed=seed)
    for since in (15, 25, 35):
        served, turned_away = figures(calls, since, since + 10)
        assert served >= 85
        assert turned_away < 0.1


def test_a_limit_that_was_lifted_is_left_behind():
    limit, began = token_bucket(100, 10), 1000
    calls = simulate(lambda now: now > began + 20 or limit(now), 35, (0.2, 0.3))
    assert figures(calls, 32, 35)[0] > 500


def test_a_bucket_lets_a_large_amount_pass_and_makes_the_next_wait():
    bucket = Bucket(10, 1)
    bucket.spend(50, 100)
    assert bucket.ready_at() == 104
    bucket.correct(-30)
    assert bucket.ready_at() == 101


def test_a_debt_is_paid_off_at_the_new_rate():
    bucket = Bucket(1, 0)
    bucket.spend(10, 100)
    bucket.set_rate(4, 102)
    assert bucket.ready_at() == 104
