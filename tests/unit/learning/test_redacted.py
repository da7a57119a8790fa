"""Whole runs under `redact`, with values planted in cases, inputs and what tools return."""

import json
import zipfile

import pytest

from tests.harness.learning import Model, honest, scored, tickets
from tests.harness.planting import PLACEHOLDER, REDACT, Planter
from worker.errors import WorkerError
from worker.plugin import Plugin, ToolError, ToolResult, ToolSpec
from worker.testing import tool_call


def all_sent(school):
    """Each text as it reached a provider, with JSON's escapes as they were."""
    texts = [text for batch in school.model.embedded for text in batch]
    for call in school.model.calls:
        texts += [message["content"] for message in call.messages]
        texts += [one.text for turn in call.turns for one in turn.tool_outputs]
        texts += [one.arguments for turn in call.turns for one in turn.tool_calls]
    return "\n".join(dict.fromkeys(texts))


class Desk(Plugin):
    id = "desk"

    def __init__(self, planter):
        self.planter, self.asked = planter, []

    def tools(self):
        return [ToolSpec("Find", "Finds.", {"type": "object"})]

    async def invoke(self, tool, args):
        self.asked.append(args["q"])
        if len(self.asked) % 3 == 0:
            raise ToolError(f"No {args['q']!r}, only {self.planter.text()}")
        return ToolResult({"asked": args["q"], "found": self.planter.data()})


def copying(call):
    """Asks a tool, gives a first answer that a rule quotes, and then lists every placeholder."""
    turns = call.turns[call.question_at :]
    if call.prefix.name == "verdict":
        is_sorry = "sorry" in turns[0].text
        return {
            "pass": is_sorry,
            "findings": [] if is_sorry else PLACEHOLDER.findall(turns[0].text),
        }
    if len(turns) == 1:
        return tool_call("desk.Find", q=PLACEHOLDER.search(turns[0].text)[0])
    found = PLACEHOLDER.findall(turns[0].text + turns[2].tool_outputs[0].text)
    if len(turns) == 3:
        return {"all": found, "note": " and ".join(found * 9)}
    return {"all": found, "note": "sorry" if '"note": "-"' in turns[-2].text else "-"}


@pytest.mark.parametrize("seed", range(3))
async def test_no_planted_value_reaches_a_provider_and_every_placeholder_is_restored(school, seed):
    planter = Planter(seed)
    fields = {"all": {"type": "array", "items": {"type": "string"}}, "note": {"type": "string"}}
    examples = [
        {"input": planter.data(), "output": {"all": planter.values[-1:], "note": "-"}}
        for _ in range(13)
    ]
    school.edit(
        shape={"kind": "schema", "schema": {"type": "object", "properties": fields}},
        redact=REDACT,
        examples=examples[:1],
        rules=[
            {"path": "note", "one_of": ["-", "sorry"]},
            {
                "path": "note",
                "max_length": 5,
                "message": "{{ value | upper | truncate(70, true) }}",
            },
        ],
        judge={"criteria": "It apologises."},
        tools=["desk.Find"],
        limits={"attempts": 3},
    )
    school.model.respond = copying
    school.model.embedded = embedded = NeverCleared()
    cases = [{"input": one["input"], "expected": one["output"]} for one in examples[1:]]
    desk, runtime_of = Desk(planter), school.runtime
    school.runtime = lambda **parts: runtime_of(plugins=[desk], **parts)
    await school.learn(cases, nearest=2)
    assert embedded
    assert not planter.found_in(zipfile.ZipFile(school.file).read("cases.jsonl").decode())

    async with school.runtime() as runtime:
        for _ in range(15):
            before = len(planter.values)
            result = await runtime.run("T", planter.data())
            assert (result.success, len(result.attempts)) == (True, 3), result
            assert set(result.value["all"]) == set(planter.values[before:])
            assert desk.asked[-1] in planter.values[before:]
    assert all(call.question_at == 4 for call in school.model.calls if call.prefix.tools)
    assert not planter.found_in(all_sent(school))
    assert planter.found_in(json.dumps(cases, ensure_ascii=False))  # so the search does work


class NeverCleared(list):
    def clear(self):
        pass


def with_addresses(cases):
    return [case | {"input": f"{case['input']} n{n}@x.org"} for n, case in enumerate(cases)]


async def test_confidence_and_a_specialist_work_on_placeholders(school):
    school.edit(redact=REDACT)
    report = await school.learn(with_addresses(tickets(150)), confidence={"max_error": "10%"})
    assert report.file
    school.model.respond = lambda call: scored("billing", 0.97)
    (result,) = await school.run("invoice of jane@x.org")
    assert (result.value, result.confidence) == ("billing", 0.97)

    school.models["default"] = Model(honest)
    await school.learn(with_addresses(tickets(300)), specialist={"max_error": "10%"})
    assert b"x.org" not in zipfile.ZipFile(school.file).read("learned.json")
    (result,) = await school.run(f"{next(tickets(1))['input']} jane@x.org")
    assert result.answered_by == "specialist"
    assert "x.org" not in all_sent(school)


async def test_cases_that_differ_only_in_hidden_values_are_one_and_no_dispute(school):
    school.edit(redact=REDACT, shape={"kind": "text"})
    mails = [("write", "a@x.org"), ("write", "b@x.org"), ("invoice [EMAIL_1]", "c@x.org")]
    cases = [{"input": f"{verb} {to}", "expected": to} for verb, to in mails]
    report = await school.learn(cases, nearest=1)
    assert (report.distinct_cases, report.examples) == (2, 2)
    school.model.respond = lambda call: "[EMAIL_1]"
    (result,) = await school.run("invoice jane@x.org")
    sent = [turn.text for turn in school.model.calls[0].turns]
    assert sent == ["invoice [LITERAL_X1] [EMAIL_X1]", "[EMAIL_X1]", "invoice [EMAIL_1]"]
    assert result.value == "jane@x.org"


@pytest.mark.parametrize(
    ("then", "now"), [(None, REDACT), (REDACT, None), (REDACT, {"detect": "ip"})]
)
async def test_a_change_to_it_outdates_what_was_learned(school, then, now):
    school.edit(redact=then)
    await school.learn(list(tickets(12)), nearest=1)
    school.edit(redact=now)
    assert "outdated by a change to `redact`" in school.problems()[0]


async def test_a_case_with_an_attachment_is_refused(school):
    school.edit(redact=REDACT)
    picture = {"attachments": [{"media_type": "image/png", "data": "AAAA"}]}
    with pytest.raises(WorkerError, match="attachment cannot be redacted"):
        await school.learn([case | picture for case in tickets(3)], nearest=1)
