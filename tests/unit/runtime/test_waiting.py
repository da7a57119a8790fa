"""Requests that wait for a provider, on a clock that jumps to the next timer."""

import asyncio
import itertools
import time
from collections import Counter
from contextlib import asynccontextmanager
from datetime import UTC, datetime

import pytest

from tests.unit.runtime.harness import codes, handle
from worker import InMemoryCatalog, Runtime
from worker.providers import Cause, Provider, ProviderError, Reply
from worker.providers.calls import Traits
from worker.providers.gateway import GivenUp
from worker.runtime.policy import Policy
from worker.runtime.retries import Patience

pytestmark = pytest.mark.usefixtures("jumping_clock")

HANG = "hang"


@pytest.fixture
def no_backoff():
    """Replaces the fixture of that name: here the real pauses take no time."""


class Model(Provider):
    """`fault(text, seconds since the start)` gives an error, a cause, HANG or None."""

    def __init__(self, fault=lambda text, at: None, takes=0.1):
        self.fault, self.takes, self.calls = fault, takes, []
        self.began, self.running, self.most_running = time.monotonic(), 0, 0

    def now(self):
        return time.monotonic() - self.began

    def times(self, since=0, until=1e9):
        return [at for at, _ in self.calls if since <= at < until]

    async def complete(self, call):
        text = call.turns[0].text
        self.calls.append((self.now(), text))
        fault = self.fault(text, self.now())
        self.running += 1
        self.most_running = max(self.most_running, self.running)
        try:
            await asyncio.sleep(1e4 if fault == HANG else 0.01 if fault else self.takes)
        finally:
            self.running -= 1
        if fault:
            raise fault if isinstance(fault, ProviderError) else ProviderError(fault)
        return Reply(text, "stop", 900, 100)


@asynccontextmanager
async def serving(model, other=None, limits=None, **settings):
    base = {"instruction": "Say it back.", "limits": limits or {}}
    extras = {"T": {}, "Urgent": {"priority": 5}, "Brief": {"level": "ephemeral"}}
    catalog = InMemoryCatalog([base | {"name": name} | keys for name, keys in extras.items()])
    providers = {"default": model, "other": other or Model()}
    config = {"providers": {"default": settings, "other": {"model": "spare"}}}
    async with Runtime(config, catalog=catalog, providers=providers) as runtime:

        def ask(text, patience=Patience.OUTAGES, **keys):
            return asyncio.create_task(
                handle(runtime, Policy(patience, may_give_up=True), input=str(text), **keys)
            )

        ask.many = lambda n, **keys: asyncio.gather(*(ask(i, **keys) for i in range(n)))
        ask.stop = runtime.engine.gateway.drain
        ask.without_slot = lambda: runtime.engine.waiting.counts.total()
        yield ask


def until(seconds, fault):
    return lambda text, at: fault if at < seconds else None


def outcomes(results):
    return {result.outcome for result in results}


def costs(results):
    """How many requests ended with each outcome and number of model calls."""
    return Counter((result.outcome, result.usage.model_calls) for result in results)


def deadline_in(seconds):
    return datetime.fromtimestamp(time.time() + seconds, UTC).isoformat()


def gaps(times):
    return [later - earlier for earlier, later in itertools.pairwise(times)]


async def test_through_three_kinds_of_outage_only_probes_go_out_and_no_request_fails():
    phases = [Cause.UNAVAILABLE, Cause.NO_CREDIT, Cause.SERVER_ERROR, None]
    model = Model(lambda text, at: phases[min(int(at // 100), 3)])
    async with serving(model, limits={"timeout": 2, "model_calls": 1}, max_wait=3) as ask:
        results = await ask.many(50)
    assert {(r.outcome, r.usage.model_calls, r.issues) for r in results} == {("success", 1, ())}
    between = gaps(model.times(0.1, 300))
    assert 0.9 < min(between) <= max(between) < 5.1
    assert len({text for at, text in model.calls if 0.1 < at < 300}) == 50
    assert model.now() < 306


@pytest.mark.parametrize("cause", ["unavailable", "no_connection", "bad_key", "no_credit"])
@pytest.mark.parametrize("count", [1, 8])
async def test_an_outage_spends_no_call_and_no_time_budget(cause, count):
    async with serving(Model(until(30, cause))) as ask:
        results = await ask.many(count, limits={"timeout": 2, "model_calls": 1})
    assert costs(results) == {("success", 1): count}


@pytest.mark.parametrize("timeout", [None, 1])
async def test_a_probe_that_hangs_does_not_hide_the_return_or_fail_its_request(timeout):
    model = Model(lambda text, at: Cause.UNAVAILABLE if at < 1 else HANG if at < 60 else None)
    async with serving(model) as ask:
        results = await ask.many(20, **{"limits": {"timeout": timeout}} if timeout else {})
    assert outcomes(results) == {"success"}
    assert max(gaps(model.times(0, 70))) < 10
    assert len({text for at, text in model.calls if 60 <= at < 70}) >= 13


async def test_calls_that_hang_open_the_circuit_and_later_requests_wait():
    model = Model(until(100, HANG))
    async with serving(model, limits={"timeout": 2}) as ask:
        early = ask.many(5)
        await asyncio.sleep(3)
        assert outcomes(await ask.many(30)) == {"success"}
        assert sorted(r.outcome for r in await early) == ["success"] + ["timeout"] * 4
    assert len(model.times(3, 100)) < 25


async def test_calls_cut_off_by_request_timeout_open_the_circuit_and_their_requests_survive():
    async with serving(Model(until(20, HANG)), request_timeout=3) as ask:
        results = await ask.many(8)
    # The four that fail before the circuit closes pay for that call.
    assert costs(results) == {("success", 1): 4, ("success", 2): 4}


async def test_a_tightened_timeout_says_nothing_about_the_provider():
    async with serving(Model(takes=5)) as ask:
        assert outcomes(await ask.many(10, limits={"timeout": 1})) == {"timeout"}
        assert (await ask("x", intent="Brief")).success


@pytest.mark.parametrize(
    ("fault", "outcome"),
    [
        (Cause.SERVER_ERROR, "model_calls_exhausted"),
        (Cause.BAD_REQUEST, "provider_error"),
        (Cause.UNAVAILABLE, "provider_error"),
        (Cause.RATE_LIMIT, "provider_error"),
        (HANG, "model_calls_exhausted"),
    ],
)
async def test_one_bad_input_neither_opens_a_circuit_nor_keeps_it_open(fault, outcome):
    model = Model(lambda text, at: fault if text == "bad" else until(20, "unavailable")(text, at))
    async with serving(model, max_wait=100, request_timeout=30) as ask:
        bad = ask("bad", intent="Urgent")
        assert outcomes(await ask.many(10)) == {"success"}
        assert model.now() < 35
        assert (await bad).outcome == outcome
        assert (await ask("x", intent="Brief")).duration_ms == 100


async def test_a_deadline_ends_the_wait_at_an_open_circuit_and_max_wait_does_not():
    model = Model(until(1e9, Cause.BAD_KEY))
    async with serving(model, max_wait=1) as ask:
        results = await ask.many(8, deadline=deadline_in(90))
    assert {(r.outcome, r.usage.model_calls) for r in results} == {("expired", 0)}
    assert 88 < model.now() < 91


@pytest.mark.parametrize("retry_after", [None, 600])
async def test_max_wait_ends_the_wait_at_a_closed_circuit(retry_after):
    model = Model(until(1e9, ProviderError(Cause.RATE_LIMIT, retry_after=retry_after)))
    async with serving(model, max_wait=20) as ask:
        results = await ask.many(30)
    assert {(r.outcome, *codes(r)) for r in results} == {
        ("provider_error", ("provider", "rate_limit"))
    }
    assert costs(results) == {("provider_error", 0): 30}
    assert 20 <= model.now() < 21


@pytest.mark.parametrize("cause", ["rate_limit", "unavailable"])
async def test_max_wait_ends_the_wait_of_too_few_requests_to_open_the_circuit(cause):
    model = Model(until(1e9, cause))
    async with serving(model, max_wait=20) as ask:
        assert costs(await ask.many(2)) == {("provider_error", 0): 2}
    assert 20 <= model.now() < 21


async def test_the_line_that_forms_after_an_outage_does_not_use_up_max_wait():
    model = Model(until(10, Cause.UNAVAILABLE), takes=2)
    async with serving(model, max_wait=1, max_concurrency=5) as ask:
        assert outcomes(await ask.many(40)) == {"success"}


@pytest.mark.parametrize(
    ("cause", "refused", "others_wait"),
    [
        ("rate_limit", 1, True),
        ("unavailable", 1, False),
        ("unavailable", 2, True),
        ("unavailable", 8, True),
    ],
)
async def test_retry_after_is_obeyed(cause, refused, others_wait):
    model = Model(until(0.5, ProviderError(cause, retry_after=30)))
    async with serving(model) as ask:
        first = ask.many(refused)
        await asyncio.sleep(1)
        assert costs([await ask("later"), *await first]) == {("success", 1): refused + 1}
    assert [text for at, text in model.calls if 0.5 < at < 30] == ([] if others_wait else ["later"])
    assert model.now() < 31


@pytest.mark.parametrize(("cause", "without_slot"), [("unavailable", 22), ("rate_limit", 0)])
async def test_those_who_wait_for_an_outages_retry_after_take_no_slot(cause, without_slot):
    model = Model(until(0.5, ProviderError(cause, retry_after=120)))
    async with serving(model) as ask:
        first = ask.many(2)
        await asyncio.sleep(1)
        later = ask.many(20)
        await asyncio.sleep(100)
        assert ask.without_slot() == without_slot
        assert costs([*await first, *await later]) == {("success", 1): 22}
    assert model.now() < 122


async def test_a_few_calls_that_each_draw_one_429_are_each_repeated_once_and_soon_done():
    model = Model(until(0.005, Cause.RATE_LIMIT))
    async with serving(model) as ask:
        assert costs(await ask.many(10)) == {("success", 1): 10}
    assert len(model.calls) == 20
    assert model.now() < 1


@pytest.mark.parametrize("fault", [Cause.UNAVAILABLE, HANG])
async def test_the_fallback_serves_while_the_circuit_is_open_and_no_longer(fault):
    model = Model(until(100, fault))
    async with serving(model, fallback={"provider": "other"}, request_timeout=6) as ask:
        during = [*await ask.many(20), *[await ask(i) for i in range(5)]]
        assert model.now() < 60
        await asyncio.sleep(110)
        after = [await ask("probe"), *await ask.many(5)]
    assert {(r.attempts[0].provider, r.attempts[0].model) for r in during} == {("other", "spare")}
    assert {r.attempts[0].provider for r in after} == {"default"}


async def test_a_request_that_moves_to_the_fallback_pays_for_one_call():
    model, spare = Model(until(1e9, Cause.UNAVAILABLE)), Model()
    async with serving(model, spare, fallback={"provider": "other"}) as ask:
        assert costs(await ask.many(6)) == {("success", 1): 6}
    assert sorted(text for _, text in spare.calls) == list("012345")


async def test_higher_priority_goes_first_and_max_concurrency_holds():
    model = Model()
    async with serving(model, max_concurrency=2) as ask:
        await asyncio.gather(*map(ask, "abcd"), *(ask(text, intent="Urgent") for text in "XY"))
    assert ("".join(text for _, text in model.calls), model.most_running) == ("abXYcd", 2)


@pytest.mark.parametrize("rate", [{"requests_per_minute": 120}, {"tokens_per_minute": 120_000}])
async def test_a_configured_rate_is_kept_and_uses_no_time_budget(rate):
    model = Model()
    async with serving(model, limits={"timeout": 1}, rate=rate, max_concurrency=2) as ask:
        assert outcomes(await ask.many(200)) == {"success"}
    assert 118 <= len(model.times(20, 80)) <= 122


@pytest.mark.parametrize("rate", [{"requests_per_minute": 1}, {"tokens_per_minute": 60}])
async def test_a_deadline_ends_the_wait_for_a_configured_rate(rate):
    async with serving(Model(takes=0), rate=rate) as ask:
        results = await ask.many(3, deadline=deadline_in(30))
    assert costs(results) == {("success", 1): 1, ("expired", 0): 2}


@pytest.mark.parametrize(
    ("cause", "keys", "outcome", "calls"),
    [
        ("unavailable", {"intent": "Brief"}, "model_calls_exhausted", 6),
        ("rate_limit", {"intent": "Brief"}, "model_calls_exhausted", 6),
        ("bad_key", {"intent": "Brief"}, "provider_error", 1),
        ("rate_limit", {"patience": Patience.RATE_LIMITS}, "success", 1),
        ("no_credit", {"patience": Patience.RATE_LIMITS}, "provider_error", 0),
        ("no_credit", {}, "success", 1),
    ],
)
async def test_what_a_lone_request_waits_out(cause, keys, outcome, calls):
    async with serving(Model(until(200, cause))) as ask:
        result = await ask("x", **keys)
    assert (result.outcome, result.usage.model_calls) == (outcome, calls)


@pytest.mark.parametrize(
    ("keys", "code"),
    [({"intent": "Brief"}, "gate_closed"), ({"patience": Patience.RATE_LIMITS}, "outage")],
)
async def test_ephemeral_and_batch_requests_stop_when_the_circuit_opens(keys, code):
    model = Model(until(200, Cause.UNAVAILABLE))
    async with serving(model) as ask:
        results = await ask.many(10, **keys)
    assert {(r.outcome, codes(r)[-1]) for r in results} == {("provider_error", ("provider", code))}
    assert model.now() < 1


@pytest.mark.parametrize("count", [1, 8])
async def test_a_batch_stops_with_the_cause_of_an_outage(count):
    async with serving(Model(until(1e9, Cause.NO_CREDIT))) as ask:
        results = await ask.many(count, patience=Patience.RATE_LIMITS)
    assert {codes(result)[-1] for result in results} == {("provider", "outage")}
    assert all("no credit" in result.failure.summary for result in results)


@pytest.mark.parametrize("fault", ["unavailable", ProviderError("rate_limit", retry_after=600)])
@pytest.mark.parametrize("count", [1, 9])
async def test_shutdown_gives_up_those_who_wait_and_makes_no_further_call(fault, count):
    model = Model(until(1e9, fault))
    async with serving(model) as ask:
        waiting = [ask(i) for i in range(count)]
        await asyncio.sleep(2.5)
        ask.stop()
        ends = await asyncio.gather(*waiting, return_exceptions=True)
    assert {type(end) for end in ends} == {GivenUp}
    assert (model.times(2.5), model.now() < 2.6) == ([], True)


async def test_shutdown_lets_a_request_finish_that_has_spent_a_call():
    async with serving(Model(until(0.1, Cause.SERVER_ERROR))) as ask:
        running = ask("x")
        await asyncio.sleep(0.05)
        ask.stop()
        assert ((await running).outcome, running.result().usage.model_calls) == ("success", 2)


async def test_cancelled_requests_give_their_places_back():
    async with serving(Model(takes=1), max_concurrency=1) as ask:
        tasks = [ask(i) for i in range(4)]
        await asyncio.sleep(0.5)
        for task in tasks[:3]:
            task.cancel()
        assert (await tasks[3]).duration_ms == 1500


@pytest.mark.parametrize(
    "fault",
    [
        "unavailable",
        "server_error",
        "no_connection",
        "bad_key",
        ProviderError("unavailable", retry_after=120),
        HANG,
    ],
    ids=str,
)
@pytest.mark.parametrize("limits", [{}, {"model_calls": 2}])
async def test_one_request_a_minute_reaches_the_fallback_within_30_seconds(fault, limits):
    model = Model(until(150, fault))
    settings = {"fallback": {"provider": "other"}, "request_timeout": 20}
    async with serving(model, limits=limits, **settings) as ask:
        models = []
        for minute in range(4):
            await asyncio.sleep(60 * minute - model.now())
            result = await ask(minute)
            assert model.now() - 60 * minute < 30
            models += [result.attempts[0].model]
    assert models == ["spare", "spare", "spare", "default"]


async def test_a_request_does_not_divert_from_a_model_that_serves_others():
    model, other = Model(lambda text, at: "server_error" if text == "bad" else None), Model()
    async with serving(model, other, fallback={"provider": "other"}) as ask:
        bad = ask("bad")
        while not bad.done():
            assert (await ask("good")).success
    assert (bad.result().outcome, other.calls) == ("model_calls_exhausted", [])


TOO_LONG = ProviderError("bad_request", "too long", blames_input=True)


@pytest.mark.parametrize("count", [1, 20])
async def test_an_input_that_only_the_fallback_refuses_waits_for_the_first_model(count):
    model = Model(until(100, "unavailable"))
    other = Model(lambda text, at: None if text == "short" else TOO_LONG)
    async with serving(model, other, fallback={"provider": "other"}) as ask:
        long = ask.many(count)
        assert (await ask("short")).attempts[0].model == "spare"
        assert costs(await long) == {("success", 1): count}
    assert len(other.calls) == count + 1
    assert model.now() < 110


async def test_an_input_that_both_models_refuse_fails_when_the_first_is_back():
    model = Model(lambda text, at: "unavailable" if at < 100 else TOO_LONG)
    async with serving(model, Model(until(1e9, TOO_LONG)), fallback={"provider": "other"}) as ask:
        assert costs(await ask.many(20)) == {("provider_error", 1): 20}
    assert model.now() < 110


@pytest.mark.parametrize("returning", ["default", "spare"])
async def test_with_the_fallback_down_too_a_lone_request_tries_both_slowly(returning):
    def fault(name):
        return lambda text, at: None if at > 100 and name == returning else "bad_key"

    model, other = Model(fault("default")), Model(fault("spare"))
    async with serving(model, other, fallback={"provider": "other"}) as ask:
        result = await ask("x")
    assert (result.attempts[0].model, result.usage.model_calls) == (returning, 1)
    assert len(model.calls) + len(other.calls) < 50
    assert model.now() < 110


@pytest.mark.parametrize(
    ("traits", "seconds_apart"),
    [
        ({}, 10),
        ({"counts_cache_reads": False}, 2),
        ({"counts_output_cap": True}, 29),
    ],
)
async def test_tokens_are_paced_as_the_vendor_counts_them(traits, seconds_apart):
    class Caching(Model):
        async def complete(self, call):
            await super().complete(call)
            return Reply("ok", "stop", 900, 100, cache_read_tokens=800)

    model = Caching()
    model.traits = Traits(**traits)
    async with serving(
        model, limits={"output_tokens": 2000}, rate={"tokens_per_minute": 6000}
    ) as ask:
        for n in range(5):
            await ask(n)
    assert gaps(model.times())[1:] == pytest.approx([seconds_apart] * 3, abs=0.2)


@pytest.mark.parametrize(("counted", "seconds"), [(False, 0.25), (True, 19)])
async def test_a_refused_call_keeps_its_tokens_where_the_vendor_counts_it(counted, seconds):
    model = Model(until(0.001, "rate_limit"))
    model.traits = Traits(counts_output_cap=True, counts_refused_calls=counted)
    async with serving(
        model, limits={"output_tokens": 2000}, rate={"tokens_per_minute": 6000}
    ) as ask:
        await ask("x")
    assert gaps(model.times()) == pytest.approx([seconds], abs=0.2)
