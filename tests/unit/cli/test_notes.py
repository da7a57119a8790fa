import json

import pytest

TEXT = {"type": "string"}
MAP = {"type": "object", "additionalProperties": TEXT}


def write(project, member, provider):
    shape = {"kind": "schema", "schema": {"type": "object", "properties": {"tags": member}}}
    intent = {"name": "T", "instruction": "Say."} | ({"shape": shape} if member else {})
    project(intents={"T": json.dumps(intent)}, provider={"model": "m"} | provider)


@pytest.mark.parametrize(
    ("member", "provider", "cause", "instead"),
    [
        (MAP, {}, "a map (an object with keys that are not listed) at /tags", "only for JSON"),
        ({"$ref": "#"}, {"vendor": "anthropic"}, "recursion", "not asked for any format"),
        (TEXT, {"vendor": "deepseek"}, "the vendor deepseek takes none", "only for JSON"),
        (TEXT, {"structured_output": "prompt"}, "structured_output: prompt", "not asked"),
    ],
)
def test_check_and_describe_say_why_no_schema_is_sent(
    cli, project, member, provider, cause, instead
):
    write(project, member, provider)
    reason = json.loads(cli("describe", "T", "--json").out)["no_schema_reason"]
    assert cause in reason
    assert instead in reason
    assert reason in cli("describe", "T").out
    checked = cli("check", "--json")
    assert (checked.code, json.loads(checked.out)) == (0, [])
    assert f"T@1 sends no schema to default/m: {reason}." in checked.err


@pytest.mark.parametrize("member", [TEXT, None])
def test_nothing_is_said_of_a_schema_that_is_sent_or_of_plain_text(cli, project, member):
    write(project, member, {})
    assert json.loads(cli("describe", "T", "--json").out)["no_schema_reason"] is None
    assert cli("check").err == "1 intent loaded, no problems.\n"


def test_an_escalation_that_no_attempt_reaches_is_noted(cli, project):
    text = "name: {}\ninstruction: Do.\nescalate: {{model: large, from_attempt: {}}}"
    project("A", intents={"a": text.format("Late", 3), "b": text.format("Timely", 2)})
    checked = cli("check")
    assert checked.code == 0
    assert "Late@1 never escalates" in checked.err
    assert "Timely" not in checked.err
