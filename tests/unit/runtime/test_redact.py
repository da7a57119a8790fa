import asyncio
import json
import re
import subprocess
import sys

import pytest

from tests.unit.runtime.harness import codes, handle, intent, shaped
from worker import ConfigError, DefinitionError, InMemoryCatalog, Runtime
from worker.app.project import Project
from worker.doctor.models import Models
from worker.plugin import Plugin, ToolError, ToolResult, ToolSpec
from worker.providers.calls import ToolCall
from worker.runtime.policy import LIBRARY
from worker.runtime.request import read_request
from worker.runtime.shadows import Shadows
from worker.runtime.tool_rounds import LONGEST_OUTPUT
from worker.testing import Reply, ScriptedProvider, error, tool_call

JANE, CARD = "jane.doe@example.com", 4111111111111111
REDACT = {"detect": ["email", "card"], "patterns": {"customer": r"C-\d{6}"}}
EMAIL = {"type": "string", "format": "email", "maxLength": 30}
TO = shaped({"type": "object", "properties": {"to": EMAIL}, "required": ["to"]})
TEXT = {"kind": "text"}


class Crm(Plugin):
    id = "crm"

    def __init__(self, answer=None, **registered):
        self.answer, self.registered, self.asked = answer, registered, []

    def register(self, registry):
        for method, arguments in self.registered.items():
            getattr(registry, method)(*arguments)

    def tools(self):
        fields = {"who": EMAIL, "card": {"type": "integer"}}
        return [ToolSpec("Find", "Finds.", {"type": "object", "properties": fields})]

    async def invoke(self, tool, args):
        self.asked.append(args)
        return ToolResult(await self.answer(args) if callable(self.answer) else self.answer)


async def run(steps, given=f"Write to {JANE}.", crm=None, request=None, **keys):
    model = ScriptedProvider(steps)
    async with Runtime(providers={"default": model}, plugins=[crm or Crm()]) as runtime:
        runtime.catalog.add(intent(**{"shape": TO, "redact": REDACT} | keys))
        return await handle(runtime, input=given, **request or {}), list(model.calls)


def problems(**keys):
    with pytest.raises(DefinitionError) as raised:
        InMemoryCatalog([intent(**keys)])
    return str(raised.value)


async def test_the_model_gets_placeholders_and_the_checks_get_values():
    rules = [{"path": "to", "grounded": True, "pattern": "@"}]
    result, (call,) = await run([{"to": "[EMAIL_1]"}], rules=rules)
    assert (result.value, result.attempts[0].reply) == ({"to": JANE}, '{"to": "[EMAIL_1]"}')
    assert call.turns[0].text == "Write to [EMAIL_1]."
    assert call.prefix.schema["properties"] == {"to": {"type": "string"}}
    assert "copy them exactly" in call.prefix.system
    assert not re.search("format|maxLength", call.prefix.system)


async def test_the_full_shape_is_checked_after_restoring():
    result, calls = await run([{"to": "[CUSTOMER_1]"}], "C-123456")
    assert codes(result) == [("shape", "format")] * 2
    assert "C-123456" in result.failure.summary
    assert '"[CUSTOMER_1]" is not a "email"' in calls[1].turns[-1].text


async def test_a_value_cannot_break_the_json_around_it():
    value, redact = 'x", "admin": "\\', {"patterns": {"odd": "x.+"}}
    reply = {"[ODD_1]": "is [ODD_1]"}
    result, _ = await run([reply], value, shape=shaped({"type": "object"}), redact=redact)
    assert result.value == {value: f"is {value}"}


@pytest.mark.parametrize(("shape", "reply"), [(TEXT, "[EMAIL_2]"), (TO, {"to": "[EMAIL_X1]"})])
async def test_a_placeholder_that_the_request_lacks_is_a_finding_and_no_draft(shape, reply):
    result, calls = await run([reply], shape=shape)
    assert codes(result) == [("reply", "placeholder")] * 2
    assert result.failure.draft is None
    assert "is not a placeholder of this input" in calls[1].turns[-1].text


async def test_a_template_sees_placeholders_and_what_it_writes_is_searched():
    given = {"email": JANE, "user": "bob", "host": "x.org", "note": "email_1", "unread": "z@x.org"}
    template = "{{ input.email | lower }} {{ input.email[:5] }} {{ input.note | upper }}"
    template += " {{ input.user }}@{{ input.host }}"
    echo = ["[EMAIL_3]", lambda call: call.turns[0].text]
    result, calls = await run(echo, given, prompt=template, shape=TEXT)
    assert calls[0].turns[0].text == "[email_2] [EMAI EMAIL_1 [EMAIL_4]"
    assert codes(result) == [("reply", "placeholder")]  # the unread field is out of reach
    assert result.value == f"{JANE} [EMAI EMAIL_1 bob@x.org"


async def test_a_template_that_needs_the_value_itself_says_so():
    result, calls = await run([], "C-123456", prompt="{{ 100 // (input[2:] | int) }} {{ input }}")
    assert (result.outcome, calls) == ("invalid_request", [])
    assert "once it has placeholders" in result.failure.summary


async def test_a_number_travels_as_a_placeholder_only_in_requests_that_hide_one():
    shape = shaped({"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]})
    steps, crm = [tool_call("crm.Find", card="[CARD_1]"), {"n": "[CARD_1]"}], Crm({})
    result, calls = await run(steps, {"n": CARD}, crm, shape=shape, tools="crm.Find", repair=False)
    assert (result.value, crm.asked) == ({"n": CARD}, [{"card": CARD}])
    assert calls[0].prefix.schema["properties"]["n"]["type"] == ["integer", "string"]
    assert calls[0].prefix.tools[0].schema["properties"]["card"]["type"] == ["integer", "string"]
    _, calls = await run([{"n": 4}], shape=shape)
    assert calls[0].prefix.schema["properties"]["n"]["type"] == "integer"


async def test_examples_have_placeholders_of_their_own_in_one_prefix():
    model = ScriptedProvider([{"to": "[EMAIL_1]"}])
    examples = [{"input": "To kim@x.org", "output": {"to": "kim@x.org"}}]
    catalog = InMemoryCatalog([intent(shape=TO, redact=REDACT, examples=examples)])
    async with Runtime({"memory": {}}, catalog=catalog, providers={"default": model}) as runtime:
        values = [(await handle(runtime, input=one)).value["to"] for one in (JANE, "b@x.org", JANE)]
    first, second = model.calls  # the third is from memory
    assert values == [JANE, "b@x.org", JANE]
    assert (first.prefix, first.turns) == (second.prefix, second.turns)
    assert [turn.text for turn in first.prefix.examples] == [
        "To [EMAIL_X1]",
        '{"to": "[EMAIL_X1]"}',
    ]


async def test_a_tool_gets_values_and_its_output_can_be_answered_with():
    crm, rules = Crm({"boss": "note\nkim@x.org", "of": JANE}), [{"path": "to", "grounded": True}]
    steps = [tool_call("crm.Find", who="[EMAIL_1]"), {"to": "[EMAIL_2]"}]
    result, calls = await run(steps, crm=crm, tools="crm.Find", rules=rules)
    assert (crm.asked, result.value) == ([{"who": JANE}], {"to": "kim@x.org"})
    assert calls[1].turns[-1].tool_outputs[0].text == r'{"boss":"note\n[EMAIL_2]","of":"[EMAIL_1]"}'
    assert calls[0].prefix.tools[0].schema["properties"]["who"] == {"type": "string"}


async def test_a_tool_does_not_run_on_a_made_up_placeholder_nor_does_its_error_adopt_it():
    steps = [tool_call("crm.Find", who="[EMAIL_7]"), "[EMAIL_7]"]
    result, _ = await run(steps, crm=(crm := Crm()), tools="crm.Find", shape=TEXT)
    assert (crm.asked, result.success) == ([], False)


async def test_numbers_do_not_depend_on_which_tool_ends_first():
    second_is_done = asyncio.Event()

    async def answer(args):
        if args:
            second_is_done.set()
            raise ToolError(f"Ask b@x.org, not {JANE[:12]}")
        await second_is_done.wait()
        return "a@x.org"

    asks = ToolCall("1", "crm_Find", "{}"), ToolCall("2", "crm_Find", '{"card": 1}')
    _, calls = await run([Reply(tool_calls=asks), "-"], crm=Crm(answer), tools="crm.Find")
    outputs = [output.text for output in calls[1].turns[-1].tool_outputs]
    assert outputs == ['"[EMAIL_2]"', "Error: Ask [EMAIL_3], not …"]


async def test_a_long_output_is_not_cut_through_a_value():
    crm = Crm(f"{'- ' * (LONGEST_OUTPUT // 2 - 6)}kim.lee@x.org.example")
    _, calls = await run([tool_call("crm.Find"), "ok"], crm=crm, tools="crm.Find", shape=TEXT)
    assert calls[1].turns[-1].tool_outputs[0].text.endswith("- … (cut off here; ask for less)")


async def test_the_judge_gets_placeholders_and_its_findings_are_restored():
    verdicts = {"pass": False, "findings": ["Not [EMAIL_1]."]}, {"pass": True, "findings": []}
    steps = [{"to": "[EMAIL_1]"}, verdicts[0], {"to": "[EMAIL_1]"}, verdicts[1]]
    result, calls = await run(steps, judge={"criteria": "Right."})
    case = {"input": "Write to [EMAIL_1].", "answer": {"to": "[EMAIL_1]"}}
    assert json.loads(calls[1].turns[0].text) == case
    assert (result.success, result.issues[0].message) == (True, f"Not {JANE}.")
    assert "- Not [EMAIL_1]." in calls[2].turns[-1].text


async def test_a_reason_to_abstain_is_restored():
    result, _ = await run([{"value": None, "abstain": "[EMAIL_1] is gone"}], abstain=True)
    assert (result.outcome, result.failure.summary) == ("abstained", f"{JANE} is gone")


async def test_a_fallback_and_an_escalation_get_no_value_not_even_from_the_earlier_reply():
    models = {
        "default": ScriptedProvider([error("unavailable")]),
        "spare": ScriptedProvider([f"Is it {JANE}?"]),
        "large": ScriptedProvider([{"to": "[EMAIL_1]"}]),
    }
    settings = {"providers": {"default": {"fallback": {"provider": "spare"}}}}
    catalog = InMemoryCatalog([intent(shape=TO, redact=REDACT, escalate={"provider": "large"})])
    async with Runtime(settings, catalog=catalog, providers=models) as runtime:
        assert (await handle(runtime, input=JANE)).value == {"to": JANE}
    assert models["spare"].calls[0].turns[0].text == "[EMAIL_1]"
    assert models["large"].calls[0].turns[1].text == "Is it [EMAIL_1]?"


async def test_a_data_source_shows_no_detected_value():
    shape = {"kind": "primitive", "type": "string", "enum_from": "People"}
    crm = Crm(data_source=("People", {"kim": "Kim, kim@x.org"}))
    result, (call,) = await run([{"value": "kim"}], crm=crm, shape=shape)
    assert (result.value, '"kim": Kim, [EMAIL_X1]' in call.prefix.system) == ("kim", True)

    crm = Crm(data_source=("People", {"C-123456": "Kim", "C-654321": "Jane"}))
    steps = [tool_call("data_source_items", source="People", search="Jane"), '"[CUSTOMER_1]"']
    result, calls = await run(steps, crm=crm, shape=shape)
    assert result.value == "C-654321"
    assert "C-" not in repr(calls)


async def test_a_shadow_goes_by_its_own_setting():
    model, compared = ScriptedProvider([lambda call: call.turns[0].text]), asyncio.Queue()
    shadow = intent(version="2", rollout={"shadow": 100}, shape=TEXT, redact={"detect": "ip"})
    catalog = InMemoryCatalog([intent(shape=TEXT, redact=REDACT), shadow])
    request = read_request({"intent": "T", "input": f"{JANE} 203.0.113.7"}, "r-1")
    async with Runtime(catalog=catalog, providers={"default": model}) as runtime:
        live, ran = await runtime.engine.submit(request, LIBRARY)
        Shadows(runtime.engine, 1, compared.put_nowait).follow(request, live, ran)
        assert (await compared.get()).agreed
    sent = [call.turns[0].text for call in model.calls]
    assert sent == ["[EMAIL_1] 203.0.113.7", f"{JANE} [IP_1]"]


async def test_doctor_tries_an_example_with_placeholders():
    model = ScriptedProvider([{"to": "[EMAIL_X1]"}])
    examples = [{"input": JANE, "output": {"to": JANE}}]
    definition = intent(shape=TO, redact=REDACT, examples=examples)
    project = Project(catalog=InMemoryCatalog([definition]), providers={"default": model})
    models = Models(project, project.catalog.snapshot, tries_all=False)
    assert [finding.status async for finding in models.try_all()] == ["ok", "ok"]
    assert JANE not in repr(model.calls)


async def test_an_attachment_is_refused_before_any_call():
    picture = {"attachments": [{"media_type": "image/png", "data": "AAAA"}]}
    result, calls = await run(["-"], request=picture)
    assert (result.outcome, calls) == ("invalid_request", [])
    assert "attachment cannot be redacted" in result.failure.summary


async def test_a_plugin_adds_a_detector():
    crm = Crm(detector=("Name", lambda text: [m.span() for m in re.finditer("Jane", text)]))
    result, calls = await run(
        ["Hi [NAME_1]"], "I am Jane", crm, shape=TEXT, redact={"detect": "name"}
    )
    assert (calls[0].turns[0].text, result.value) == ("I am [NAME_1]", "Hi Jane")


@pytest.mark.parametrize(
    "find", [int, lambda text: None, lambda text: [(2, 1)], lambda text: [(0, 999)]]
)
async def test_a_detector_that_fails_fails_the_request(find):
    result, calls = await run(["-"], crm=Crm(detector=("name", find)), redact={"detect": "name"})
    assert (result.outcome, calls) == ("internal_error", [])
    assert re.match(r"The detector name raised \w+Error;", result.failure.summary)


async def test_a_detector_that_fails_on_a_tools_output_lets_none_of_it_through():
    crm = Crm(
        "odd" * LONGEST_OUTPUT, detector=("name", lambda text: 1 / 0 if "odd" in text else [])
    )
    result, calls = await run(
        [tool_call("crm.Find")], crm=crm, tools="crm.Find", redact={"detect": "name"}
    )
    assert (result.outcome, len(calls)) == ("internal_error", 1)
    assert "detector name" in result.failure.summary


@pytest.mark.parametrize("detector", [("email", list), ("a b", list), ("name", asyncio.sleep)])
def test_a_detector_needs_a_free_and_plain_name_and_is_not_async(detector):
    with pytest.raises(ConfigError, match=f"crm: the .* '{detector[0]}'"):
        Runtime(providers={"default": ScriptedProvider()}, plugins=[Crm(detector=detector)])


@pytest.mark.parametrize(
    ("redact", "problem"),
    [
        ({}, "redact: give detect or patterns"),
        (
            {"detect": ["emial"]},
            "redact.detect[0]: unknown detector 'emial'. Did you mean 'email'?",
        ),
        ({"patterns": {"a": "(?=x)"}}, "redact.patterns.a: not a valid pattern"),
        ({"patterns": {"a": r"\d*"}}, "matches the empty string"),
        ({"patterns": {"a": r"\bx*"}}, "matches the empty string"),
        ({"patterns": {"a]": "x"}}, "must start with a letter"),
    ],
)
def test_a_mistake_is_a_load_problem(redact, problem):
    assert problem in problems(redact=redact)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "phonenumbers", None)
    monkeypatch.delitem(sys.modules, "worker.redaction.numbers", raising=False)
    assert "phone needs the `redact` extra" in problems(redact={"detect": "phone"})


def test_it_joins_the_fingerprint():
    settings = None, {"detect": "email"}, {"detect": "ip"}
    catalogs = [InMemoryCatalog([intent(redact=one)]) for one in settings]
    plain, *others = [one.snapshot.find("T").fingerprint for one in catalogs]
    assert plain == InMemoryCatalog([intent()]).snapshot.find("T").fingerprint
    assert len({plain, *others}) == 3


def test_an_intent_without_it_loads_none_of_its_libraries():
    script = (
        "import sys, worker; worker.InMemoryCatalog([{'name': 'T', 'instruction': 'Do.'}]);"
        "print([*{'phonenumbers', 'stdnum', 'worker.redaction.vault'} & {*sys.modules}])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
