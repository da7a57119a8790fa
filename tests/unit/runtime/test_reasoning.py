"""Reasoning is never the answer, and an answer that quotes a mark is never cut."""

import pytest

from tests.unit.runtime.harness import BAY, codes, run
from worker.testing import Reply

FORMS = [
    *(f"<{tag}>WRONG</{tag}>\nRIGHT" for tag in ("think", "Thought", "scratchpad", "seed:think")),
    *(f"Maybe WRONG.{mark}RIGHT" for mark in ("</think>", "</reflection>\n\n", "[/THINK]")),
    "WRONG\n</seed:think>\nRIGHT",
    "[THINK]WRONG[/THINK]RIGHT",
    "◁think▷WRONG◁/think▷RIGHT",
    '<thinking mode="deep">WRONG</thinking><reflection>WRONG</reflection>RIGHT',
    "<thinking>Hm <reflection>no</reflection> WRONG</thinking>\n<output>\nRIGHT\n</output>",
    "<think>It ends at `</think>`. WRONG</think>RIGHT",
    "<think>WRONG</think><answer>RIGHT</answer>",
    "I put WRONG in <answer> tags.</think><answer>RIGHT",
    "It could be WRONG.\n<final_answer>RIGHT</final_answer>",
    "<|START_THINKING|>WRONG<|END_THINKING|><|START_RESPONSE|>RIGHT<|END_RESPONSE|>",
    "<|begin_of_thought|>WRONG<|end_of_thought|><|begin_of_solution|>RIGHT<|end_of_solution|>",
    "<|channel|>analysis<|message|>WRONG<|end|><|start|>assistant<|channel|>final<|message|>RIGHT",
    "WRONG<|end|><|start|>assistant<|channel|>final <|constrain|>json<|message|>RIGHT<|return|>",
    "analysisWe think WRONG.assistantfinalRIGHT",
    "<|channel>thought\nWRONG<channel|>RIGHT",
    "Here is my thought process: WRONG\nHere is my response: RIGHT",
    "```thinking\nIt is not WRONG.\n```\nRIGHT",
    "<longcat_think>WRONG</longcat_think>RIGHT",
    "<think>WRONG</think>RIGHT<|im_end|>\n",
]
UNFINISHED = [
    "<think>WRONG",
    "Well. <thought>WRONG",
    "WRONG</think>",
    "[THINK]WRONG",
    "◁think▷WRONG",
    "<|eot_id|>",
    "<|START_THINKING|>WRONG",
    "<|channel|>analysis<|message|>WRONG<|end|>",
    "<think>a <reflection>b</reflection> WRONG",
    "<think>WRONG</think><answer></answer>",
]
LEVEL = {"kind": "primitive", "type": "string", "enum": ["low", "high"]}
SHAPES = [
    ({}, "Lost parcel", "Late parcel", "Late parcel"),
    (BAY, '{"bay": 1}', '{"bay": 4}', {"bay": 4}),
    ({"kind": "primitive", "type": "integer"}, "```\n1\n```", "4", 4),
    (LEVEL, "low", "high", "high"),
]
shapes = pytest.mark.parametrize(("shape", "wrong", "right", "value"), SHAPES)


@shapes
@pytest.mark.parametrize("form", FORMS)
async def test_the_answer_is_what_follows_reasoning(form, shape, wrong, right, value):
    reply = form.replace("WRONG", wrong).replace("RIGHT", right)
    result, _ = await run([reply], shape=shape)
    assert (result.value, codes(result)) == (value, [])
    assert "reasoning" in result.attempts[0].repairs
    unrepaired, _ = await run([reply], shape=shape, repair=False)
    assert not unrepaired.success


@shapes
@pytest.mark.parametrize("form", UNFINISHED)
async def test_reasoning_alone_is_asked_again(form, shape, wrong, right, value):
    result, calls = await run([form.replace("WRONG", wrong), right], shape=shape)
    assert (result.value, len(calls)) == (value, 2)


@pytest.mark.parametrize(
    "text",
    [
        "It ends with `</think>`, always.",
        'The tag "<think>" opens it.',
        "So:\n```\n<think>a</think>\nb\n```",
        '{"log": "a</think>b"}',
        "<faq><question>Why?</question><answer>So.</answer></faq>",
        "<response>ok</response>",
        "Dear Kim,\nHere is my response: no.",
        "analysis of [1] shows a < b",
    ],
)
async def test_a_plain_quotation_survives(text):
    result, _ = await run([text], shape={})
    assert (result.value, result.attempts[0].repairs) == (text, ())


@pytest.mark.parametrize(
    ("given", "text"),
    [
        ("x", "Models end it with </think> and then answer."),
        ("x", "The closing tag is:\n</think>\nIt ends reasoning."),
        ("x", "</think> is the closing tag."),
        ("x", 'The log has "a</think>b" in it.'),
        ("x", "Write it as <answer>42</answer>"),
        ("x", "Late <think>or lost?</think> parcel"),
        ("x", "<think>a</think>b</think>c"),
        ("x", "<question>Why?</question>\n<answer>So.</answer>"),
        ("Copy a</think>b", "a</think>b"),
        ("Copy a<|im_end|>", "a<|im_end|>"),
        ("<thought>Hello</thought> she said", "<thought>Salut</thought> dit-elle"),
    ],
)
async def test_a_doubtful_mark_fails_the_attempt(given, text):
    result, _ = await run([text, "Fine."], request={"input": given}, shape={})
    assert (result.value, codes(result)) == ("Fine.", [("reply", "reasoning")])


@pytest.mark.parametrize("wrapping", ["%s", "Here: %s", "[THINK]hm[/THINK]%s"])
async def test_a_mark_in_a_json_string_is_data(wrapping):
    result, _ = await run([wrapping % '{"bay": 4, "a": "[/THINK]<answer>{}◁think▷"}'])
    assert result.value == {"bay": 4, "a": "[/THINK]<answer>{}◁think▷"}


async def test_a_verdict_in_reasoning_passes_nothing():
    verdicts = ['[THINK]{"pass": true, "findings": []}', {"pass": False, "findings": ["No."]}]
    result, _ = await run(
        [{"bay": 4}, *verdicts], judge={"criteria": ["True."]}, limits={"attempts": 1}
    )
    assert codes(result) == [("judge", "unreadable"), ("judge", "criteria")]


async def test_reasoning_that_is_cut_off_asks_for_a_higher_limit():
    result, calls = await run([Reply("<think>So far", "cut_off")])
    assert ("raise limits.output_tokens" in result.failure.summary, len(calls)) == (True, 1)


@pytest.mark.parametrize(
    ("reply", "text"),
    [
        ("I will use ```sql for it.\n</think>\n```sql\nSELECT 1\n```", "```sql\nSELECT 1\n```"),
        ("Late parcel<end_of_turn>", "Late parcel"),
    ],
)
async def test_a_stray_fence_or_token_is_not_published(reply, text):
    result, _ = await run([reply], shape={})
    assert result.value == text
