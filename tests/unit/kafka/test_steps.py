"""Steps on a route: its slots, and its bytes."""

import json

import pytest

from tests.unit.kafka.world import all_that_can_happen, counts, until
from worker.runtime.steps.lanes import LANE_BYTES

pytestmark = pytest.mark.parametrize("delivery", ["at_least_once"])


def send(world, intent, *lists):
    world.more_intents = [{"name": "P", "steps": [{"id": "a", "intent": intent, "each": "input"}]}]
    for items in lists:
        world.produce(json.dumps({"id": items[0], "intent": "P", "input": items}).encode())


@pytest.mark.parametrize("fair", [False, True])
async def test_a_request_leaves_its_slot_once_all_its_items_wait(world, fair):
    send(world, "Spare", [f"spare{n}" for n in range(20)])
    world.produce("other")
    async with world.workers(concurrency=1, fair=fair) as worker:
        await all_that_can_happen()
        assert world.ids == ["other"]
        world.spare_is_down = False
        await until(lambda: world.offset() == 2)
        assert counts(worker) == (0, 0, 0)
    assert world.documents[1]["value"] == [f"spare{n}" for n in range(20)]


async def test_items_run_side_by_side_only_as_far_as_the_routes_bytes_go(world):
    lists = [[f"slow{n}{m}" for m in range(9)] for n in range(2)]
    send(world, "Echo", *lists)
    async with world.workers(max_bytes=10 * LANE_BYTES) as worker:
        await all_that_can_happen()
        assert len(world.calls) == 2 + 5
        for item in (item for items in lists for item in items):
            world.answer(item)
        await until(lambda: world.offset() == 2)
        assert counts(worker) == (0, 0, 0)


async def test_a_partition_that_is_taken_away_ends_all_items(world):
    send(world, "Echo", [f"slow{n}" for n in range(30)])
    async with world.workers() as worker:
        await all_that_can_happen()
        await world.rebalance([])
        await all_that_can_happen()
        assert (counts(worker), len(world.calls)) == ((0, 0, 0), 16)
        assert not worker._runtime.engine.in_flight


async def test_a_document_gives_up_its_attempts_before_its_value(world):
    world.limits["intents.results"] = 3000
    send(world, "Echo", items := [f"w{n}" for n in range(100)])
    async with world.workers():
        await until(lambda: world.offset() == 1)
    (document,) = world.documents
    assert (document["value"], document["attempts"]) == (items, [])
    assert document["steps"][0]["usage"]["model_calls"] == 100
