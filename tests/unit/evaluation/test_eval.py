import json
import socket
from pathlib import Path

import pytest

from tests.harness.provider import failure
from worker import FileCatalog
from worker.app.starter import starter_folder
from worker.plugin import Plugin, ToolSpec

PROPERTIES = {"sku": {"type": "string"}, "n": {"type": "integer"}, "note": {"type": "string"}}
SHAPE = {
    "kind": "schema",
    "schema": {"type": "object", "properties": PROPERTIES, "required": ["sku", "n"]},
}


def intents(second=None, **keys):
    versions = {1: {}, 2: second or {}}
    return {
        f"v{n}": json.dumps(
            {"name": "A", "version": n, "instruction": "Do.", "prompt": f"v{n} {{{{ input }}}}"}
            | keys
            | own
        )
        for n, own in versions.items()
    }


def cases(*rows):
    Path("c.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return "--cases", "c.jsonl"


def counts(rate):
    return rate["count"], rate["of"]


@pytest.fixture
def two(project):
    good, bad = {"sku": "S", "n": 1}, {"sku": "S", "n": 0}
    project(
        good,
        when={
            "v1 wrong": [good | {"n": 2}],
            "v1 late": [bad, good],
            "v1 open": [bad],
            "none": [bad],
        },
        intents=intents(shape=SHAPE, rules=[{"id": "positive", "path": "n", "min": 1}]),
    )
    rows = [{"id": text, "input": text, "expected": good} for text in ("easy", "wrong", "late")]
    more = {"id": "open", "input": "open"}, {"input": "none", "fails": "attempts_exhausted"}
    return "eval", "A@1", "A@2", *cases(*rows, *more)


def test_versions_are_scored_side_by_side(cli, two):
    ran = cli(*two, "--json")
    report = json.loads(ran.out)
    first, second = report["versions"]
    rates = ("accepted", "right", "accepted_but_wrong", "first_attempt")
    assert [counts(first[key]) for key in rates] == [(3, 5), (3, 4), (1, 4), (2, 5)]
    assert [counts(second[key]) for key in rates] == [(4, 5), (4, 4), (0, 4), (4, 5)]
    assert {k: counts(v) for k, v in first["fields"].items()} == {"sku": (3, 3), "n": (2, 3)}
    assert [(c["code"], c["cases"]) for c in first["failed_checks"]] == [("positive", 3)]
    assert (first["failures"], first["model_calls"]) == ({"attempts_exhausted": 2}, 8)
    assert report["differences"] == ["wrong", "open"]
    assert report["comparisons"][0]["right"] == {"gained": 1, "lost": 0, "p_value": 1}
    assert (ran.code, ran.err) == (0, "")


def test_the_table_has_intervals_a_verdict_and_the_differences(cli, two):
    lines = [" ".join(line.split()) for line in cli(*two).out.splitlines()]
    assert "Right 3/4 75.0% [30-95%] 4/4 100.0% [51-100%]" in lines
    assert "rule positive 3 1" in lines
    assert 'A@1 wrong {"sku": "S", "n": 2}' in lines
    assert any("1 newly right, 0 no longer: no more than chance explains" in x for x in lines)


@pytest.mark.parametrize(
    ("least", "code"), [("0.75", 0), ("75%", 0), ("0.76", 1), ("90", 2), ("nan", 2)]
)
def test_min_accuracy_is_a_gate_for_every_version(cli, two, least, code):
    ran = cli(*two, "--min-accuracy", least)
    assert (ran.code, "A@1 got 3 of 4" in ran.err) == (code, code == 1)


@pytest.mark.parametrize(
    ("row", "answer", "right"),
    [
        ({"expected": {"sku": "S", "n": 1.0, "note": None}}, {}, True),
        ({"expected": {"sku": "S"}}, {}, True),
        ({"expected": {"sku": "S"}}, {"note": "made up"}, False),
        ({"expected": {"sku": "s", "n": 1}}, {}, False),
        ({"expected": {"sku": "S", "n": True}}, {}, False),
        ({"expected": {"sku": "e\u0301"}}, {"sku": "é"}, True),
        ({"fails": True}, {}, False),
        ({"fails": True}, {"n": "x"}, True),
        ({"fails": "abstained"}, {"n": "x"}, False),
        ({}, {}, None),
    ],
)
def test_what_counts_as_right(cli, project, row, answer, right):
    project({"sku": "S", "n": 1} | answer, intents=intents(shape=SHAPE))
    report = json.loads(cli("eval", "A", *cases({"input": "a", **row}), "--json").out)
    assert report["cases"][0]["answers"][0]["right"] is right


@pytest.mark.parametrize(
    "keys", [{"enabled": False}, {"rollout": {"canary": 0}}, {"rollout": {"shadow": 5}}]
)
def test_any_version_runs_and_nothing_is_remembered(cli, project, monkeypatch, keys):
    project("ok", intents=intents(keys))
    monkeypatch.setenv("INTENT_WORKER_MEMORY__KIND", "local")
    same = cases(*[{"input": "a"}] * 3)
    (version,) = json.loads(cli("eval", "A@2", *same, "--json", "--concurrency=1").out)["versions"]
    assert (counts(version["accepted"]), version["model_calls"]) == ((3, 3), 3)


def test_users_text_stays_text(cli, project):
    text = "<img src=x>[red]{{ 1 + 1 }}\x1b[2J"
    project(text, intents=intents())
    ran = cli("eval", "A", *cases({"id": text, "input": text, "expected": "b"}), "--html", "r")
    assert ran.out.count("<img src=x>[red]{{ 1 + 1 }}\\x1b[2J") == 3
    page = Path("r").read_text()
    assert (page.count("&lt;img src=x&gt;[red]{{ 1 + 1 }}"), page.count("<img")) == (3, 0)


@pytest.mark.parametrize(
    ("name", "start"), [("r.json", "{"), ("r.html", "<!doctype"), ("r", "5 cases")]
)
def test_the_ending_of_output_picks_the_format(cli, two, name, start):
    assert cli(*two, "--output", name).out == ""
    assert Path(name).read_text().startswith(start)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["A@3", "--cases", "c.jsonl"], "A has no version '3'."),
        (["A"], "There is no file of cases beside v2.intent.yaml"),
        (["A", "--cases", "no.csv"], "no.csv cannot be read"),
        (["A", "--cases", "c.jsonl", "--from-topic"], "not both"),
        (["A", "--cases", "c.jsonl", "--html", "no/r.html"], "no/r.html cannot be written"),
        (["A", "--cases", "c.jsonl", "-o", "c.jsonl"], "holds the cases"),
        (["A", "--cases", "c.jsonl", "--min-accuracy", "0.5"], "needs cases with `expected`"),
        (["A", "--from-topic", "--route", "defalt"], "Did you mean 'default'?"),
        (["A", "--backlog"], "--backlog goes with --from-topic"),
        (["A", "--from-topic", "--backlog", "-o", "r.html"], "has no HTML page"),
    ],
)
def test_a_wrong_call_exits_2_before_any_model_call(cli, project, provider, arguments, message):
    project(intents=intents(), provider={"base_url": provider.url, "model": "m"})
    cases({"input": "a"})
    ran = cli("eval", *arguments)
    assert (ran.code, ran.out, provider.total()) == (2, "", 0)
    assert message in ran.err


@pytest.mark.parametrize("count", [1, 100])
def test_an_outage_stops_it_with_the_cause_and_no_scores(cli, project, count):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}/v1"
        project(intents=intents(), provider={"base_url": url, "model": "m"})
        ran = cli("eval", "A", *cases(*[{"input": "a", "expected": "a"}] * count))
    assert (ran.code, ran.out) == (1, "")
    assert "no connection" in ran.err


def test_a_rate_limit_is_waited_out_even_by_an_ephemeral_intent(cli, project, provider):
    prices = {"m": {"input": 1, "output": 10}}
    project(
        intents=intents(level="ephemeral", limits={"model_calls": 1}),
        provider={"base_url": provider.url, "model": "m", "prices": prices},
    )
    provider.respond = lambda *_: failure(429) if provider.total() < 3 else "ok"
    ran = cli("eval", "A", *cases({"input": "a", "expected": "ok"}), "--json")
    (version,) = json.loads(ran.out)["versions"]
    assert counts(version["right"]) == (1, 1)
    assert [version[key] for key in ("input_tokens", "output_tokens", "cost")] == [100, 10, 0.0002]


def test_a_case_that_a_budget_refuses_is_not_scored(cli, project, provider, monkeypatch):
    prices = {"m": {"input": 0, "output": 100_000}}  # so a call costs 1, and reserves as much
    project(
        intents=intents(limits={"output_tokens": 10}),
        provider={"base_url": provider.url, "model": "m", "prices": prices},
    )
    budgets = {"tenants": {"cost": 2, "per": "month", "each": "tenant", "intents": ["A", "Nope"]}}
    monkeypatch.setenv("INTENT_WORKER_BUDGETS", json.dumps(budgets))
    assert "Note: the budget 'tenants': No intent matches 'Nope'." in cli("check").err
    provider.respond = lambda *_: "ok"
    rows = cases(*({"input": text, "expected": "ok"} for text in "abc"))
    report = json.loads(cli("eval", "A@1", *rows, "--json").out)
    assert counts(report["versions"][0]["right"]) == (2, 2)
    assert ["tenants" in case["cause"] for case in report["unanswered"]] == [True]


@pytest.mark.parametrize(
    ("status", "right", "left_out"), [(500, (1, 1), ["line-2"]), (400, (1, 2), [])]
)
def test_only_a_cases_own_error_counts_against_it(cli, project, provider, status, right, left_out):
    served = {"base_url": provider.url, "model": "m"}
    project(intents=intents(limits={"model_calls": 1}), provider=served)
    provider.respond = lambda text, _: failure(status) if text == "v2 b" else "ok"
    rows = cases(*({"input": text, "expected": "ok"} for text in "ab"))
    ran = cli("eval", "A", *rows, "--json", "--min-accuracy", "1")
    report = json.loads(ran.out)
    assert (ran.code, counts(report["versions"][0]["right"])) == (1, right)
    assert [case["id"] for case in report["unanswered"]] == left_out


def test_a_few_cases_that_all_draw_errors_are_an_outage(cli, project, provider):
    served = {"base_url": provider.url, "model": "m"}
    project(intents=intents(limits={"model_calls": 1}), provider=served)
    provider.respond = lambda *_: failure(500, "on fire")
    ran = cli("eval", "A", *cases({"input": "a", "fails": True}))
    assert (ran.code, ran.out, "on fire" in ran.err) == (1, "", True)


def test_an_expectation_that_no_answer_can_meet_is_pointed_out(cli, project):
    project("ok", intents=intents())
    ran = cli("eval", "A", *cases({"input": "a", "expected": 3}))
    assert "`expected` does not fit the shape of A@2 in 1 case. line-1:" in ran.err


def test_every_example_intent_has_cases_that_fit_it(cli, project):
    project("?")
    catalog = FileCatalog(starter_folder() / "intents").snapshot
    for intent in set(catalog).difference(*(one.below for one in catalog)):
        ran = cli("eval", intent.name, "--json")
        assert (ran.code, ran.err, len(json.loads(ran.out)["cases"]) >= 3) == (0, "", True)


class Desk(Plugin):
    id = "desk"

    def tools(self):
        return [ToolSpec("Close", "Closes a ticket.", {"type": "object"})]


def test_an_intent_with_tools_draws_a_warning(cli, project, monkeypatch):
    project("ok", intents=intents(tools=["desk.Close"]))
    monkeypatch.setenv("INTENT_WORKER_PLUGINS", json.dumps([{"use": f"{__name__}:Desk"}]))
    ran = cli("eval", "A", *cases({"input": "a"}))
    assert (ran.code, ran.err) == (
        0,
        "A@2 has tools, which will really act on 1 case: desk.Close.\n",
    )


def test_a_version_without_cases_takes_those_of_another(cli, two):
    Path("c.jsonl").rename("intents/v1.cases.jsonl")
    assert json.loads(cli("eval", "A@2", "--json").out)["source"] == "intents/v1.cases.jsonl"
