"""Faults that products of this kind have had with retries, usage and what they send."""

import pytest

from tests.integration.providers.server import GOOD, ask, chat, runtime_at, serving
from tests.unit.runtime.harness import codes, shaped
from worker.runtime.result import Usage, read_result

INVALID = chat("{")


def roles(body):
    return [message["role"] for message in body["messages"]]


@pytest.mark.parametrize("mode", ["native", "json", "prompt"])
@pytest.mark.parametrize(
    "text", ['```json\n{"bay":4}', '```json\n{"bay":4}\n```\nSee {dock}.', '9" :} {"bay":4}']
)
async def test_fences_and_prose_cost_no_call_in_any_mode(mode, text):
    result, server = await ask(chat(text), provider={"structured_output": mode})
    assert (result.value, len(server.bodies)) == ({"bay": 4}, 1)


@pytest.mark.parametrize("text", ['{"bay":12', '{"bay":12}'])
async def test_a_cut_off_reply_is_fed_back_as_such(text):
    result, server = await ask(chat(text, "length"))
    assert codes(result) == [("reply", "cut_off")] * 2
    assert "must be shorter" in server.bodies[1]["messages"][-1]["content"]


@pytest.mark.parametrize("text", ["", None])
async def test_a_reply_that_is_cut_off_before_it_begins_asks_for_more_tokens(text):
    result, server = await ask(chat(text, "length"))
    assert (codes(result), len(server.bodies)) == ([("reply", "cut_off")], 1)
    assert "raise limits.output_tokens" in result.failure.summary


@pytest.mark.parametrize("field", ["reasoning", "reasoning_content"])
async def test_an_answer_filed_as_reasoning_is_empty_but_counted(field):
    result, _ = await ask(chat(None, **{field: '{"bay":4}'}))
    assert result.failure.summary == "The reply was empty. Only its reasoning field was filled."
    assert result.usage == Usage(2, 20, 4)


@pytest.mark.parametrize("blank", ["", " \n", None])
async def test_a_blank_reply_is_not_echoed(blank):
    result, server = await ask(chat(blank), GOOD)
    assert (result.success, roles(server.bodies[1])) == (True, ["system", "user"])
    assert "The reply was empty." in server.bodies[1]["messages"][1]["content"]


@pytest.mark.parametrize(
    ("text", "feedback"),
    [
        ("Bay four is free.", "no JSON"),
        ('[{"bay":4}]', "object"),
        ('{"bay":"few"}', "bay: "),
        ('{"bay":4,"bay":5}', "repeated"),
        ('{"bay":4,"p":NaN}', "NaN"),
        ('{"bay":4,"p":7e400}', "out of range"),
        ('{"bay":4,"p":"Zo\\ud83c"}', "surrogate"),
        ('{"bay":4,"p":"Zo\ud83c"}', "surrogate"),
        ('<think>try {"bay":5}', "no answer"),
    ],
    ids=ascii,
)
async def test_the_next_call_says_what_was_wrong(text, feedback):
    result, server = await ask(chat(text), GOOD)
    assert (result.to_dict()["value"], len(result.attempts)) == ({"bay": 4}, 2)
    assert feedback in server.bodies[1]["messages"][-1]["content"]


@pytest.mark.parametrize(
    "step",
    [
        (200, GOOD[1] | {"service_tier": "teal", "error": None}),
        chat('{"bay":4}', None),
        chat('{"bay":4}', "eos_token", refusal=""),
        chat([{"type": "thinking"}, {"type": "text", "text": '{"bay":4}'}]),
        chat('{"bay":4}', usage="n/a"),
    ],
)
async def test_unknown_metadata_does_not_sink_a_reply(step):
    result, _ = await ask(step, limits={"model_calls": 1})
    assert result.value == {"bay": 4}


@pytest.mark.parametrize("step", [chat(None, refusal="No."), chat('{"bay":4}', "content_filter")])
async def test_a_refusal_is_not_asked_again(step):
    result, server = await ask(step, GOOD)
    assert (result.outcome, len(server.bodies)) == ("refused", 1)


@pytest.mark.parametrize("last", ['{"bay":4}', "{"])
async def test_usage_sums_every_attempt(last):
    steps = chat("{", usage=(70, 9)), chat("{", usage=(95, 11)), chat(last, usage=(120, 8))
    result, _ = await ask(*steps, limits={"attempts": 3})
    assert result.usage == Usage(3, 285, 28)


@pytest.mark.parametrize(
    ("usage", "tokens"),
    [
        (None, (None, None)),
        ({"prompt_tokens": 5, "completion_tokens": 2, "total_tokens": 30}, (5, 25)),
        ({"prompt_tokens": 5, "completion_tokens": -1, "prompt_tokens_details": None}, (5, None)),
    ],
)
async def test_missing_usage_is_unknown_and_hidden_thinking_is_output(usage, tokens):
    result, _ = await ask(chat('{"bay":4}', usage=usage))
    assert result.usage == Usage(1, *tokens)


@pytest.mark.parametrize("budget", [1, 4, 7])
async def test_the_server_sees_exactly_the_call_budget(budget):
    steps = [(503, ""), (503, ""), INVALID] * 3
    result, server = await ask(*steps, limits={"model_calls": budget, "attempts": 9})
    assert (result.outcome, len(server.bodies)) == ("model_calls_exhausted", budget)


async def test_one_request_leaves_nothing_in_the_next():
    examples = [{"input": "bay 1", "output": {"bay": 1}}]
    async with serving(INVALID, GOOD) as server, runtime_at(server.url, examples=examples) as one:
        await one.run("T", "same")
        await one.run("T", "same")
    assert roles(server.bodies[1]) == ["system", "user", "assistant", "user", "assistant", "user"]
    assert server.bodies[2] == server.bodies[0]


async def test_big_numbers_and_whole_characters_reach_the_document():
    text = '{"bay":81234567890123457,"n":3e21,"d":0.12345678901234567891,"s":"\\ud83c\\udf3f"}'
    result, _ = await ask(chat(text))
    expected = '{"bay":81234567890123457,"n":3e21,"d":0.12345678901234567891,"s":"🌿"}'
    assert f'"value":{expected}'.encode() in result.to_json()
    assert read_result(result.to_json()).value == result.value


async def test_a_stand_in_null_is_removed_and_the_original_schema_judges():
    tag = {"type": "string", "minLength": 2}
    row = {"type": "object", "properties": {"tag": tag}}
    steps = chat('{"value":[{"tag":"a"}]}'), chat('{"value":[{"tag":null},{"tag":"ab"}]}')
    result, server = await ask(*steps, shape=shaped({"type": "array", "items": row}))
    assert (result.value, result.issues[0].path) == ([{}, {"tag": "ab"}], "/0/tag")
    assert "minLength" not in str(server.bodies[0]["response_format"])
    assert "minLength" in server.bodies[0]["messages"][0]["content"]


async def test_a_schema_that_cannot_be_reduced_travels_in_the_prompt():
    schema = {"type": "object", "additionalProperties": {"type": "integer"}}
    result, server = await ask(GOOD, shape=shaped(schema))
    assert (result.value, server.bodies[0]["response_format"]) == (
        {"bay": 4},
        {"type": "json_object"},
    )
    assert "additionalProperties" in server.bodies[0]["messages"][0]["content"]
