import asyncio
import contextlib
import time
from types import SimpleNamespace

import httpx
import pytest

from tests.harness.provider import failure
from tests.harness.waiting import wait_for
from worker import Runtime
from worker.app.service import Service
from worker.kafka.client.group import Group
from worker.kafka.client.producer import Producer
from worker.kafka.consuming.fetcher import Fetcher
from worker.observe import health

LOOPS = [
    ("at_least_once", Fetcher, "_survey", "the poll loop of default"),
    ("at_least_once", Group, "commit", "the committer of default"),
    ("at_least_once", Producer, "send", "the publisher of default"),
    ("exactly_once", Producer, "send", "the publisher of {requests}-0 for default"),
]


@contextlib.asynccontextmanager
async def serving(rig, mode):
    rig.configure(kafka={"delivery": mode}, shutdown_timeout="300ms")
    for topic in (rig.requests, rig.results, rig.failures):
        rig.create(topic)
    async with (
        asyncio.timeout(60),
        Runtime.from_config(rig.config) as runtime,
        Service(runtime) as service,
        httpx.AsyncClient(trust_env=False, verify=False) as http,
    ):
        await service.ready()
        yield service, lambda: http.get(service.address.replace("/metrics", "/healthz"))


@pytest.mark.parametrize(("mode", "owner", "step", "loop"), LOOPS)
async def test_a_stuck_loop_is_named_until_it_turns_again(
    rig, monkeypatch, mode, owner, step, loop
):
    entered, freed = asyncio.Event(), asyncio.Event()
    original = getattr(owner, step)

    async def stuck(*arguments):
        entered.set()
        await freed.wait()
        return await original(*arguments)

    async with serving(rig, mode) as (_, healthz):
        assert (await healthz()).status_code == 200
        monkeypatch.setattr(owner, step, stuck)
        rig.send("one")
        await entered.wait()
        # Loops that turn catch up with the new clock; a stuck one stays behind.
        later = SimpleNamespace(monotonic=lambda: time.monotonic() + 3600)
        monkeypatch.setattr(health, "time", later)
        answer = await healthz()
        assert answer.status_code == 503
        assert f"{loop.format(requests=rig.requests)} is stuck" in answer.text
        freed.set()
        while (await healthz()).status_code != 200:
            await asyncio.sleep(0.05)


@pytest.mark.parametrize(("mode", "owner", "step", "loop"), LOOPS)
async def test_a_dead_loop_fails_the_health_check(rig, monkeypatch, mode, owner, step, loop):
    async def broken(*_):
        raise ZeroDivisionError

    async with serving(rig, mode) as (service, healthz):
        monkeypatch.setattr(owner, step, broken)
        rig.send("one")
        await service.failed.wait()
        answer = await healthz()
    name = f"the owner of {rig.requests}-0" if mode == "exactly_once" else loop
    assert answer.status_code == 503
    assert f"{name} has died" in answer.text


def test_a_worker_is_healthy_while_its_provider_is_away(rig, provider):
    provider.respond = lambda text, body: failure(503)
    worker = rig.start()
    rig.send(*"abcdefgh")
    wait_for(lambda: worker.metric("intent_provider_up") == 0)
    assert worker.get("/healthz").status_code == 200


@pytest.mark.slow
async def test_a_membership_that_hangs_is_replaced(rig):
    rig.configure(kafka={"session_timeout": "2s", "request_timeout": "1s"})
    for topic in (rig.requests, rig.results, rig.failures):
        rig.create(topic)
    async with Runtime.from_config(rig.config) as runtime, Service(runtime) as service:
        await service.ready()
        (route,) = service.routes
        group = route._context.group

        hung = group._client

        async def never(*_, **__):
            await asyncio.Event().wait()

        group._client.coordinator_lookup = never
        group._coordinator.coordinator_dead()
        async with asyncio.timeout(90):
            while group._client is hung:
                await asyncio.sleep(0.1)
        rig.send("after")
        assert "after" in await asyncio.to_thread(rig.documents, 1)
