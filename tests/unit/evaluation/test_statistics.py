import pytest

from worker.evaluation.statistics import mcnemar, percentile, rate, wilson


@pytest.mark.parametrize(
    ("count", "of", "low", "high"),
    [(81, 263, 0.2553, 0.3662), (0, 20, 0, 0.1611), (1, 29, 0.0061, 0.1718), (10, 10, 0.7225, 1)],
)
def test_intervals_are_wilsons(count, of, low, high):
    found = wilson(count, of)
    assert (found.low, found.high) == (low, high)


def test_no_cases_have_no_rate():
    assert rate([]) is None


@pytest.mark.parametrize(
    ("gained", "lost", "p"),
    [(0, 0, 1), (3, 3, 1), (5, 0, 0.0625), (0, 6, 0.03125), (8, 2, 0.109375), (2000, 1999, 1)],
)
def test_only_changed_cases_weigh_in_the_paired_test(gained, lost, p):
    pairs = [(False, True)] * gained + [(True, False)] * lost + [(True, True), (False, False)] * 9
    found = mcnemar(pairs)
    assert (found.gained, found.lost, found.p_value) == (gained, lost, p)


@pytest.mark.parametrize(("percent", "value"), [(50, 10), (95, 19), (100, 20)])
def test_percentiles_are_seen_values(percent, value):
    assert percentile(range(20, 0, -1), percent) == value
