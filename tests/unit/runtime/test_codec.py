"""Replies that fit a loose shape, and are no answer all the same."""

import pytest

from tests.unit.runtime.harness import codes, run, shaped
from tests.unit.runtime.test_holding import Shop
from worker import Runtime
from worker.providers.calls import ToolCall
from worker.testing import Reply, ScriptedProvider

OPTIONAL_BAY = {"type": "object", "properties": {"bay": {"type": "integer"}}}
NULLABLE = OPTIONAL_BAY | {"type": ["object", "null"]}
JSON_MODE = {"providers": {"default": {"structured_output": "json"}}}


@pytest.mark.parametrize(
    ("schema", "abstain", "reply"),
    [
        (OPTIONAL_BAY, True, {"value": None, "abstain": "No bay is named.", "note": "Sorry."}),
        (OPTIONAL_BAY, True, {"value": {"bay": "x"}, "abstain": None, "note": "Sure."}),
        (OPTIONAL_BAY, True, {"bay": 1, "abstain": "This is a guess."}),
        (NULLABLE, False, {"value": {"bay": "x"}, "note": "Sure."}),
    ],
)
async def test_an_envelope_with_other_keys_is_asked_again(schema, abstain, reply):
    steps = [reply, {"value": {"bay": 4}}]
    result, _ = await run(steps, JSON_MODE, shape=shaped(schema), abstain=abstain)
    assert (result.value, codes(result)) == ({"bay": 4}, [("reply", "envelope")])


async def test_a_bare_answer_may_have_its_own_field_named_value():
    schema = {"type": "object", "properties": {"value": {"type": "integer"}, "unit": {}}}
    result, _ = await run([{"value": 4, "unit": "kg"}], shape=shaped(schema), abstain=True)
    assert (result.value, codes(result)) == ({"value": 4, "unit": "kg"}, [])


async def test_the_words_before_a_call_of_a_tool_that_was_never_offered_are_no_answer():
    asking = Reply("Let me look.", tool_calls=(ToolCall("1", "search", "{}"),))
    result, _ = await run([asking, "Bay four."], shape={})
    assert (result.value, codes(result)) == ("Bay four.", [("reply", "tool_call")])


async def with_a_tool(reply, given="Order it."):
    model = ScriptedProvider([reply, "Done."])
    async with Runtime(providers={"default": model}, plugins=[Shop()]) as runtime:
        runtime.catalog.add({"name": "T", "instruction": "Help.", "tools": ["shop.order"]})
        return await runtime.run("T", given)


@pytest.mark.parametrize(
    "reply",
    [
        'Let me see.\n<tool_call>\n{"name": "shop_order", "arguments": {"a": }\n</tool_call>',
        "<tool_call>shop_order<arg_key>a</arg_key></tool_call>",
        '{"name": "shop_order", "parameters": {}}',
        "[TOOL_CALLS]shop_order[ARGS]{}",
        "<function=shop_order>{}</function>",
        "<|tool_calls_section_begin|><|tool_call_begin|>functions.shop_order:0",
        "<\uff5ctool\u2581calls\u2581begin\uff5c>shop_order",
    ],
)
async def test_a_tool_call_that_the_server_left_in_the_text_is_no_answer(reply):
    result = await with_a_tool(reply)
    assert (result.value, codes(result)) == ("Done.", [("reply", "tool_call")])


@pytest.mark.parametrize(
    ("given", "reply", "value"),
    [
        ("Order it.", "I used shop_order.", "I used shop_order."),
        ("Order it.", "<think><tool_call>shop_order? No.</think>Sold out.", "Sold out."),
        ("Quote <function=shop_order>", "<function=shop_order>", "<function=shop_order>"),
    ],
)
async def test_an_answer_may_speak_of_a_tool(given, reply, value):
    assert (await with_a_tool(reply, given)).value == value
