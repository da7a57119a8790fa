"""Random pipelines on a route, under provider errors, outages, pauses and edits."""

import asyncio
import json
import random

import pytest

from tests.unit.kafka import stand_ins
from tests.unit.kafka.world import World, counts, until
from worker.providers import Reply
from worker.testing import error


@pytest.mark.parametrize("seed", range(24))
async def test_each_request_gets_one_document_within_its_limits_and_with_all_that_was_paid(
    seed, jumping_clock, monkeypatch
):
    monkeypatch.setattr("worker.app.service.Group", stand_ins.Group)
    chance, world, paid, down = random.Random(seed), World("at_least_once"), [], set()
    monkeypatch.setattr(random, "uniform", chance.uniform)

    async def complete(call):
        await asyncio.sleep(chance.choice([0.01, 0.3, 2]))
        if call.prefix.model in down:
            return error("unavailable")
        if (x := chance.random()) < 0.04:
            return error(chance.choice(["server_error", "rate_limit"]))
        paid.append(1)
        return Reply(
            "bad" if x < 0.1 else call.turns[0].text[:3],
            "refused" if x > 0.995 else "stop",
            100,
            10,
        )

    world._complete = complete

    def leaf(name, **keys):
        return {
            "name": name,
            "instruction": "Say.",
            "rules": [{"not_one_of": ["bad"]}],
            "model": "spare" if name == "B" else "m",
        } | keys

    def steps(names):
        return [
            {"id": f"s{n}", "intent": chance.choice(names)}
            | chance.choice(
                [
                    {},
                    {"each": "[input, input, 'k']"},
                    {"each": "[input ~ 'a', input ~ 'b']"},
                    {"when": "input < 'r2'"},
                ]
            )
            for n in range(chance.randint(1, 3))
        ]

    limits = chance.choice([{}, {}, {"cost": 30}, {"model_calls": 20}, {"timeout": 60}])
    world.more_intents = [
        leaf("A"),
        leaf("B"),
        {"name": "I", "steps": steps("AB")},
        {"name": "P", "steps": steps("ABI"), "limits": limits},
    ]
    prices = {m: {"input": 0, "output": 100_000} for m in ("m", "spare")}
    world.more_settings = {
        "providers": {
            "default": {"model": "m", "prices": prices, "max_concurrency": chance.choice([2, 64])}
        },
        "limits": {"output_tokens": 100},
    } | chance.choice([{}, {"memory": {}}])
    for n in range(6):
        world.produce(
            json.dumps({"id": f"r{n}", "intent": "P", "input": f"r{n % 4}"}).encode(),
            key=chance.choice([None, b"k"]),
        )
    async with world.workers(
        concurrency=chance.choice([1, 2, 8]), fair=chance.random() < 0.5
    ) as worker:
        engine, catalog, edited = worker._runtime.engine, worker._runtime.catalog, False
        for _ in range(8):
            await asyncio.sleep(chance.choice([0.5, 3, 15]))
            if chance.random() < 0.6:
                down.symmetric_difference_update({chance.choice(["m", "spare"])})
            elif seed % 2:
                edited = True
                catalog.replace(
                    leaf(
                        chance.choice("AB"),
                        paused=chance.random() < 0.5,
                        instruction=f"Say {chance.randint(0, 1)}.",
                    )
                )
        down.clear()
        if edited:
            catalog.replace(leaf("A"), leaf("B"))
        await until(lambda: world.offset() == 6)
        assert counts(worker) == (0, 0, 0)
        assert (engine.in_flight, engine.waiting.counts) == ({}, {})
    assert sorted(world.ids) == [f"r{n}" for n in range(6)]
    assert not [
        d["failure"]
        for d in world.documents
        if d["failure"] and d["failure"]["reason"] == "internal_error"
    ]
    assert sum(d["usage"]["output_tokens"] for d in world.documents) == 10 * len(paid)
    for d in world.documents:
        assert d["usage"]["model_calls"] <= limits.get("model_calls", 1e9)
        assert (d["usage"]["cost"] or 0) <= limits.get("cost", 1e9)


@pytest.mark.parametrize("seed", range(8))
async def test_rebalances_leave_nothing_behind(seed, jumping_clock, monkeypatch):
    monkeypatch.setattr("worker.app.service.Group", stand_ins.Group)
    chance, world = random.Random(seed), World(["at_least_once", "exactly_once"][seed % 2])
    world.seconds = lambda: chance.choice([0.01, 1, 3])
    inner = {
        "name": "I",
        "steps": [
            {"id": "a", "intent": "Echo"},
            {"id": "b", "intent": "Spare", "each": "['spare', 'spare' ~ input]"},
        ],
    }
    world.more_intents = [
        inner,
        {"name": "P", "steps": [{"id": "a", "intent": "I", "each": "input"}]},
    ]
    world.more_settings = chance.choice([{}, {"memory": {}}])
    for n in range(5):
        world.produce(
            json.dumps(
                {"id": f"r{n}", "intent": "P", "input": list("abca") * chance.choice([1, 5])}
            ).encode()
        )
    async with world.workers(
        [0], [], concurrency=chance.choice([1, 3]), fair=chance.random() < 0.5
    ):
        for _ in range(6):
            await asyncio.sleep(chance.choice([0.005, 1, 8]))
            world.spare_is_down = chance.random() < 0.5
            await world.rebalance(*chance.choice([([0], []), ([], [0]), ([], [])]))
        world.spare_is_down = False
        await world.rebalance([0], [])
        await until(lambda: world.offset() == 5)
        await asyncio.sleep(20)
        for worker in world.services:
            engine = worker._runtime.engine
            assert (counts(worker), engine.in_flight, engine.waiting.counts) == ((0, 0, 0), {}, {})
    assert {d["id"] for d in world.documents if d["success"]} == {f"r{n}" for n in range(5)}
    assert world.delivery == "at_least_once" or len(world.ids) == 5
