import random
import tracemalloc
from collections import Counter

import pytest

from worker.kafka.consuming.turns import Turns


def order(*items):
    """Each is a tenant's letter, an age and a priority."""
    turns = Turns()
    for item in items:
        turns.add(item, int(item[1]), item.count("!"), item[0])
    return list(iter(turns.pop, None))


@pytest.mark.parametrize(
    ("added", "served"),
    [
        ("a1 a2 a3 b4 c5 b6", "a1 b4 c5 a2 b6 a3"),
        ("a3 a1 a2", "a1 a2 a3"),
        ("a1 b2 a3! a4! c5!! b6!", "c5!! a3! b6! a4! a1 b2"),
    ],
)
def test_priority_goes_first_then_each_tenant_in_turn_then_age(added, served):
    assert order(*added.split()) == served.split()


def test_an_item_in_two_lanes_goes_once_and_costs_the_other_no_turn():
    turns = Turns()
    for item, tenant in ["xa", "xb", "yb", "za"]:
        turns.add(item, ord(item), 0, tenant)
    assert [turns.pop_of("c"), *iter(turns.pop, None)] == [None, "x", "y", "z"]


@pytest.mark.parametrize("seed", range(10))
def test_no_tenant_goes_twice_while_another_of_its_priority_waits(seed):
    chance, turns, waiting = random.Random(seed), Turns(), {}
    served_since = {}  # for each lane that waits: who has gone since its own last turn
    for item in range(1500):
        lane = chance.choice([0, 0, 0, 1]), chance.choice([None, "big", "big", chance.randrange(9)])
        waiting[item] = lane, chance.random()
        turns.add(item, waiting[item][1], *lane)
        served_since.setdefault(lane, Counter())
        if chance.random() < 0.1:
            turns.remove(gone := chance.choice(list(waiting)))
            del waiting[gone]
            served_since = {one: served_since[one] for one, _ in waiting.values()}
        while waiting and chance.random() < 0.45:
            lane, age = waiting.pop(turns.pop())
            assert all(other[0] <= lane[0] for other, _ in waiting.values())
            assert all(age < later for other, later in waiting.values() if other == lane)
            served_since[lane] = Counter()
            for other, served in served_since.items():
                served[lane] += other != lane and other[0] == lane[0]
                assert served[lane] <= 1
            served_since = {one: served_since[one] for one, _ in waiting.values()}
    assert sorted(iter(turns.pop, None)) == sorted(waiting)


@pytest.mark.parametrize("leave", [lambda turns, _: turns.pop(), Turns.remove], ids=["go", "drop"])
def test_a_tenant_leaves_nothing_behind(leave):
    turns = Turns()
    tracemalloc.start()
    try:
        for number in range(5000):
            turns.add(number, number, number % 2, f"tenant {number}")
            leave(turns, number)
        assert tracemalloc.get_traced_memory()[0] < 60_000
    finally:
        tracemalloc.stop()
