"""Outputs and tombstones keep the promises of documents, on a broker in memory."""

import json
import random
from itertools import repeat

import pytest

from tests.unit.kafka.stand_ins import REFUSED, UNANSWERED
from tests.unit.kafka.world import all_that_can_happen, counts, until

TABLE = {
    "format": "json",
    "intent": "Echo",
    "input": "row.body",
    "id": "row.body",
    "cdc": {"deletes": "tombstone"},
    "outputs": [{"topic": "out"}],
}
at_least_once = pytest.mark.parametrize("delivery", ["at_least_once"])


def change(body=None):
    return json.dumps({"op": "c" if body else "d", "after": body and {"body": body}}).encode()


def values(world, topic="out"):
    return [value for where, _, value in world.outputs if where == topic]


async def test_an_output_gets_each_success_whose_condition_holds(world):
    world.produce("a", b"{", "b", key=b"k", partition=0)
    value = {"said": "result | upper", "about": {"key": "key", "id": "document.id"}, "version": 2}
    outputs = [{"topic": "out", "value": value}, {"topic": "out.b", "when": "result == 'b'"}]
    async with world.workers(outputs=outputs) as worker:
        await until(lambda: world.offset() == 3)
        assert worker.routes[0].outputs == {
            ("default", "out", "value"): 2,
            ("default", "out.b", "value"): 1,
        }
    assert values(world) == [
        {"said": "A", "about": {"key": "k", "id": "a"}, "version": 2},
        {"said": "B", "about": {"key": "k", "id": "b"}, "version": 2},
    ]
    assert values(world, "out.b") == ["b"]
    assert {key for _, key, _ in world.outputs} == {b"k"}


@pytest.mark.parametrize(
    ("output", "words"),
    [
        ({"schema": {"enum": ["a"]}}, "The output out.2 cannot hold the result."),
        ({"value": "1 / (result == 'a') | int"}, "An expression of the output out.2 raised"),
    ],
)
async def test_a_result_that_one_output_cannot_hold_is_a_failure_and_on_none(world, output, words):
    world.produce("a", "b")
    async with world.workers(outputs=[{"topic": "out"}, {"topic": "out.2"} | output]):
        await until(lambda: world.offset() == 2)
    failed = next(document for document in world.documents if document["id"] == "b")
    assert (failed["success"], failed["value"], failed["answered_by"]) == (False, None, None)
    assert (failed["failure"]["reason"], failed["failure"]["draft"]) == ("rejected", "b")
    assert failed["failure"]["summary"].startswith(words)
    assert failed["request"]["input"] == "b"
    assert (values(world), len(values(world, "out.2"))) == (["a"], 1)


async def test_an_output_that_is_too_large_for_its_topic_leaves_no_success(world):
    world.limits["out.small"] = 1000
    world.produce("a", "long", "b", key=b"k")
    outputs = [{"topic": "out", "value": "document.id"}, {"topic": "out.small"}]
    async with world.workers(outputs=outputs) as worker:
        await until(lambda: world.offset() == 3)
        assert counts(worker) == (0, 0, 0)
    assert [(one["id"], one["success"]) for one in world.documents if one["id"] == "long"] == [
        ("long", False)
    ]
    failure = next(one["failure"] for one in world.documents if one["id"] == "long")
    assert (failure["reason"], failure["draft"]) == ("too_large", "x" * 5000)
    assert values(world) == values(world, "out.small") == ["a", "b"]


async def test_nothing_is_committed_before_its_outputs_are_written(world):
    world.produce("a")
    world.faults["write an output"] = repeat(REFUSED)
    async with world.workers(outputs=[{"topic": "out"}]):
        await all_that_can_happen()
        assert not world.offset()
        world.faults.clear()
        await until(lambda: world.offset() == 1)
    assert (values(world), world.ids, world.calls) == (["a"], ["a"], ["a"])


async def test_a_tombstone_waits_for_the_row_before_it(world):
    world.produce(change("slow"), change(), None, change("again"), key=b"k")
    world.produce(None, key=b"compacted")
    world.produce(change(), None)  # with no key there is nothing to delete
    async with world.workers(**TABLE):
        await all_that_can_happen()
        assert world.outputs == [("out", b"compacted", None)]
        world.answer("slow")
        await until(lambda: world.offset() == 7)
    assert values(world)[1:] == ["slow", None, "again"]
    assert world.ids == ["slow", "again"]


@at_least_once
async def test_a_delete_is_not_committed_while_its_row_may_yet_run_again(world):
    """Else a successor would run the insert alone, and bring the row back."""
    world.produce(change("warm-up, which is larger"), key=b"other")
    async with world.workers(**TABLE):
        await until(lambda: world.offset() == 1)
        world.faults["write"] = repeat(REFUSED)
        world.produce(change("row"), change(), key=b"k")
        await all_that_can_happen()
    world.faults.clear()
    async with world.workers(**TABLE):
        await until(lambda: world.offset() == 3)
    assert values(world)[-1] is None


@pytest.mark.parametrize("seed", range(4))
async def test_the_output_ends_as_the_table_does_through_faults_and_handovers(world, seed):
    chance, table = random.Random(seed), {}
    world.seconds = lambda: chance.expovariate(2)
    for number in range(120):
        key = b"k%d" % chance.randrange(6)
        table[key] = None if chance.random() < 0.3 else f"r{number}"
        world.produce(change(table[key]), key=key)
    for kind in ("write", "write an output", "commit"):
        world.faults[kind] = iter(chance.choices([None, REFUSED, UNANSWERED], [8, 1, 1], k=60))
    async with world.workers([0], [], **TABLE, concurrency=8):
        for turn in range(4):
            await until(lambda turn=turn: len(world.calls) > 15 * turn)
            await world.rebalance(*([[], [0]], [[0], []])[turn % 2])
        await until(lambda: world.offset() == 120)
    assert {key: value for _, key, value in world.outputs} == table
    if world.delivery == "exactly_once":
        assert len(world.outputs) == 120


@at_least_once
@pytest.mark.parametrize(("last", "lines"), [(b'{"kind": "old"}', 1), (b'{"type": "new"}', 0)])
async def test_a_when_that_has_skipped_everything_gets_a_log_line(world, caplog, last, lines):
    world.produce(b'{"kind": "new"}', None, last)
    async with world.workers(format="json", intent="Echo", when="event.type == 'new'"):
        await all_that_can_happen()
        world.committed_early.clear()
    told = [(one.skipped, one.null) for one in caplog.records if one.msg == "when_skips_everything"]
    assert told == [(2, ["event.type"])] * lines


@at_least_once
async def test_null_stays_null_and_a_misspelt_name_gets_a_log_line(world, caplog):
    world.produce(change("a"), change("b"), key=b"k")
    value = {"n": "context.n | int", "m": "context.n | int(5)", "id": "document.idd"}
    route = {
        "cdc": {"columns": ["bdy"]},
        "context": "row",
        "outputs": [{"topic": "out", "value": value}],
    }
    async with world.workers(**TABLE | route):
        await until(lambda: world.offset() == 2)
    assert values(world) == [{"n": None, "m": 5, "id": None}] * 2
    told = [one.cause for one in caplog.records if one.msg == "name_not_found"]
    assert [cause.rpartition("Did you mean ")[2] for cause in told] == ["'body'?", "'id'?"]
