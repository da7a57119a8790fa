"""A runtime against vendors that announce their limits, on a clock that jumps."""

import asyncio
import time
from datetime import UTC, datetime
from itertools import pairwise

import httpx
import pytest

from tests.unit.providers.limits import token_bucket
from tests.unit.runtime.harness import handle
from worker import InMemoryCatalog, Runtime
from worker.providers.rate_headers import seconds_until
from worker.runtime.policy import Policy
from worker.runtime.retries import Patience

pytestmark = pytest.mark.usefixtures("jumping_clock")

CHAT = {
    "choices": [{"message": {"content": "Four."}}],
    "usage": {"prompt_tokens": 900, "completion_tokens": 50},
}
MESSAGE = {
    "content": [{"type": "text", "text": "Four."}],
    "usage": {"input_tokens": 100, "cache_read_input_tokens": 800, "output_tokens": 50},
}
CAP = 100


async def work_off(vendor, respond, count, at_once=8):
    """Each call as (seconds since the start, status). `respond(now)` gives status and headers."""
    calls, began = [], time.monotonic()

    async def answer(request):
        status, headers = respond(time.monotonic())
        calls.append((time.monotonic() - began, status))
        await asyncio.sleep(0.1)
        body = MESSAGE if vendor == "anthropic" else CHAT
        return httpx.Response(status, headers=headers, json=body if status == 200 else {})

    provider = {"vendor": vendor, "base_url": "http://127.0.0.1:1/v1", "model": "m"}
    intent = {"name": "T", "instruction": "Say.", "limits": {"output_tokens": CAP}}
    async with Runtime(
        {"providers": {"default": provider | {"max_concurrency": at_once}}},
        catalog=InMemoryCatalog([intent]),
        transport=httpx.MockTransport(answer),
    ) as runtime:
        runs = (handle(runtime, Policy(Patience.OUTAGES), input=str(n)) for n in range(count))
        assert {result.outcome for result in await asyncio.gather(*runs)} == {"success"}
    return calls


def as_duration(seconds):
    return f"{seconds // 60:.0f}m{seconds % 60:.2f}s"


def as_time(seconds):
    return datetime.fromtimestamp(time.time() + seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def announcing(header, size, reset, calls=60, seconds=60, others=0):
    """A limit of so many calls, each of `size`. Another program makes `others` a second."""
    admits, last = token_bucket(calls / seconds, calls), time.monotonic()

    def respond(now):
        nonlocal last
        admits(now, others * (now - last))
        last, status = now, 200 if admits(now) else 429
        told = {
            "limit": calls * size,
            "remaining": int(admits.remaining * size),
            "reset": reset(seconds * (1 - admits.remaining / calls)),
        }
        return status, {header.format(part): str(value) for part, value in told.items()}

    return respond


@pytest.mark.parametrize(
    ("vendor", "header", "size", "reset"),
    [
        ("openai", "x-ratelimit-{}-requests", 1, as_duration),
        ("openai", "x-ratelimit-{}-tokens", 900 + CAP, as_duration),
        ("openai", "x-ratelimit-{}-project-tokens", 900 + CAP, as_duration),
        ("anthropic", "anthropic-ratelimit-requests-{}", 1, as_time),
        ("anthropic", "anthropic-ratelimit-input-tokens-{}", 100, as_time),
        ("anthropic", "anthropic-ratelimit-output-tokens-{}", 50, as_time),
        ("azure", "x-ratelimit-{}-tokens", 900 + CAP, int),
        ("groq", "x-ratelimit-{}-tokens", 950, as_duration),
    ],
)
async def test_calls_slow_down_to_an_announced_limit_before_any_is_refused(
    vendor, header, size, reset
):
    calls = await work_off(vendor, announcing(header, size, reset), 140)
    assert {status for _, status in calls} == {200}
    assert calls[-1][0] - calls[-21][0] == pytest.approx(20, rel=0.2)


async def test_calls_leave_room_for_another_program_on_the_same_key():
    limit = announcing("x-ratelimit-{}-requests", 1, as_duration, others=0.75)
    calls = await work_off("openai", limit, 100)
    assert {status for _, status in calls} == {200}
    assert calls[-1][0] - calls[-21][0] == pytest.approx(80, rel=0.1)


@pytest.mark.parametrize(("vendor", "reset"), [("groq", str), ("openai", as_duration)])
async def test_a_days_allowance_is_not_eked_out(vendor, reset):
    limit = announcing("x-ratelimit-{}-requests", 1, reset, calls=100, seconds=86400)
    assert (await work_off(vendor, limit, 95))[-1][0] < 2


def fixed(limit, remaining, reset):
    told = {"limit": limit, "remaining": remaining, "reset": reset}
    headers = {f"x-ratelimit-{part}-tokens": text for part, text in told.items() if text}
    return lambda now: (200, headers)


@pytest.mark.parametrize(
    "told",
    [
        ("-1", "-1", "0"),
        ("0", "0", "0"),
        ("1000", "-1", "1s"),
        ("10", "99", "1s"),
        ("nan", "nan", "nan"),
        ("inf", "0", "1s"),
        ("1e400", "1e399", "1s"),
        ("many", "few", "soon"),
        ("1000, 2000", "5", "1s"),
        (None, "0", "1s"),
        ("1000", None, "1s"),
    ],
    ids=str,
)
async def test_headers_that_make_no_sense_slow_nothing(told):
    assert (await work_off("azure", fixed(*told), 24))[-1][0] < 0.3


@pytest.mark.parametrize("reset", ["1s", "9" * 400 + "h", "9999-12-31T23:59:59Z", "1.2.3s", None])
async def test_an_allowance_that_stays_at_nothing_while_calls_are_served_is_soon_ignored(reset):
    calls = await work_off("openai", fixed("600000", "0", reset), 80)
    assert 1 < calls[-1][0] < 90
    assert calls[-1][0] - calls[-21][0] < 0.5


async def test_the_headers_of_an_unknown_server_are_not_read():
    assert (await work_off("compatible", fixed("600000", "0", "60s"), 24))[-1][0] < 0.3


@pytest.mark.parametrize(
    ("reset", "seconds"),
    [("6m0s", 360), ("17ms", 0.017), ("1h2m3.5s", 3723.5), ("30", 0), ("", 0), ("20260101", 0)],
)
async def test_a_reset_is_read_only_with_its_unit(reset, seconds):
    assert seconds_until(reset) == pytest.approx(seconds)


async def test_an_allowance_that_is_suddenly_gone_holds_no_call_back_for_over_15_seconds():
    figures = iter([*range(180_000, 180_040), 0])
    calls = await work_off(
        "openai", lambda now: fixed("600000", str(next(figures, 0)), "")(now), 50
    )
    assert max(later - at for (at, _), (later, _) in pairwise(calls)) < 15.2
