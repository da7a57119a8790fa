import pytest

from tests.unit.providers.limits import (
    figures,
    fixed_window,
    simulate,
    token_bucket,
    with_noise,
)
from tests.unit.providers.replicas import sharing


@pytest.mark.parametrize(
    ("kind", "arguments", "seconds", "least"),
    [
        (token_bucket, (2, 2), 120, 1.7),
        (token_bucket, (1000, 100), 20, 850),
        (fixed_window, (600, 60), 240, 8.5),
    ],
)
def test_slow_fast_and_per_minute_limits_are_used(kind, arguments, seconds, least):
    served, turned_away = figures(simulate(kind(*arguments), seconds), seconds / 2, seconds)
    assert served >= least
    assert turned_away < 0.1


@pytest.mark.parametrize("rate", [0, 2, 100])
def test_a_lifted_limit_is_left_behind(rate):
    limit = token_bucket(rate, rate)
    calls = simulate(lambda now: now > 1020 or limit(now), 55, (0.5, 0.5))
    assert figures(calls, 50, 55)[0] > 480  # 256 at once allow 512


@pytest.mark.parametrize("share", [0.01, 0.05, 0.1])
def test_refusals_at_random_do_not_collapse_the_rate(share):
    calls = simulate(with_noise(lambda _: True, share, seed=1), 30, (1, 2))
    assert figures(calls, 15, 30)[0] > 150  # 256 at once allow 170


@pytest.mark.parametrize("share", [0.05, 0.1, 0.2])
@pytest.mark.parametrize(("replicas", "least"), [(1, 0.65), (6, 0.65), ("sharing", 0.35)])
def test_refusals_at_random_beside_a_limit_do_not_collapse_the_rate(share, replicas, least):
    for seed in range(2):
        limit = with_noise(token_bucket(20, 10), share, seed)
        fleet = sharing(6) if replicas == "sharing" else replicas
        calls = simulate(limit, 200, (0.2, 0.5), 64, seed, fleet)
        assert figures(calls, 30, 200)[0] > least * 20


@pytest.mark.parametrize("share", [0.1, 0.25])
def test_nor_do_they_with_slow_calls(share):
    calls = simulate(with_noise(token_bucket(50, 10), share, seed=1), 200, (1, 2))
    assert figures(calls, 20, 200)[0] > 15


def test_refusals_at_random_that_have_ended_are_soon_not_reckoned_with():
    limit = token_bucket(50, 10)
    noisy = with_noise(limit, 0.15)
    calls = simulate(lambda now: (noisy if now < 1060 else limit)(now), 150, (0.2, 0.5), replicas=6)
    served, turned_away = figures(calls, 120, 150)
    assert served > 45
    assert turned_away < 0.1


def test_a_refusal_of_everything_for_a_while_is_only_probed_and_soon_forgotten():
    calls = simulate(lambda now: not 1010 < now < 1018, 35, (1, 2))
    assert sum(not is_served for _, is_served in calls) < 60
    assert figures(calls, 28, 35)[0] > 150
