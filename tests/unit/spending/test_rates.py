"""Runtimes that share a rate, on a clock that jumps. A real store's threads could not follow it."""

import asyncio
import contextlib
import time

import pytest

from tests.unit.providers.limits import token_bucket
from tests.unit.runtime.harness import handle
from worker import InMemoryCatalog, Runtime
from worker.providers import Provider, ProviderError, Reply
from worker.runtime.policy import Policy
from worker.runtime.retries import Patience
from worker.spending.store import StoreError

pytestmark = pytest.mark.usefixtures("jumping_clock")


class Notes:
    def __init__(self):
        self.notes, self.trouble, self.meetings = {}, None, 0

    async def meet(self, key, member, note, seconds):
        self.meetings += 1
        await asyncio.sleep(2 if self.trouble else 0.001)
        if self.trouble:
            raise StoreError(self.trouble)
        self.notes[member] = note, time.monotonic() + seconds
        return {name: text for name, (text, ends) in self.notes.items() if ends > time.monotonic()}

    async def close(self):
        pass


class Model(Provider):
    def __init__(self, admits):
        self.admits, self.served, self.refused = admits, 0, 0

    async def complete(self, call):
        is_served = self.admits(time.monotonic())
        self.served, self.refused = self.served + is_served, self.refused + (not is_served)
        await asyncio.sleep(0.01)
        if not is_served:
            raise ProviderError("rate_limit")
        return Reply("Four.", "stop", 90, 10)


class Fleet(contextlib.AsyncExitStack):
    def __init__(self):
        super().__init__()
        self.store, self.models = Notes(), []

    async def start(self, rate, backlog=16, admits=lambda now: True):
        """Returns what stops it."""
        self.models.append(model := Model(admits))
        runtime = Runtime(
            {"providers": {"default": {"model": "m", "rate": rate | {"shared": True}}}},
            catalog=InMemoryCatalog([{"name": "T", "instruction": "Say. " * 60}]),
            providers={"default": model},
        )
        own = await self.enter_async_context(contextlib.AsyncExitStack())
        await own.enter_async_context(runtime)

        async def work():
            while True:
                assert (await handle(runtime, Policy(Patience.OUTAGES), input="x")).success

        async def stop(working):
            assert working.cancel(), working.exception()
            await asyncio.gather(working, return_exceptions=True)

        for _ in range(backlog):
            own.push_async_callback(stop, asyncio.create_task(work()))
        return own.aclose

    async def rates(self, after, seconds=10):
        """Of each, a second."""
        await asyncio.sleep(after)
        before = [model.served for model in self.models]
        await asyncio.sleep(seconds)
        return [(one.served - n) / seconds for one, n in zip(self.models, before, strict=True)]


@pytest.fixture
async def fleet(monkeypatch, jumping_clock):
    async with Fleet() as fleet:
        monkeypatch.setattr("worker.app.runtime.open_store", lambda *_: fleet.store)
        yield fleet


def about(*rates):
    return pytest.approx(list(rates), abs=0.5)


TWELVE = {"requests_per_minute": 720}


@pytest.mark.parametrize("rate", [TWELVE, {"tokens_per_minute": 72_000}])
async def test_a_rate_goes_to_those_who_have_work_as_they_come_and_go(fleet, rate):
    await fleet.start(rate)
    await fleet.start(rate, backlog=0)
    assert await fleet.rates(2) == about(12, 0)
    stop = await fleet.start(rate)
    assert await fleet.rates(3) == about(6, 0, 6)
    await stop()
    assert await fleet.rates(2) == about(12, 0, 0)


async def test_with_the_store_away_all_go_on_at_even_shares(fleet):
    for backlog in (16, 16, 0):
        await fleet.start(TWELVE, backlog)
    assert await fleet.rates(3) == about(6, 6, 0)
    fleet.store.trouble = "away"
    assert await fleet.rates(5) == about(4, 4, 0)
    fleet.store.trouble = None
    assert sum(await fleet.rates(0)) <= 12
    assert await fleet.rates(0) == about(6, 6, 0)


async def test_calls_do_not_add_to_the_traffic_of_the_store(fleet):
    await fleet.start({"requests_per_minute": 6000})
    assert (await fleet.rates(2, 3))[0] > 90
    assert fleet.store.meetings <= 13


@pytest.mark.parametrize(
    "note", [b"\xff", b"[]", b'{"claims": {"requests": {"demand": -1, "rate": 1e300}}}']
)
async def test_a_note_that_cannot_be_read_is_passed_over(fleet, note):
    fleet.store.notes["other"] = note, float("inf")
    await fleet.start(TWELVE)
    assert await fleet.rates(2, 4) == about(12)


async def test_a_newcomer_starts_at_its_share_of_what_was_learnt(fleet):
    admits = token_bucket(20, 10)
    await fleet.start({}, admits=admits)
    await asyncio.sleep(20)
    await fleet.start({}, backlog=64, admits=admits)
    first, second = await fleet.rates(10, 20)
    assert first + second >= 19
    assert second == pytest.approx(first, rel=0.1)
    assert fleet.models[1].refused < 16
