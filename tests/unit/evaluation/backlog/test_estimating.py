import random

import pytest

from tests.unit.evaluation.backlog.simulation import SHAPES, trial
from worker.evaluation.backlog.drawing import draw
from worker.evaluation.backlog.estimating import Estimator
from worker.evaluation.backlog.population import Found, population_of
from worker.evaluation.backlog.windows import how_many, place_windows

# Of the true cost. They are wide where the sample can tell little: it has few runs that cost.
WIDEST = {"1% escalate at 15 times": 1.3, "80% are answered for free": 1.7}
WIDEST |= {"repeats under memory": 1.3, "compacted": 1.2, "one partition is large": 1}


def whole(sizes, keys=None):
    """A backlog that was read in full."""
    windows = place_windows([len(sizes)], len(sizes), random.Random(0))
    keys = keys or [None] * len(sizes)
    return population_of(windows, [Found(0, n, sizes[n], key=keys[n]) for n in range(len(sizes))])


def projected(drawn, cost, **options):
    return Estimator(drawn).total([cost(pick.member.found) for pick in drawn.picks], **options)


@pytest.mark.parametrize("name", SHAPES)
def test_the_range_holds_the_true_cost_about_as_often_as_it_says(name):
    held, width, mean = trial(SHAPES[name], offsets=5000, read=600, sample=50, times=50)
    assert held >= 0.88
    assert width < WIDEST.get(name, 0.75)
    assert mean == pytest.approx(1, abs=0.25 if "memory" in name else 0.08)


def test_the_few_large_requests_are_always_run_and_the_total_is_then_close():
    sizes = [100] * 2000 + [50_000] * 3
    for seed in range(10):
        drawn = draw(whole(sizes), 30, random.Random(seed))
        assert len(drawn.picks) <= 30
        assert [p.stands_for for p in drawn.picks if p.member.found.size > 100] == [1, 1, 1]
        total = projected(drawn, lambda found: 40 + found.size)
        assert total.estimate == pytest.approx(sum(sizes) + 40 * len(sizes), rel=0.001)
        assert total.high - total.low < 0.2 * total.estimate


def test_a_backlog_that_is_run_whole_has_a_tight_range_unless_runs_vary():
    drawn = draw(whole([20, 30, 50, 800, 40_000]), 100, random.Random(0))
    steady = projected(drawn, lambda found: 40 + found.size)
    assert (steady.low, steady.high) == pytest.approx((41_100, 41_100), rel=0.001)
    retried = projected(draw(whole([50] * 20), 100, random.Random(0)), lambda f: 1 + (f.offset < 5))
    assert retried.low < 23 < retried.estimate == 25 < 27 < retried.high


def test_the_high_end_allows_for_what_the_sample_did_not_meet():
    drawn = draw(whole([100] * 5000), 100, random.Random(0))
    assert projected(drawn, lambda _: 1).high == pytest.approx(5000 * 1.03, rel=0.01)
    assert projected(drawn, lambda _: 1, surprise=10).high == pytest.approx(5000 * 1.3, rel=0.01)
    free = projected(drawn, lambda _: 0, typical=1)
    assert (free.low, free.estimate, free.high) == pytest.approx((0, 0, 150), rel=0.05)


def test_picks_that_were_lost_are_stood_for_by_the_others():
    drawn = draw(whole([100] * 500), 50, random.Random(0))
    assert projected(drawn._replace(picks=drawn.picks[9:]), lambda _: 1).estimate == pytest.approx(
        500
    )


def test_a_request_that_is_repeated_often_counts_once_and_is_run():
    population = whole([100] * 2000, [*range(1000), *["often"] * 1000])
    assert (population.runs, population.without_memory) == (1001, pytest.approx(2000 / 1001))
    picks = draw(population, 10, random.Random(0)).picks
    assert [pick.stands_for for pick in picks if pick.member.repeats == 999] == [1]


@pytest.mark.parametrize("copies", [1, 2, 10])
def test_repeats_among_records_that_were_not_read_are_within_the_range(copies):
    keys = [*range(40_000 // copies)] * copies
    random.Random(0).shuffle(keys)
    windows = place_windows([len(keys)], 2000, random.Random(0))
    rows = [(n, key) for n, one in enumerate(windows) for part in one.parts for key in keys[part]]
    population = population_of(windows, [Found(n, 0, 100, key=key) for n, key in rows])
    total = projected(draw(population, 100, random.Random(0)), lambda _: 1)
    assert 0.65 * 40_000 / copies < total.low < 40_000 / copies < total.high


def test_windows_cover_every_partition_and_age_of_a_huge_backlog_and_little_of_it():
    lengths = [10**10, 10**9, 3, 10**6]
    windows = place_windows(lengths, 100_000, random.Random(0))
    assert 90_000 < sum(one.width for one in windows) <= 100_000
    for stretch, length in enumerate(lengths):
        assert sum(one.zone for one in windows if one.stretch == stretch) == length
    tenths = {one.parts[0].start // 10**9 for one in windows if one.stretch == 0}
    assert tenths == set(range(10))
    nothing = how_many(windows, [0] * len(windows))
    assert nothing.low == nothing.estimate == 0 < nothing.high


def test_every_offset_has_the_same_chance_of_being_read():
    chance, times = random.Random(0), [0] * 320
    for _ in range(300):
        for window in place_windows([320], 160, chance):
            for offset in (n for part in window.parts for n in range(320)[part]):
                times[offset] += 1
    assert 110 < min(times) <= max(times) < 190
