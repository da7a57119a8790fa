"""A route from record to commit, with each delivery, on a broker in memory."""

import asyncio
import inspect
import json
import random
import time
from collections import Counter, defaultdict
from itertools import islice, repeat

import pytest

from tests.unit.kafka import stand_ins
from tests.unit.kafka.stand_ins import REFUSED, UNANSWERED, UNDECODABLE, tp
from tests.unit.kafka.world import all_that_can_happen, counts, troubles, until
from worker.kafka.client.chunks import Chunk
from worker.kafka.client.cluster import Cluster
from worker.kafka.client.group import Group
from worker.kafka.client.producer import Producer
from worker.kafka.client.reader import LogReader

exactly_once = pytest.mark.parametrize("delivery", ["exactly_once"])


@pytest.mark.parametrize("real", [Chunk, Cluster, Group, LogReader, Producer])
def test_a_stand_in_is_called_as_the_real_class_is(real):
    stand_in = vars(getattr(stand_ins, real.__name__))
    shared = [name for name in stand_in if name[0] != "_" and hasattr(real, name)]
    assert shared
    for name in shared:
        ours, theirs = [
            (inspect.iscoroutinefunction(method), list(inspect.signature(method).parameters))
            for method in (stand_in[name], getattr(real, name))
        ]
        assert ours == theirs, name


async def test_each_record_is_run_published_and_committed(world):
    world.produce("a", None, b"{", "b")
    async with world.workers() as worker:
        await until(lambda: world.offset() == 4 and len(world.finished) == 3)
        assert (troubles(worker), counts(worker)) == ("", (0, 0, 0))
    values = {document["id"]: document["value"] for document in world.documents}
    assert values == {"a": "a", "b": "b", "intents.requests-0-2": None}
    assert (world.calls, sorted(world.finished)) == (["a", "b"], sorted(world.ids))


async def test_a_route_that_starts_at_latest_is_ready_only_once_its_start_is_stored(world):
    world.produce(None, None)
    world.faults["commit"], world.faults["fetch"] = iter([REFUSED] * 3), repeat(REFUSED)
    async with world.workers(start="latest") as worker:
        await until(lambda: worker.health.phase is None)
        assert world.offset() == 2


@pytest.mark.parametrize(("ordering", "first"), [("key", ["c"]), ("none", ["b", "c"])])
async def test_a_slow_record_holds_back_only_its_own_key(world, ordering, first):
    world.produce("slow", "b", key=b"k")
    world.produce("c", key=b"other")
    async with world.workers(ordering=ordering):
        await all_that_can_happen()
        assert (len(world.calls), sorted(world.ids), world.offset()) == (3, first, 0)
        world.answer("slow")
        await until(lambda: world.offset() == 3)
    assert (world.ids.index("slow") < world.ids.index("b")) == (ordering == "key")


@pytest.mark.parametrize(
    ("bound", "others", "taken"),
    [
        ({"concurrency": 3}, "slow", 3),
        ({"concurrency": 2, "max_held": 4}, "quick", 5),
        ({"max_bytes": 200}, "slow", 4),
    ],
)
async def test_a_full_route_takes_no_more_until_it_has_room(world, bound, others, taken):
    ids = ["slow"] + [f"{others}{n}" for n in range(11)]
    world.produce(*ids, key=b"k")
    async with world.workers(**bound):
        await all_that_can_happen()
        assert world.calls == ids[:taken]
        for one in ids:
            world.answer(one)
        await until(lambda: world.offset() == 12)
    assert world.ids == ids


async def test_a_backlog_starves_no_other_partition(world):
    world.produce(*map(str, range(30)))
    world.produce("other", partition=1)
    async with world.workers([0, 1], concurrency=1):
        await until(lambda: "other" in world.calls)
    assert world.calls.index("other") < 4


@pytest.mark.parametrize("fault", [REFUSED, UNANSWERED])
async def test_a_failing_write_commits_nothing_stops_taking_and_repeats_no_call(world, fault):
    world.faults["write"] = repeat(fault)
    world.produce("a")
    async with world.workers() as worker:
        await until(lambda: "cannot write" in troubles(worker))
        world.produce("b")
        await all_that_can_happen()
        assert (world.calls, world.offset(), world.finished) == (["a"], 0, [])
        del world.faults["write"]
        await until(lambda: world.offset() == 2 and not troubles(worker))
    assert world.calls == world.finished == ["a", "b"]
    may_repeat = (fault, world.delivery) == (UNANSWERED, "at_least_once")
    assert (list(dict.fromkeys(world.ids)) if may_repeat else world.ids) == ["a", "b"]


async def test_a_batch_that_is_too_large_is_split_and_a_document_becomes_a_stub(world):
    world.max_message_bytes, ids = 2000, [*"abcdefg", "long"]
    world.produce(*ids, key=b"k")
    async with world.workers():
        await until(lambda: world.offset() == 8)
    assert world.calls == world.ids == ids
    assert [document["success"] for document in world.documents] == [True] * 7 + [False]
    assert world.documents[-1]["failure"]["reason"] == "too_large"


async def test_a_partition_that_comes_back_keeps_its_calls(world):
    world.produce("slow", "b", key=b"k")
    async with world.workers():
        await until(lambda: len(world.calls) == 2)
        await world.rebalance([0])
        world.answer("slow")
        await until(lambda: world.offset() == 2)
    assert world.calls == world.ids == ["slow", "b"]


async def test_a_partition_that_moves_is_flushed_and_only_its_open_calls_are_made_again(world):
    world.produce("slow", "b")
    world.faults["write"] = iter([REFUSED])
    async with world.workers([0], []) as former:
        await until(lambda: "cannot write" in troubles(former))
        await world.rebalance([], [0])
        assert (world.ids, counts(former)) == (["b"], (0, 0, 0))
        world.answer("slow")
        await until(lambda: world.offset() == 2)
        await all_that_can_happen()
    assert (world.calls, world.ids) == (["slow", "b", "slow"], ["b", "slow"])


async def test_a_worker_that_is_cut_off_stops_paying_and_publishing_and_fences_nobody(world):
    world.produce("slow")
    async with world.workers([0], []):
        await until(lambda: world.calls)
        await world.rebalance(None, [0])
        await asyncio.sleep(world.settings.session_timeout)
        world.produce("b")
        await until(lambda: "b" in world.ids)
        epochs = world.epochs.copy()
        world.answer("slow")
        await all_that_can_happen()
        assert world.epochs == epochs
        await world.rebalance([], [0])
    assert (world.calls, world.ids) == (["slow", "slow", "b"], ["b", "slow"])


@exactly_once
async def test_a_fenced_transaction_is_written_again_without_another_call(world):
    def fence_between_write_and_commit():
        world.epochs["intent-worker:intents.requests:0"] += 1
        yield None

    async with world.workers() as worker:
        await worker.ready()
        world.faults["commit"] = fence_between_write_and_commit()
        world.produce("a")
        await until(lambda: "fenced" in troubles(worker))
        assert not world.ids
        await until(lambda: world.offset() == 1 and not troubles(worker))
    assert world.calls == world.ids == world.finished == ["a"]


async def test_a_commit_whose_answer_is_lost_publishes_and_reports_once(world):
    async with world.workers() as worker:
        await worker.ready()
        world.faults["commit"] = iter([UNANSWERED])
        world.produce("a")
        await until(lambda: "no answer" in troubles(worker))
        await until(lambda: not troubles(worker))
    assert world.calls == world.ids == world.finished == ["a"]


@exactly_once
async def test_lost_answers_to_commits_publish_nothing_twice_from_a_log_made_anew(world):
    world.produce("a", "b")
    async with world.workers():
        await until(lambda: world.offset() == 2)
        world.faults["commit"] = iter([UNANSWERED, UNANSWERED])
        world.logs[tp(0)].clear()
        world.produce("new")
        await all_that_can_happen()
    assert (world.ids, world.offset()) == (["a", "b", "new"], 1)


async def test_a_log_that_was_made_anew_is_read_from_its_start(world):
    world.produce("a", "b", "slow")
    async with world.workers() as worker:
        await until(lambda: world.offset() == 2)
        world.faults["commit"] = repeat(REFUSED)  # so the old checkpoint is still there to be read
        world.logs[tp(0)].clear()
        world.produce("new")
        await until(lambda: "cannot commit" in troubles(worker))
        await world.rebalance([0])
        del world.faults["commit"]
        world.answer("slow")
        await until(lambda: world.offset() == 1)
    assert world.ids == ["a", "b", "new"]


@pytest.mark.parametrize("before", ["a", "long"])
async def test_an_undecodable_batch_halts_its_partition_alone_and_says_so(world, before):
    world.max_message_bytes = 2000
    world.produce(before, UNDECODABLE, "behind")
    async with world.workers([0, 1]) as worker:
        await until(lambda: world.offset() == 1)
        world.produce("other", partition=1)
        await all_that_can_happen()
        assert "intents.requests-0 of default: cannot decode" in troubles(worker)
    assert (world.ids, world.offset()) == ([before, "other"], 1)


async def test_an_unreadable_checkpoint_is_passed_only_where_documents_may_repeat(world):
    world.checkpoints[tp(0)] = 0, "iw1:damaged"
    world.produce("a")
    async with world.workers() as worker:
        await all_that_can_happen()
        halted = "the checkpoint cannot be read" in troubles(worker)
    assert halted == (world.delivery == "exactly_once")
    assert world.ids == ([] if halted else ["a"])


async def test_a_shutdown_finishes_calls_in_flight_and_takes_no_more(world):
    world.seconds = lambda: 5
    world.produce("a", "b", "c")
    async with world.workers(concurrency=2):
        await until(lambda: world.calls)
        began = time.monotonic()
    assert time.monotonic() - began < 6
    assert (world.calls, sorted(world.ids), world.offset()) == (["a", "b"], ["a", "b"], 2)


@pytest.mark.parametrize("stuck", ["slow", "down"])
async def test_a_shutdown_leaves_what_cannot_finish_to_the_next_worker_and_no_more(world, stuck):
    world.produce(stuck, "b")
    async with world.workers():
        await until(lambda: world.calls)
        began = time.monotonic()
    assert time.monotonic() - began < 60
    assert (world.ids, world.offset(), len(asyncio.all_tasks())) == (["b"], 0, 1)
    world.calls.clear()
    async with world.workers():
        await until(lambda: world.calls)
    assert set(world.calls) == {stuck}


@pytest.mark.parametrize("seed", range(6))
async def test_random_faults_lose_nothing_keep_key_order_and_pay_once(world, seed):
    """With an odd seed partitions also move, and workers are cut off: that may repeat calls."""
    chance, moves, sent = random.Random(seed), seed % 2, defaultdict(list)
    world.seconds = lambda: chance.expovariate(1)
    world.max_message_bytes = chance.choice([1500, 10**6])
    for kind in ("fetch", "open", "write", "commit", "confirm", "read the checkpoint"):
        world.faults[kind] = iter(chance.choices([None, REFUSED, UNANSWERED], [8, 1, 1], k=80))
    shares = [[0, 1], [2]]
    async with world.workers(*shares, concurrency=chance.choice([2, 20]), max_held=10):
        for number in map(str, range(60)):
            key, partition = chance.choice([None, b"a", b"b"]), chance.randrange(3)
            world.produce(number, *[None] * chance.randrange(2), key=key, partition=partition)
            sent[(key, partition) if key else number].append(number)
            await asyncio.sleep(chance.expovariate(2))
            if chance.random() < 0.1:
                moved = [[[0, 1, 2], None], [None, [0, 1, 2]], [[0], [1, 2]], [[1, 2], [0]]]
                await world.rebalance(*chance.choice(moved) if moves else shares)
        await world.rebalance(*shares)
        await until(lambda: all(world.offset(n) == len(world.logs[tp(n)]) for n in range(3)))
        await until(lambda: all(counts(s) == (0, 0, 0) and not troubles(s) for s in world.services))
    firsts, once_each = list(dict.fromkeys(world.ids)), Counter(map(str, range(60)))
    assert Counter(world.ids if world.delivery == "exactly_once" else firsts) == once_each
    assert all([one for one in firsts if one in ids] == ids for ids in sent.values())
    assert moves or Counter(world.calls) == Counter(world.finished) == once_each


def pause_spare(worker, paused=True):
    spare = {"name": "Spare", "instruction": "Say it back.", "model": "spare", "paused": paused}
    worker._runtime.catalog.replace(spare)


@pytest.mark.parametrize("trouble", ["outage", "pause"])
async def test_waiting_requests_leave_their_slots_and_take_them_again_oldest_first(world, trouble):
    ids = [f"spare{n}" if n % 10 == 0 else str(n) for n in range(600)]
    spare = [one for one in ids if one.startswith("spare")]
    world.seconds = lambda: 1
    async with world.workers(concurrency=8) as worker:
        pause_spare(worker, trouble == "pause")
        began = time.monotonic()
        world.produce(*ids)
        await until(lambda: len(world.documents) == 540)
        assert time.monotonic() - began < 1.15 * 540 / 8
        assert counts(worker)[:2] == (0, 60)
        world.spare_is_down, world.calls, most = False, [], 0
        pause_spare(worker, False)
        while len(world.documents) < 600:
            most = max(most, worker._runtime.engine.gateway.upstreams["default"].in_flight)
            await asyncio.sleep(0.05)
        assert (most, counts(worker)) == (8, (0, 0, 0))
    probes = int(trouble == "outage")
    assert world.calls[probes:] == [one for one in spare if one not in world.calls[:probes]]
    assert all(document["success"] for document in world.documents)


async def test_max_held_bounds_how_many_wait_and_a_stop_leaves_them_in_kafka(world):
    async with world.workers(concurrency=4, max_held=20) as worker:
        pause_spare(worker)
        world.produce(*(f"spare{n}" for n in range(100)))
        await all_that_can_happen()
        assert counts(worker)[:2] == (0, 20)
        began = time.monotonic()
    assert time.monotonic() - began < 1
    assert (world.calls, world.documents, world.offset()) == ([], [], 0)


async def test_a_stop_gives_up_those_who_wait_for_a_slot(world):
    world.spare_is_down, world.seconds = False, lambda: 5
    async with world.workers(concurrency=2) as worker:
        pause_spare(worker)
        world.produce(*(f"spare{n}" for n in range(10)))
        await all_that_can_happen()
        pause_spare(worker, False)
        await until(lambda: world.calls)
    assert (world.calls, sorted(world.ids), world.offset()) == (
        ["spare0", "spare1"],
        world.calls,
        2,
    )


async def test_waiting_requests_of_a_partition_that_moves_give_everything_back(world):
    world.spare_is_down = False
    async with world.workers([0], [], concurrency=2) as worker:
        pause_spare(worker)
        world.produce(*(f"spare{n}" for n in range(10)))
        await all_that_can_happen()
        await world.rebalance([], [0])
        await until(lambda: world.offset() == 10)
        assert (counts(worker), worker._runtime.engine.waiting.counts) == ((0, 0, 0), {})
    assert len(world.calls) == 10


@pytest.mark.parametrize("seed", range(8))
async def test_random_cuts_and_new_topics_lose_no_record_that_lasts(world, seed):
    chance, world.topic_id = random.Random(seed), b"i" * 16
    world.seconds = lambda: chance.expovariate(2)
    for kind in ("fetch", "write", "commit", "read the checkpoint"):
        world.faults[kind] = iter(chance.choices([None, REFUSED, UNANSWERED], [12, 1, 1], k=200))
    log, numbers = lambda: world.logs[tp(0)], map(str, range(10**6))
    async with world.workers([0], []) as first:
        await first.ready()
        for _ in range(40):
            world.produce(*islice(numbers, chance.randrange(6)))
            await asyncio.sleep(chance.expovariate(0.5))
            if (step := chance.random()) < 0.3:
                world.elect(max(0, len(log()) - chance.randrange(5)))
            elif step < 0.35:
                world.make_anew()
            elif step < 0.55:
                await world.rebalance(*chance.choice([([0], []), ([], [0])]))
        await asyncio.sleep(1000)
        assert world.offset() == len(log())
    lasting = [json.loads(record.value)["id"] for record in log()]
    assert set(lasting) <= set(world.ids)
    assert world.delivery == "at_least_once" or len(set(world.ids)) == len(world.ids)


async def test_a_change_of_leader_that_cuts_nothing_repeats_and_reports_nothing(world):
    world.topic_id = b"i" * 16
    world.produce("slow", "a")
    async with world.workers() as worker:
        for text in "bcd":
            await all_that_can_happen()
            world.elect()
            world.produce(text)
        world.answer("slow")
        await until(lambda: world.offset() == 5)
        assert not any(worker.routes[0].positions.losses.values())
    assert world.calls == ["slow", *"abcd"]


@exactly_once
async def test_a_cut_does_not_make_a_full_checkpoint_forget_what_is_published(world):
    chance, world.topic_id = random.Random(1), b"i" * 16
    ids = [chance.choice(["slow", "a", "b"]) + str(n) for n in range(900)]
    world.produce(*ids)
    world.kafka_settings = {"max_checkpoint_size": 128}
    async with world.workers([0], [], concurrency=1000):
        await all_that_can_happen()
        world.elect(899)
        await all_that_can_happen()
        await world.rebalance([], [0])
        for one in ids:
            world.answer(one)
        await until(lambda: world.offset() == 899)
    assert Counter(world.ids) == Counter(ids[:899])


async def test_a_route_goes_on_when_another_worker_has_published_what_it_could_not(world):
    world.produce("slow")
    async with world.workers([0], []):
        await until(lambda: world.calls)
        world.faults["write"] = repeat(REFUSED)
        world.answer("slow")
        await world.rebalance(None, [0])
        await asyncio.sleep(120)
        del world.faults["write"]
        await until(lambda: world.offset() == 1)
        await asyncio.sleep(5)
        await world.rebalance([0], [])
        world.produce("b")
        await until(lambda: world.offset() == 2)
