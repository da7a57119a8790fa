"""A request's tenant is in whatever is written about it."""

import json
import logging

import pytest

from tests.unit.kafka.world import until
from worker import Runtime
from worker.runtime.events import Shadowed
from worker.testing import ScriptedProvider

pytestmark = pytest.mark.parametrize("delivery", ["at_least_once"])
EVENTS = {"format": "json", "intent": "Echo", "input": "event.body", "tenant": "event.org"}


@pytest.mark.parametrize("content", ["full", "none"])
async def test_every_document_has_the_tenant_that_could_be_read(world, content, caplog):
    caplog.set_level(logging.INFO, "worker.requests")
    cases = [
        (b'{"tenant": "t", "intent": "Echo", "input": "a"}', "t"),
        (b'{"tenant": 7, "intent": "Nope", "input": "a"}', "7"),
        (b'{"tenant": "t", "id": [], "intent": "Echo", "input": "a"}', "t"),
        (b'{"tenant": "t", "intent": "Echo", "input": NaN}', "t"),
        (b'{"tenant": "t", "intent": "Echo", "input": "long"}', "t"),
        (b'{"tenant": ["t"], "intent": "Echo", "input": "a"}', "absent"),
        (b'{"tenant": null, "intent": "Echo", "input": "a"}', "absent"),
        (b'{"intent": "Echo", "input": "a"}', "absent"),
        (b"[NaN]", "absent"),
    ]
    world.max_message_bytes, expected = 2000, [tenant for _, tenant in cases]
    world.produce(*(payload for payload, _ in cases), key=b"k")
    async with world.workers(content=content):
        await until(lambda: world.offset() == len(cases))
    assert [document.get("tenant", "absent") for document in world.documents] == expected
    lines = [line for line in caplog.records if line.msg == "request_finished"]
    assert [getattr(line, "tenant", "absent") for line in lines] == expected


async def test_an_events_tenant_reaches_its_output_and_its_shadow(world):
    shadow = {"name": "Echo", "version": "2", "instruction": "Say.", "rollout": {"shadow": "100%"}}
    world.more_intents, events = [shadow], []
    async with world.workers(**EVENTS, outputs=[{"topic": "out", "value": "document.tenant"}]) as w:
        w._runtime.engine.events.subscribe(events.append)
        world.produce(json.dumps({"org": "acme", "body": "a"}).encode())
        await until(lambda: world.outputs and any(isinstance(one, Shadowed) for one in events))
    assert world.outputs == [("out", None, "acme")]
    assert [one.shadow.tenant for one in events if isinstance(one, Shadowed)] == ["acme"]


async def test_a_tenant_expression_that_finds_nothing_is_pointed_out_once(world, caplog):
    world.produce(*[b'{"organisation": "acme", "body": "a"}'] * 2)
    async with world.workers(**EVENTS):
        await until(lambda: world.offset() == 2)
    (cause,) = [line.cause for line in caplog.records if line.msg == "name_not_found"]
    assert "`tenant` (event.org) found nothing" in cause


@pytest.mark.parametrize("input", ["a", float("nan")])
async def test_the_library_takes_a_tenant(delivery, input):
    runtime = Runtime({}, providers={"default": ScriptedProvider(["a"])})
    runtime.catalog.add({"name": "Echo", "instruction": "Say it back."})
    async with runtime:
        assert (await runtime.run("Echo", input, tenant="acme")).tenant == "acme"
