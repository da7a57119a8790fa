"""Six replicas on one limit, on a simulated clock."""

import pytest

from tests.unit.providers.limits import (
    by_tokens,
    figures,
    fixed_window,
    simulate,
    sliding_window,
    token_bucket,
)
from tests.unit.providers.replicas import Hearing, sharing

SLOW = {"latency": (1, 2), "concurrency": 64}
# A limit, the calls a second that it allows, the seconds that are measured, and how it answers.
LIMITS = {
    "by the second": (lambda: token_bucket(100, 10), 100, (15, 45), {}),
    "low": (lambda: token_bucket(10, 10), 10, (60, 240), SLOW),
    "fixed minute": (lambda: fixed_window(600, 60), 10, (140, 440), SLOW),
    "sliding minute": (lambda: sliding_window(600, 60), 10, (200, 500), SLOW),
    "slow refusals": (
        lambda: token_bucket(50, 25),
        50,
        (40, 100),
        {"latency": (1, 2), "after": (1, 2)},
    ),
}


def measure(name, replicas, **how):
    """The share of the limit that is used, and the share of calls that is turned away."""
    limit, rate, (since, until), usual = LIMITS[name]
    calls = simulate(limit(), until, replicas=replicas, **usual | how)
    served, turned_away = figures(calls, since, until)
    return served / rate, turned_away


def smallest_share(replicas, since):
    """Of an even one."""
    served = [sum(at > 1000 + since for at in replica.served) for replica in replicas]
    return min(served) * len(served) / sum(served)


@pytest.mark.parametrize("replicas", [1, 6])
@pytest.mark.parametrize("limit", LIMITS)
def test_replicas_that_know_nothing_of_each_other_find_a_limit(limit, replicas):
    used, turned_away = measure(limit, replicas)
    assert used >= 0.9
    assert turned_away < 0.1


def test_replicas_find_a_limit_on_tokens():
    limit = by_tokens(sliding_window(600_000, 60))
    calls = simulate(limit, 380, replicas=6, **SLOW)
    assert sum(size for at, size in limit.tokens if at > 1140) >= 0.9 * 4 * 600_000
    assert figures(calls, 140, 380)[1] < 0.1


@pytest.mark.parametrize("limit", LIMITS)
def test_replicas_that_share_a_known_rate_use_it_evenly(limit):
    replicas = sharing(6, LIMITS[limit][1])
    used, turned_away = measure(limit, replicas, apart=2)
    assert used >= 0.95
    assert turned_away < 0.02
    assert smallest_share(replicas, LIMITS[limit][2][0]) > 0.9


@pytest.mark.parametrize("apart", [0.1, 2], ids=["together", "one by one"])
@pytest.mark.parametrize("limit", ["by the second", "fixed minute"])
def test_replicas_that_share_what_they_learn_use_a_limit_evenly(limit, apart):
    replicas = sharing(6)
    used, turned_away = measure(limit, replicas, apart=apart)
    assert used >= 0.95
    assert turned_away < 0.02
    assert smallest_share(replicas, LIMITS[limit][2][0]) > 0.9


def test_replicas_that_share_what_they_learn_leave_a_lifted_limit():
    limit = token_bucket(30, 10)
    calls = simulate(lambda now: now > 1020 or limit(now), 60, (0.5, 0.5), 32, replicas=sharing(6))
    assert figures(calls, 55, 60)[0] > 350  # 192 at once allow 384


@pytest.mark.parametrize("count", [1, 6])
@pytest.mark.parametrize("latency", [(0.2, 0.5), (5, 25)], ids=["quick", "slow"])
def test_replicas_that_hear_what_is_left_use_a_limit_with_no_refusal(count, latency):
    replicas = [Hearing(600) for _ in range(count)]
    calls = simulate(token_bucket(10, 600), 300, latency, 256 // count, replicas=replicas)
    assert all(is_served for _, is_served in calls)
    assert figures(calls, 120, 300)[0] >= 9.5
    assert smallest_share(replicas, 120) > 0.8


@pytest.mark.parametrize("window", [fixed_window, sliding_window])
def test_replicas_that_hear_what_is_left_of_a_window_all_get_some_of_the_next(window):
    replicas = [Hearing(600, reserve=0.1) for _ in range(6)]
    calls = simulate(window(600, 60), 380, replicas=replicas, **SLOW)
    served, turned_away = figures(calls, 140, 380)
    assert served >= 9
    assert turned_away < 0.05
    assert smallest_share(replicas, 140) > 0.5
