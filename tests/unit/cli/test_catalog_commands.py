import json

import pytest

GOOD = "name: Say\ndescription: Says it.\ninstruction: Repeat this.\nprompt: 'Text: {{ input }}'\n"
BAD = "name: Broken\ninstruction: x\nlimitz: {}\n"


def test_check_gives_file_line_cause_and_the_nearest_name(cli, project):
    project(intents={"good": GOOD, "bad": BAD})
    ran = cli("check")
    assert (ran.code, ran.err) == (1, "1 intent loaded, 1 problem.\n")
    assert ran.out.startswith("bad.intent.yaml:3: ")
    assert "Did you mean 'limits'?" in ran.out
    (problem,) = json.loads(cli("check", "--json").out)
    assert (problem["source"], problem["line"]) == ("bad.intent.yaml", 3)


@pytest.mark.parametrize("command", [["check"], ["list"], ["describe", "Orders.Extract"]])
@pytest.mark.parametrize(
    "provider",
    [
        {"kind": "anthropic", "base_url": "http://127.0.0.1:1", "api_key_env": "NOT_SET_ANYWHERE"},
        {"kind": "local"},
    ],
)
def test_reading_the_catalog_needs_no_secret_or_model(cli, project, command, provider):
    project(provider=provider | {"model": "no-such/model"})
    assert cli(*command).code == 0


@pytest.mark.parametrize("command", [["check"], ["list"], ["describe", "A"], ["batch", "-"]])
def test_without_a_configuration_the_way_to_one_is_given(cli, command):
    ran = cli(*command)
    assert (ran.code, ran.out) == (2, "")
    assert "intent-worker init DIR" in ran.err


def test_list_prints_a_row_for_each_intent_and_mentions_problems(cli, project):
    project(intents={"good": GOOD, "bad": BAD})
    ran = cli("list")
    name, version, _, shape, source, description = ran.out.rstrip("\n").split("\t")
    assert (name, version, shape) == ("Say", "1", "text")
    assert (source, description) == ("good.intent.yaml", "Says it.")
    assert ran.err == "Problems: 1. `intent-worker check` lists them.\n"
    assert [row["name"] for row in json.loads(cli("list", "--json").out)] == ["Say"]


def test_list_is_a_table_at_a_terminal(cli, project):
    project()
    header = cli("list", tty=True).out.splitlines()[0]
    assert "Name" in header
    assert "Description" in header


@pytest.mark.parametrize(
    ("text", "turn"), [([], "Text: {{ input }}"), (["{{ 7*7 }} [b]"], "Text: {{ 7*7 }} [b]")]
)
def test_describe_shows_the_prompt(cli, project, text, turn):
    project(intents={"good": GOOD})
    assert json.loads(cli("describe", "say", *text, "--json").out)["messages"] == [
        {"role": "system", "content": "Repeat this."},
        {"role": "user", "content": turn},
    ]
    assert cli("describe", "say", *text).out.endswith(f"[user]\n{turn}\n")


def test_describe_suggests_a_close_name(cli, project):
    project()
    ran = cli("describe", "Orders.Extrct")
    assert ran.code == 2
    assert "Orders.Extract" in ran.err


def test_describe_shows_a_redacted_prompt_as_it_is_sent(cli, project):
    example = "examples: [{input: kim@x.org, output: Hi kim@x.org}]"
    project(intents={"t": f"name: T\ninstruction: Greet.\nredact: {{detect: email}}\n{example}"})
    shown = cli("describe", "T", "I am jane@x.org").out
    assert 'redact       {"detect": ["email"]}' in shown
    assert "Hi [EMAIL_X1]" in shown
    assert "I am [EMAIL_1]" in shown
    assert "x.org" not in shown
