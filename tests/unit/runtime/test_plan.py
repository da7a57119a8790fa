"""What is sent to each model of a run."""

import pytest

from tests.unit.runtime.harness import intent, run, shaped
from worker import InMemoryCatalog, Runtime
from worker.providers.calls import Traits
from worker.testing import Reply, ScriptedProvider, error

COLD, OWN = {"temperature": 0}, {"top_k": 1}


@pytest.mark.parametrize("by", ["escalate", "fallback"])
@pytest.mark.parametrize(
    ("vendor", "own", "sent"),
    [
        ("compatible", {}, COLD),
        ("groq", {}, {}),
        ("groq", {"params": OWN}, OWN),
        ("compatible", {"params": OWN}, OWN),
        ("compatible", {"params": {}}, {}),
    ],
)
async def test_params_follow_only_to_the_same_vendor_unless_there_are_own(by, vendor, own, sent):
    first = ScriptedProvider(["no" if by == "escalate" else error("no_credit")])
    second = ScriptedProvider([{"bay": 4}])
    second.traits = Traits(vendor=vendor)
    step = {by: {"provider": "other"} | own}
    providers = {"default": step if by == "fallback" else {}, "other": {"params": {"seed": 1}}}
    catalog = InMemoryCatalog([intent(params=COLD, **(step if by == "escalate" else {}))])
    models = {"default": first, "other": second}
    async with Runtime({"providers": providers}, catalog=catalog, providers=models) as runtime:
        assert (await runtime.run("T", "x")).success
    assert first.calls[0].prefix.params == COLD
    assert second.calls[0].prefix.params == {"seed": 1} | sent


async def test_an_escalation_may_change_the_params_alone():
    result, calls = await run(["no", {"bay": 4}], params=COLD, escalate={"params": OWN})
    assert result.success
    assert [call.prefix.params for call in calls] == [COLD, OWN]


WITH_A_QUOTE = {"type": "object", "properties": {"bay": {"enum": [4, '24" screen']}}}


@pytest.mark.parametrize(
    ("keys", "mode", "is_shown"),
    [
        ({}, "native", True),
        ({"show_schema": False}, "native", False),
        ({"show_schema": False, "abstain": True}, "native", False),
        ({"show_schema": False, "shape": shaped(WITH_A_QUOTE)}, "native", True),
        ({"show_schema": False}, "json", True),
        ({"show_schema": False}, "prompt", True),
        ({"show_schema": False, "shape": shaped({"type": "object"})}, "native", True),
    ],
)
async def test_the_schema_is_left_out_only_where_the_server_enforces_it(keys, mode, is_shown):
    settings = {"providers": {"default": {"structured_output": mode}}}
    result, (call,) = await run([{"bay": 4}], settings, **keys)
    assert result.value == {"bay": 4}
    assert ('"type":"object"' in call.prefix.system) == is_shown
    assert "Reply with JSON only" in call.prefix.system


@pytest.mark.parametrize(("keys", "calls"), [({}, 1), ({"escalate": {"model": "large"}}, 2)])
async def test_a_model_that_reasons_up_to_its_limit_is_not_asked_again(keys, calls):
    thinking = Reply("", "cut_off", 10, 4096, has_reasoning=True)
    result, made = await run([thinking], limits={"attempts": 3}, **keys)
    assert (result.outcome, len(made)) == ("attempts_exhausted", calls)
    assert "raise limits.output_tokens" in result.failure.summary
    assert "shorter" not in result.failure.summary
