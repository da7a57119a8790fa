import asyncio

import httpx
import pytest

from tests.harness.vendors import replies
from tests.unit.runtime.harness import codes, handle, intent, no_backoff  # noqa: F401
from worker import InMemoryCatalog, Runtime
from worker.providers import ProviderSettings
from worker.providers.causes import classify
from worker.runtime.policy import Policy
from worker.runtime.retries import Patience

FLEX = {"params": {"service_tier": "flex"}}
FULL = {"error": {"message": "Resource Unavailable", "code": "resource_unavailable"}}
SERVE = Policy(Patience.OUTAGES, reports_finished=False)


def good(api="chat", **fields):
    body, _ = getattr(replies, api)("openai", '{"bay": 4}', "c")
    return httpx.Response(200, json=body | fields)


def runtime_with(answer, provider=None, **keys):
    priced = {"model": "m", "prices": {"m": {"input": 1e6, "output": 1e6}}}
    settings = {"providers": {"default": priced | (provider or {})}}
    catalog = InMemoryCatalog([intent(**keys)])
    return Runtime(settings, catalog=catalog, transport=httpx.MockTransport(answer))


@pytest.mark.parametrize("api", ["chat", "responses"])
@pytest.mark.parametrize(
    ("vendor", "served_by", "cost"),
    [("openai", "flex", 55), ("openai", "default", 110), ("groq", "flex", 110)],
)
async def test_a_call_is_priced_by_the_tier_that_served_it(api, vendor, served_by, cost):
    provider = {"vendor": vendor, "api": api, "api_key_env": None} | FLEX
    async with runtime_with(lambda _: good(api, service_tier=served_by), provider) as runtime:
        assert (await handle(runtime)).usage.cost == cost


@pytest.mark.parametrize(("status", "is_full"), [(429, True), (498, True), (503, False)])
def test_no_capacity_is_no_rate_limit(status, is_full):
    error = classify(status, {}, httpx.Response(status, json=FULL).text)
    assert (error.cause, error.lacks_capacity) == ("unavailable", is_full)


async def test_no_capacity_is_waited_out_although_other_calls_find_room():
    refusals = 0

    async def answer(request):
        nonlocal refusals
        if b"unlucky" not in request.content or refusals == 10:
            return good()
        refusals += 1
        await handle(runtime, SERVE)
        return httpx.Response(429, json=FULL)

    async with runtime_with(answer, FLEX, limits={"model_calls": 1}) as runtime:
        result = await handle(runtime, SERVE, input="unlucky")
    assert (result.value, result.usage.model_calls, refusals) == ({"bay": 4}, 1, 10)


@pytest.mark.parametrize(
    ("provider", "keys", "is_cut_off"),
    [
        (FLEX, {}, False),
        ({}, FLEX, False),
        ({}, {}, True),
        (FLEX | {"request_timeout": 0.01}, {}, True),
    ],
)
async def test_only_a_timeout_that_was_written_cuts_a_flex_call_off(provider, keys, is_cut_off):
    async def slowly(request):
        await asyncio.sleep(60 if is_cut_off else 0.05)
        return good()

    async with runtime_with(slowly, provider, limits={"model_calls": 1}, **keys) as runtime:
        settings = runtime.engine.gateway.upstreams["default"].settings
        vars(settings)["request_timeout"] = 0.01  # as a default, which does not count as written
        result = await handle(runtime)
    assert (("provider", "timeout") in codes(result)) == is_cut_off


def test_a_flex_call_may_take_a_quarter_of_an_hour():
    assert ProviderSettings().timeout_for(FLEX["params"]) > 15 * 60
