import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from worker.providers.pacing.bucket import Bucket
from worker.providers.pacing.shares import Claim, Share, fair_share

LIMIT = 120


@pytest.mark.parametrize(
    ("demands", "shares"),
    [
        ([5], [120]),
        ([500, 900, 200], [40, 40, 40]),
        ([10, 500, 50], [10, 60, 50]),
        ([10, 20, 30], [30, 40, 50]),
        ([0, 500], [1.2, 118.8]),
    ],
)
def test_who_asks_for_little_gets_it_and_the_rest_share_alike(demands, shares):
    found = [
        fair_share(LIMIT, own, demands[:place] + demands[place + 1 :])
        for place, own in enumerate(demands)
    ]
    assert found == pytest.approx(shares)


def new_share():
    return Share(LIMIT, Bucket(LIMIT, 0.05), 0)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 4), st.sampled_from([0, 3, 50, 1000])), max_size=60))
def test_the_shares_never_add_up_to_more_than_the_limit(meetings):
    shares, notes = {}, {}
    for step, (member, queued) in enumerate(meetings):
        share = shares.setdefault(member, new_share())
        notes[member] = share.note(queued, now := step / 20)
        share.on_met([note for other, note in notes.items() if other != member], now)
        assert 0 < sum(one.bucket.per_second for one in shares.values()) <= LIMIT * 1.003


def meet(share, others, now):
    share.note(1000, now)
    share.on_met(others, now)
    return share.bucket.per_second


def test_without_the_store_a_process_takes_an_even_share_until_the_others_can_be_back():
    share, idle = new_share(), [Claim(0, 1)] * 2
    meet(share, idle, 0)
    assert meet(share, idle, 0.5) == pytest.approx(118)
    share.on_away(1)
    assert share.bucket.per_second == pytest.approx(118)
    share.on_away(3)
    assert share.bucket.per_second == 40
    assert [meet(share, [], now) for now in (4, 5, 7, 8.5)] == [40, 40, 40, 120]


def test_a_process_that_has_never_reached_the_store_takes_a_tenth():
    share = new_share()
    for now in range(100):
        share.note(1000, now)
        share.on_away(now)
    assert share.bucket.per_second == 12
