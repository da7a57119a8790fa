from tests.harness.learning import team_of, tickets
from worker.runtime.consulting import EXAMPLE_TOKENS

CASES = list(tickets(60))
ORDER = {
    "type": "object",
    "properties": {"sku": {"type": "string"}, "note": {"type": ["string", "null"]}},
    "required": ["sku", "note"],
}


def shown(call):
    return [turn.text for turn in call.turns[: call.question_at]]


async def test_the_most_similar_cases_follow_the_stable_prompt(school):
    school.edit(examples=[{"input": "a fixed one", "output": "billing"}])
    await school.learn(CASES, nearest=4)
    question = CASES[1]["input"] + " please"
    await school.run(question, "login crash")
    first, second = school.model.calls
    assert first.prefix is second.prefix
    assert [message["content"] for message in first.messages[1:3]] == [
        "a fixed one",
        '{"value": "billing"}',
    ]
    assert shown(first)[1::2] == ['{"value": "shipping"}'] * 4
    assert [turn.text for turn in first.turns[-3:]] == [
        CASES[1]["input"],
        '{"value": "shipping"}',
        question,
    ]
    assert {team_of(text) for text in shown(second)[::2]} == {"technical"}


async def test_a_case_is_never_its_own_example(school):
    await school.learn([*CASES, CASES[0]], nearest=4)
    await school.run(f"  {CASES[0]['input'].upper()}")
    assert len(shown(school.model.calls[0])) == 8
    assert CASES[0]["input"] not in shown(school.model.calls[0])


async def test_a_second_attempt_keeps_them(school):
    await school.learn(CASES, nearest=2)
    replies = ["nonsense", {"value": "billing"}]
    school.model.respond = lambda _: replies.pop(0)
    await school.run("invoice fee")
    first, second = school.model.calls
    assert second.turns[: len(first.turns)] == first.turns


async def test_they_stay_under_a_cap_of_tokens(school):
    long = [case | {"input": f"{case['input']} " * 100} for case in CASES[:30]]
    huge = {"input": "invoice " * 3000, "expected": "billing"}
    report = await school.learn([*long, huge], nearest=8)
    assert "Never shown as examples" in report.notes[0]
    await school.run("invoice")
    sent = shown(school.model.calls[0])
    assert 0.6 * EXAMPLE_TOKENS < len("".join(sent)) / 4 <= EXAMPLE_TOKENS + 20


async def test_an_example_keeps_the_rules_of_today_and_is_whole(school):
    school.edit(shape={"kind": "schema", "schema": ORDER}, prompt="Mail: {{ input.body }}")
    cases = [
        {"input": {"body": f"send {sku}"}, "expected": {"sku": sku}}
        for sku in ("ant", "bee", "cat")
    ]
    await school.learn(cases, nearest=2)
    school.edit(rules=[{"path": "sku", "not_one_of": ["ant", "bee"]}])
    await school.run({"body": "send ant and bee"})
    assert shown(school.model.calls[0]) == ["Mail: send cat", '{"sku": "cat", "note": null}']
