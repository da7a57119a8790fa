import numpy as np
import pytest
from scipy.stats import binom

from worker.learning.bounds import Ranking, fewest_cases

RUNS = 1000
# The chance of being wrong at each depth, from 0 (the surest) to 1, as its integral.
WORLDS = {
    "errors gather at the bottom": (2000, 0.05, None, lambda u: 0.004 * u + 0.06 * u**10),
    "few cases": (150, 0.1, None, lambda u: 0.01 * u + 0.15 * u**3),
    "a weak model": (400, 0.25, None, lambda u: 0.1 * u + 0.26 * u**2.5),
    "just over the bound everywhere": (1000, 0.05, None, lambda u: 0.0501 * u),
    "the surest are worst": (1000, 0.1, None, lambda u: 0.2 * u - 0.099 * u**2),
    "three levels of agreement": (600, 0.1, 3, lambda u: 0.02 * u + 0.125 * u**2),
}


@pytest.mark.parametrize("world", WORLDS)
def test_at_most_one_threshold_in_twenty_breaks_its_bound(world):
    count, bound, levels, wrong_above = WORLDS[world]
    chance, broken = np.random.default_rng(0), 0
    for _ in range(RUNS):
        depths = chance.random(count)
        wrong = chance.random(count) < (wrong_above(depths + 1e-6) - wrong_above(depths)) / 1e-6
        scores = -np.ceil(depths * levels) / levels if levels else -depths
        if cut := Ranking(zip(scores.tolist(), (~wrong).tolist(), strict=True)).certify(bound):
            broken += wrong_above(-cut.threshold) / -cut.threshold > bound
    print(f"{world}: {broken} of {RUNS}")
    assert broken <= binom.ppf(0.99, RUNS, 0.05)


def ranking(*right):
    return Ranking((-n, one) for n, one in enumerate(right))


@pytest.mark.parametrize(("bound", "fewest"), [(0.01, 299), (0.05, 59), (0.1, 29), (0.5, 5)])
def test_the_fewest_cases_are_just_enough(bound, fewest):
    assert fewest_cases(bound) == fewest
    assert ranking(*[True] * fewest).certify(bound) == (1 - fewest, fewest, 0)
    assert ranking(*[True] * (fewest - 1)).certify(bound) is None


def test_a_few_bad_labels_among_the_surest_do_not_end_the_search():
    cut = ranking(*[False] * 5, *[True] * 1800, *[False] * 195).certify(0.05)
    assert 1805 < cut.passed < 1900


def test_scores_that_tell_nothing_still_pass_a_model_that_is_good_enough():
    assert ranking(*[*[True] * 49, False] * 6).certify(0.05).passed == 300


def test_equal_scores_pass_or_fail_together():
    answers = [(1.0, True)] * 200 + [(0.5, True)] * 50 + [(0.5, False)] * 50
    assert Ranking(answers).certify(0.05) == (1.0, 200, 0)


def test_the_cases_that_it_asks_for_would_prove_the_bound():
    pattern = [True] * 49 + [False]
    assert ranking(*pattern * 2).certify(0.05) is None
    _, times = ranking(*pattern * 2).within_reach(0.05)
    assert ranking(*pattern * round(2 * times)).certify(0.05)
    assert ranking(*[True, False] * 100).within_reach(0.05) is None
