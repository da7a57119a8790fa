"""A route with `fair`, on a broker in memory. A request's tenant is the letters of its id."""

import asyncio
import json
import random
import time
from collections import Counter, defaultdict
from itertools import repeat

import pytest

from tests.unit.kafka.stand_ins import REFUSED, UNANSWERED, tp
from tests.unit.kafka.world import all_that_can_happen, counts, troubles, until
from worker.records.decoding import NotLoadedError
from worker.runtime.events import Finished
from worker.runtime.withholding import content_withheld

one_mode = pytest.mark.parametrize("delivery", ["at_least_once"])
URGENT = {"name": "Urgent", "instruction": "Say it back.", "priority": 1}


def many(tenant, count):
    return [f"{tenant}{number}" for number in range(count)]


def send(world, *ids, key=None, partition=0, **more):
    for one in ids:
        request = {"id": one, "intent": "Echo", "input": one, "tenant": one.rstrip("0123456789")}
        world.produce(json.dumps(request | more).encode(), key=key, partition=partition)


@pytest.fixture
def world(world):
    world.seconds, world.more_intents = lambda: 1, [URGENT]
    return world


@one_mode
async def test_requests_start_by_priority_and_then_by_tenant_in_turn(world):
    send(world, *many("big", 30), "a0", "a1")
    world.produce("7", "8")
    send(world, "big30", intent="Urgent")
    async with world.workers(fair=True, concurrency=1) as worker:
        await until(lambda: world.offset() == 35)
        assert counts(worker) == (0, 0, 0)
    assert world.calls[:9] == ["big0", "big30", "big1", "a0", "7", "big2", "a1", "8", "big3"]


@one_mode
async def test_a_small_tenant_also_passes_the_queue_for_a_providers_rate(world):
    world.more_settings = {"providers": {"default": {"rate": {"requests_per_minute": 60}}}}
    world.seconds = lambda: 0.01
    send(world, *many("big", 150))
    async with world.workers(fair=True, concurrency=40):
        await until(lambda: len(world.calls) == 50)  # the first ones all began at one time
        send(world, *many("small", 3))
        await until(lambda: "small2" in world.calls)
    assert 3 <= len([one for one in world.calls[50:] if "big" in one]) <= 10


@one_mode
async def test_a_queued_request_has_no_task_and_no_time_limit_and_its_wait_is_reported(world):
    send(world, *many("a", 40), limits={"timeout": "2s"})
    async with world.workers(fair=True, concurrency=2) as worker:
        events = []
        worker._runtime.engine.events.subscribe(events.append)
        await until(lambda: counts(worker)[:2] == (2, 38))
        assert len(asyncio.all_tasks()) < 20
        assert worker.routes[0].queued == 38
        await until(lambda: world.offset() == 40)
    assert {(one["success"], one["duration_ms"] // 100) for one in world.documents} == {(True, 10)}
    waits = [round(one.queue_seconds) for one in events if isinstance(one, Finished)]
    assert waits == [number // 2 for number in range(40)]


@pytest.mark.parametrize(("bound", "read"), [({"max_held": 10}, 11), ({"max_bytes": 500}, 8)])
@one_mode
async def test_it_reads_ahead_within_its_bounds(world, bound, read):
    send(world, *many("slow", 30))
    async with world.workers(fair=True, concurrency=1, **bound) as worker:
        await all_that_can_happen()
        assert sum(counts(worker)[:2]) == read


@one_mode
async def test_released_requests_take_turns_with_new_ones(world):
    async with world.workers(fair=True, concurrency=1) as worker:
        worker._runtime.catalog.replace(URGENT | {"priority": 0, "paused": True})
        send(world, *many("old", 10), intent="Urgent")
        await all_that_can_happen()
        send(world, "slow0", "old10", "new0", "new1")
        await all_that_can_happen()
        worker._runtime.catalog.replace(URGENT | {"priority": 0})
        await all_that_can_happen()
        world.answer("slow0")
        await until(lambda: world.offset() == 14)
    assert world.calls == ["slow0", "old0", "new0", "old1", "new1", *many("old", 11)[2:]]


async def test_a_document_waits_for_its_key_and_hurries_what_it_waits_for(world):
    send(world, *many("big", 40))
    send(world, "big40", "big41", "small0", key=b"k")
    async with world.workers(fair=True, concurrency=1):
        await until(lambda: "small0" in world.ids)
    assert world.calls.index("small0") <= 2
    assert [one for one in world.ids if one in ("big40", "big41", "small0")] == [
        "big40",
        "big41",
        "small0",
    ]
    assert len(world.calls) < 10


@pytest.mark.parametrize("bound", [{"max_held": 12}, {"max_bytes": 2000}], ids=str)
async def test_documents_that_fill_the_route_behind_a_queued_request_get_out(world, bound):
    send(world, "a0", "a1", key=b"first")
    send(world, *many("b", 3), key=b"k")
    send(world, *many("c", 30), key=b"k", intent="Urgent")
    async with world.workers(fair=True, concurrency=2, **bound):
        await until(lambda: world.offset() == 35)
    assert [one for one in world.ids if one[0] != "a"] == many("b", 3) + many("c", 30)


@one_mode
async def test_nothing_more_starts_while_documents_fill_max_bytes(world):
    send(world, "slow0", key=b"k")
    send(world, *many("a", 40), key=b"k", input="long")
    async with world.workers(fair=True, concurrency=2, max_bytes=25_000):
        await all_that_can_happen()
        assert len(world.calls) <= 5
        world.answer("slow0")
        await until(lambda: world.offset() == 41)


async def test_nothing_starts_while_documents_cannot_be_written(world):
    send(world, *many("a", 10))
    world.faults["write"] = repeat(REFUSED)
    async with world.workers(fair=True, concurrency=1):
        await all_that_can_happen()
        assert world.calls == ["a0", "a1"]
        del world.faults["write"]
        await until(lambda: world.offset() == 10)
    assert world.calls == world.ids == many("a", 10)


async def test_a_stop_pays_for_nothing_that_is_queued_and_the_next_worker_runs_just_that(world):
    send(world, *many("big", 20), "small0")
    async with world.workers(fair=True, concurrency=2):
        await until(lambda: "small0" in world.calls)
        began, calls = time.monotonic(), list(world.calls)
    assert time.monotonic() - began < 2
    assert world.calls == calls
    async with world.workers(fair=True):
        await until(lambda: world.offset() == 21)
    assert Counter(world.calls) == Counter(world.ids) == Counter([*many("big", 20), "small0"])


async def test_a_queue_stands_still_through_a_rebalance_and_goes_with_its_partition(world):
    send(world, *many("stays", 10))
    send(world, *many("moves", 10), partition=1)
    async with world.workers([0, 1], [], fair=True, concurrency=2) as former:
        await until(lambda: sum(counts(former)[:2]) == 20)
        await former.routes[0].release(1)
        await all_that_can_happen()
        assert len(world.calls) == 2
        await world.rebalance([0], [1])
        assert sum(counts(former)[:2]) == 10
        await until(lambda: world.offset(0) == world.offset(1) == 10)
        assert (counts(former), former.routes[0].queued) == ((0, 0, 0), 0)
    assert Counter(world.calls) == Counter([*many("stays", 10), *many("moves", 10), "moves0"])


async def test_a_worker_that_is_cut_off_stops_starting_what_it_has_queued(world):
    send(world, *many("a", 100))
    async with world.workers([0], [], fair=True, concurrency=1) as former:
        await until(lambda: counts(former)[1] >= 99)
        await world.rebalance(None, [])
        await asyncio.sleep(100)
        assert len(world.calls) <= world.settings.session_timeout + 2


async def test_a_lagging_tenant_never_fills_the_checkpoint(world):
    chance, sizes = random.Random(2), []
    ids = [chance.choice(["lags"] * 3 + [*"abcdefg"]) + str(number) for number in range(1200)]
    for one in ids:
        send(world, one, intent="Echo" if "lags" in one else "Urgent")
    world.kafka_settings, world.seconds = {"max_checkpoint_size": 256}, lambda: 0.3

    async with world.workers(fair=True, concurrency=20) as worker:
        progress = lambda: worker.routes[0].workload.partitions[tp(0)].progress  # noqa: E731
        while world.offset() != len(ids):
            sizes.append(len(progress().checkpoint().encode()))
            await asyncio.sleep(0.1)
    assert 80 < max(sizes) < 180  # `exactly_once` holds documents back at 208


@one_mode
async def test_a_partition_whose_checkpoint_is_crowded_holds_up_no_other(world):
    send(world, *many("slow", 500))
    world.kafka_settings = {"max_checkpoint_size": 256}
    async with world.workers([0, 1], fair=True, concurrency=1) as worker:
        await all_that_can_happen()
        assert 100 < counts(worker)[1] < 400
        send(world, "small0", partition=1)
        await all_that_can_happen()
        for one in ("slow0", "slow1"):
            world.answer(one)
        await until(lambda: "small0" in world.ids)


@one_mode
async def test_records_that_waited_for_their_schema_take_their_tenants_turns(world):
    class Registry:
        is_loaded = False

        async def load(self, schema_id, may_wait):
            await asyncio.sleep(5)
            self.is_loaded = True

    async with world.workers(fair=True, concurrency=2) as worker:
        intake, registry = worker.routes[0]._handler.intake, Registry()

        def read(record, before, read=intake.read):
            if not registry.is_loaded:
                raise NotLoadedError(registry, 1)
            return read(record, before)

        intake.read = read
        send(world, *many("big", 20), "small0")
        await until(lambda: world.offset() == 21)
        assert counts(worker) == (0, 0, 0)
    assert world.calls.index("small0") <= 3


@pytest.mark.parametrize("seed", range(4))
async def test_random_faults_lose_nothing_keep_key_order_and_pay_once(world, seed):
    """With an odd seed partitions also move, and workers are cut off: that may repeat calls."""
    chance, moves, sent = random.Random(seed), seed % 2, defaultdict(list)
    ids = [chance.choice("aaabc") + str(number) for number in range(90)]
    world.seconds = lambda: chance.expovariate(1)
    for kind in ("fetch", "open", "write", "commit", "confirm", "read the checkpoint"):
        world.faults[kind] = iter(chance.choices([None, REFUSED, UNANSWERED], [8, 1, 1], k=80))
    shares, bounds = [[0, 1], [2]], {"max_held": 15, "max_bytes": chance.choice([1500, 10**6])}
    async with world.workers(*shares, fair=True, concurrency=chance.choice([1, 3]), **bounds):
        for one in ids:
            key, partition = chance.choice([None, b"a", b"b"]), chance.randrange(3)
            send(world, one, key=key, partition=partition, intent=chance.choice(["Echo", "Urgent"]))
            sent[(key, partition) if key else one].append(one)
            await asyncio.sleep(chance.expovariate(5))
            if chance.random() < 0.08:
                moved = [[[0, 1, 2], None], [None, [0, 1, 2]], [[0], [1, 2]], [[1, 2], [0]]]
                await world.rebalance(*chance.choice(moved) if moves else shares)
        await world.rebalance(*shares)
        await until(lambda: all(world.offset(n) == len(world.logs[tp(n)]) for n in range(3)))
        await until(lambda: all(counts(s) == (0, 0, 0) and not troubles(s) for s in world.services))
        slots = [service.routes[0].workload.slots for service in world.services]
        assert not any(one.document_bytes or one.queued for one in slots)
    firsts = list(dict.fromkeys(world.ids))
    assert Counter(world.ids if world.delivery == "exactly_once" else firsts) == Counter(ids)
    assert all([one for one in firsts if one in own] == own for own in sent.values())
    assert moves or Counter(world.calls) == Counter(ids)


@pytest.mark.parametrize("delivery", ["exactly_once"])
async def test_documents_that_a_full_checkpoint_holds_back_keep_no_straggler_from_starting(world):
    chance = random.Random(1)
    world.kafka_settings, world.seconds = {"max_checkpoint_size": 128}, lambda: 0.01
    async with world.workers(fair=True, concurrency=50, max_bytes=100_000) as worker:
        worker._runtime.catalog.replace(URGENT | {"paused": True})
        for one in many("a", 400):
            send(world, one, input="long", intent=chance.choice(["Echo", "Urgent"]))
        await all_that_can_happen()
        worker._runtime.catalog.replace(URGENT)
        await until(lambda: world.offset() == 400)


@one_mode
async def test_a_request_starts_under_its_routes_content_setting_whatever_frees_its_slot(world):
    withheld = []
    world.seconds = lambda: withheld.append(content_withheld.get()) or (len(withheld) == 1) * 99 + 1
    send(world, *many("a", 6))
    async with world.workers([0], [], fair=True, concurrency=1, content="none"):
        await until(lambda: world.calls)
        await world.rebalance(None, [0])
        await until(lambda: world.offset())
        await world.rebalance([0], [])  # the checkpoint ends the run of a0
        await until(lambda: world.offset() == 6)
    assert set(withheld) == {True}


@one_mode
async def test_records_that_may_not_be_read_yet_do_not_hurry_the_fetches_of_quiet_partitions(world):
    send(world, *many("slow", 500))
    world.kafka_settings = {"max_checkpoint_size": 256}
    async with world.workers([0, 1], fair=True, concurrency=1):
        await asyncio.sleep(3)
        world.faults["fetch"] = fetches = repeat(None, 1000)
        await asyncio.sleep(1)
    assert 1000 - len(list(fetches)) <= 11
