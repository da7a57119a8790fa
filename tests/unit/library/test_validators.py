import asyncio
import threading

import pytest

from tests.unit.runtime.harness import codes, run, scripted
from worker import FileCatalog, Runtime
from worker.testing import ScriptedProvider

GOOD = {"bay": 4}


def plain(value):
    return [] if value == GOOD else ["Shut.", "Too low."]


async def awaited(value):
    return plain(value)


@pytest.mark.parametrize("validator", [plain, awaited, lambda value: awaited(value)])
async def test_every_message_goes_back_to_the_model(validator):
    result, calls = await run([{"bay": 1}, GOOD], code={"Open": validator}, validators="OPEN")
    assert (result.value, codes(result)) == (GOOD, [("validator", "OPEN")] * 2)
    assert "- Shut.\n- Too low." in calls[1].turns[-1].text


@pytest.mark.parametrize(
    "raised", [KeyError, TimeoutError, SystemExit, StopIteration, asyncio.CancelledError]
)
@pytest.mark.parametrize("is_async", [False, True])
async def test_one_that_raises_is_an_internal_error(raised, is_async):
    def broken(_):
        raise raised

    async def broken_later(value):
        broken(value)

    code = {"V": broken_later if is_async else broken}
    result, calls = await run([GOOD], code=code, validators="V", limits={"timeout": 5})
    assert (result.outcome, len(calls)) == ("internal_error", 1)


async def test_a_blocking_one_stalls_no_other_run_and_meets_the_time_limit():
    release = threading.Event()
    code = {"V": lambda value: release.wait(20) and None if value["bay"] == 1 else None}
    steps = [lambda call: {"bay": 1} if call.turns[0].text == "block" else GOOD]
    async with scripted(steps, code=code, validators="V") as (runtime, _):
        try:
            blocked = await runtime.run("T", "block", limits={"timeout": "200ms"})
            other = await runtime.run("T", "x")
        finally:
            release.set()
    assert (blocked.outcome, other.outcome) == ("timeout", "success")


async def test_one_cannot_change_the_value():
    result, _ = await run([GOOD], code={"V": dict.clear}, validators="V")
    assert result.value == GOOD


async def test_one_registered_later_applies_to_the_next_run(tmp_path):
    (tmp_path / "t.intent.yaml").write_text("name: T\ninstruction: Say.\nvalidators: [V]\n")
    parts = {"catalog": FileCatalog(tmp_path), "providers": {"default": ScriptedProvider("Hi")}}
    async with Runtime(**parts) as runtime:
        runtime.validators.register("v", lambda _: None)
        assert (await runtime.run("T", "x")).value == "Hi"
        runtime.validators.register("V", lambda _: "Too short.")
        assert (await runtime.run("T", "x")).failure.summary == "Too short."
