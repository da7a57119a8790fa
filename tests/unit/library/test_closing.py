"""Runs that wait while their runtime closes, or while a service on it drains."""

import asyncio

import pytest

from tests.unit.runtime.harness import codes, scripted
from worker.testing import delayed, error

pytestmark = pytest.mark.usefixtures("jumping_clock")
PATIENT = {"timeout": "10m"}
WAITS = {
    "a rate": ({"rate": {"requests_per_minute": 1}}, [{"bay": 4}]),
    "a Retry-After": ({}, [error("rate_limit", 50)]),
    "a backoff": ({}, [error("server_error"), error("server_error"), {"bay": 4}]),
}


@pytest.fixture
def no_backoff():
    """Replaces the fixture of that name: here the real pauses take no time."""


def waiting_for(wait):
    provider, steps = WAITS[wait]
    return scripted(steps, {"providers": {"default": provider}}, limits=PATIENT)


async def start_two(runtime):
    runs = asyncio.gather(runtime.run("T", "x"), runtime.run("T", "y"))
    await asyncio.sleep(0.01)  # on the jumping clock: until neither can go on
    assert not runs.done()
    return runs


@pytest.mark.parametrize("wait", WAITS)
async def test_closing_ends_a_waiting_run_with_a_failed_result_and_no_further_call(wait):
    async with waiting_for(wait) as (runtime, model):
        runs, calls = await start_two(runtime), len(model.calls)
    _, result = await asyncio.wait_for(runs, 0.01)
    assert (result.outcome, codes(result)[-1]) == ("provider_error", ("provider", "stopping"))
    assert len(model.calls) == calls


@pytest.mark.parametrize(
    ("wait", "outcome"),
    [("a rate", "provider_error"), ("a Retry-After", "provider_error"), ("a backoff", "success")],
)
async def test_during_a_drain_a_run_raises_nothing_and_waits_only_briefly(wait, outcome):
    async with waiting_for(wait) as (runtime, _):
        runs = await start_two(runtime)
        runtime.engine.gateway.drain()
        later = asyncio.gather(runs, runtime.run("T", "z"))
        (_, waiting), newcomer = await asyncio.wait_for(later, 1)
    assert waiting.outcome == newcomer.outcome == outcome


async def test_a_call_in_flight_outlasts_the_closing():
    async with scripted([delayed(5, {"bay": 4})]) as (runtime, _):
        runs = await start_two(runtime)
    assert [result.value for result in await runs] == [{"bay": 4}] * 2
