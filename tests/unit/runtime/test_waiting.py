import asyncio
import time
from collections import Counter
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta

import pytest

from tests.unit.runtime.harness import handle
from worker import InMemoryCatalog, Runtime
from worker.providers import gate
from worker.providers.calls import Provider, ProviderError, Reply
from worker.providers.gateway import GivenUp
from worker.runtime import calling
from worker.runtime.calling import Patience
from worker.runtime.engine import Policy

INTENTS = [
    {"name": "T", "instruction": "Echo."},
    {"name": "Urgent", "instruction": "Echo.", "priority": 5},
    {"name": "Brief", "instruction": "Echo.", "level": "ephemeral"},
]


@pytest.fixture(autouse=True)
def quick_probes(monkeypatch):
    monkeypatch.setattr(gate, "_FIRST_PROBE_AFTER", 0.005)
    monkeypatch.setattr(gate, "_LAST_PROBE_AFTER", 0.02)
    monkeypatch.setattr(calling, "_FIRST_BACKOFF", 0.005)


class Model(Provider):
    """`fault(text, how often it was sent)` gives a cause, an error, "hang", or nothing."""

    def __init__(self, fault=lambda text, count: None):
        self.fault, self.calls, self.times = fault, [], []
        self.running = self.peak = 0

    async def complete(self, call):
        text = call.turns[-1].text
        self.calls.append(text)
        self.times.append(time.monotonic())
        fault = self.fault(text, self.calls.count(text))
        self.running += 1
        self.peak = max(self.peak, self.running)
        try:
            await asyncio.sleep(60 if fault == "hang" else 0)
        finally:
            self.running -= 1
        if fault:
            raise fault if isinstance(fault, ProviderError) else ProviderError(fault)
        return Reply(text, "stop", 100, 10)


@asynccontextmanager
async def serving(model, spare=None, **settings):
    config = {"providers": {"default": {"model": "m", **settings}, "spare": {"model": "s"}}}
    providers = {"default": model, "spare": spare or Model()}
    catalog = InMemoryCatalog(INTENTS)
    async with (
        asyncio.timeout(10),
        Runtime(config, catalog=catalog, providers=providers) as runtime,
    ):
        yield runtime


def ask(runtime, texts, patience=Patience.OUTAGES, **keys):
    runs = (handle(runtime, Policy(patience), input=text, **keys) for text in texts)
    return asyncio.gather(*runs, return_exceptions=True)


def outcomes(results):
    return Counter((r.failure and r.failure.reason, r.usage.model_calls) for r in results)


async def until(condition):
    while not condition():
        await asyncio.sleep(0.002)


def down(cause="unavailable"):
    return Model(lambda text, count: cause)


@pytest.mark.parametrize("cause", ["unavailable", "no_connection", "bad_key", "no_credit"])
@pytest.mark.parametrize("texts", ["a", "abcdefgh"])
async def test_an_outage_spends_no_call_and_no_time_budget(cause, texts):
    model = down(cause)
    async with serving(model) as runtime:
        results = ask(runtime, texts, limits={"timeout": "200ms", "model_calls": 1})
        await until(lambda: model.times and model.times[-1] > model.times[0] + 0.25)
        model.fault = lambda text, count: None
        assert outcomes(await results) == {(None, 1): len(texts)}


async def test_ten_calls_that_each_draw_one_429_are_each_repeated_once():
    model = Model(lambda text, count: count == 1 and "rate_limit")
    async with serving(model) as runtime:
        assert outcomes(await ask(runtime, "abcdefghij")) == {(None, 1): 10}
    assert len(model.calls) == 20


@pytest.mark.parametrize("cause", ["server_error", "unavailable"])
async def test_an_input_that_always_fails_cannot_keep_a_gate_closed(cause):
    model = down()
    async with serving(model, max_wait="100ms") as runtime:
        poison, rest = ask(runtime, "x", intent="Urgent"), ask(runtime, "abcdef")
        await until(lambda: len(model.calls) > 10)
        model.fault = lambda text, count: text == "x" and cause
        assert outcomes(await rest) == {(None, 1): 6}
        assert not (await poison)[0].success
        assert not runtime.engine.gateway.target("default", "m").gate.closed


@pytest.mark.parametrize("cause", ["rate_limit", "unavailable"])
async def test_max_wait_ends_a_wait_at_an_open_gate(cause):
    async with serving(down(cause), max_wait="50ms") as runtime:
        assert outcomes(await ask(runtime, "ab")) == {("provider_error", 0): 2}


async def test_only_the_deadline_ends_a_wait_at_a_closed_gate():
    async with serving(down(), max_wait="200ms") as runtime:
        deadline = (datetime.now(UTC) + timedelta(seconds=0.6)).isoformat()
        assert outcomes(await ask(runtime, "abcdef", deadline=deadline)) == {("expired", 0): 6}


async def test_retry_after_is_obeyed():
    model = Model(lambda text, count: count == 1 and ProviderError("rate_limit", "", 0.1))
    async with serving(model) as runtime:
        assert outcomes(await ask(runtime, "a")) == {(None, 1): 1}
    assert model.times[1] - model.times[0] >= 0.1


async def test_the_fallback_serves_while_the_gate_is_closed_and_no_longer():
    model, spare = down(), Model()
    async with serving(model, spare, fallback={"provider": "spare"}) as runtime:
        assert outcomes(await ask(runtime, "abcdef")) == {(None, 1): 6}
        assert sorted(spare.calls) == list("abcdef")
        model.fault = lambda text, count: None
        while "g" not in model.calls:
            await ask(runtime, "g")
        await ask(runtime, "h")
    assert (model.calls[-1], "h" in spare.calls) == ("h", False)


async def test_max_concurrency_holds_and_priority_goes_first():
    model = Model()
    async with serving(model, max_concurrency=1) as runtime:
        await asyncio.gather(ask(runtime, "abc"), ask(runtime, "XY", intent="Urgent"))
    assert ("".join(model.calls), model.peak) == ("aXYbc", 1)


@pytest.mark.parametrize("rate", [{"requests_per_minute": 1}, {"tokens_per_minute": 60}])
async def test_a_configured_rate_holds_calls_back(rate):
    async with serving(Model(), rate=rate) as runtime:
        deadline = (datetime.now(UTC) + timedelta(seconds=0.4)).isoformat()
        results = await ask(runtime, "abc", deadline=deadline)
    assert outcomes(results) == {(None, 1): 1, ("expired", 0): 2}


async def test_a_tightened_timeout_does_not_close_the_gate():
    async with serving(down("hang")) as runtime:
        results = await ask(runtime, "abcdefgh", limits={"timeout": "100ms"})
        assert {result.failure.reason for result in results} == {"timeout"}
        assert not runtime.engine.gateway.target("default", "m").gate.closed


async def test_hanging_calls_close_the_gate_and_their_requests_survive():
    model = down("hang")
    async with serving(model, request_timeout="30ms") as runtime:
        results = ask(runtime, "abcdefgh")
        await until(lambda: len(model.calls) > 10)
        model.fault = lambda text, count: None
        assert outcomes(await results) == {(None, 1): 4, (None, 2): 4}


async def test_an_ephemeral_request_pays_for_refusals_and_waits_out_no_outage():
    async with serving(down("rate_limit")) as runtime:
        results = await ask(runtime, "a", intent="Brief", limits={"model_calls": 2})
        assert outcomes(results) == {("model_calls_exhausted", 2): 1}
    async with serving(down()) as runtime:
        results = await ask(runtime, "abcdef", intent="Brief")
        assert {result.failure.reason for result in results} == {"provider_error"}


@pytest.mark.parametrize("texts", ["a", "abcdefgh"])
async def test_a_batch_stops_with_the_cause_of_an_outage(texts):
    async with serving(down("no_credit")) as runtime:
        results = await ask(runtime, texts, Patience.RATE_LIMITS)
    assert {result.issues[-1].code for result in results} == {"outage"}
    assert all("no credit" in result.failure.summary for result in results)


async def test_a_batch_waits_out_a_rate_limit():
    async with serving(Model(lambda text, count: count < 7 and "rate_limit")) as runtime:
        assert outcomes(await ask(runtime, "a", Patience.RATE_LIMITS)) == {(None, 1): 1}


@pytest.mark.parametrize("fault", ["unavailable", ProviderError("rate_limit", "", 600)])
@pytest.mark.parametrize("texts", ["a", "abcdefgh"])
async def test_a_shutdown_gives_up_those_who_wait(fault, texts):
    model = down(fault)
    async with serving(model) as runtime:
        results = ask(runtime, texts)
        await until(lambda: model.calls)
        runtime.engine.gateway.give_up_waiting()
        assert {type(result) for result in await results} == {GivenUp}
