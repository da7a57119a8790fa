"""The dashboards and alerts: as files, under promtool, and on workers that Prometheus scrapes."""

import json
import math
import re
from itertools import combinations
from pathlib import Path

import pytest
import yaml

from helm.dashboards import FOLDER, files
from tests.deploy.prometheus import program, promtool, scraping
from tests.harness.batches import OpenAIBatches
from tests.harness.learning import TEAM, tickets, vector
from tests.harness.provider import failure
from tests.harness.waiting import wait_for

ROOT = Path(__file__).parents[2]
RULES = ROOT / "helm/intent-worker/alerts/rules.yaml"
CASES = Path(__file__).with_name("alerts.yaml")
PAGES = {path.stem: json.loads(path.read_text()) for path in FOLDER.glob("*.json")}
ALL_RULES = [rule for g in yaml.safe_load(RULES.read_text())["groups"] for rule in g["rules"]]
ALERTS = {rule["alert"]: rule for rule in ALL_RULES if "alert" in rule}
QUERIES = {
    (name, panel["title"], target["refId"]): target["expr"]
    for name, page in PAGES.items()
    for panel in page["panels"]
    for target in panel.get("targets", ())
}


def test_the_json_is_what_the_generator_writes():
    written = {path.name: path.read_text() for path in FOLDER.glob("*.json")}
    assert written == files(), "run `python -m helm.dashboards`"


@pytest.mark.parametrize("name", PAGES)
def test_panels_are_described_and_follow_the_variables(name):
    page = PAGES[name]
    declared = {variable["name"] for variable in page["templating"]["list"]}
    assert set(re.findall(r"\$\{?([a-z]\w*)", json.dumps(page))) == declared
    panels = [panel for panel in page["panels"] if panel["type"] != "row"]
    assert len({panel["title"] for panel in panels}) == len(panels)
    for panel in panels:
        assert panel["description"]
        assert panel["fieldConfig"]["defaults"]["unit"]
        assert panel["datasource"]["uid"] == "${datasource}"
        for target in panel["targets"]:
            for matchers in re.findall(r"intent_\w+(\{.*?\})?", target["expr"]):
                assert set(re.findall(r"\$(\w+)", matchers)) == declared - {"datasource"}


@pytest.mark.parametrize("name", PAGES)
def test_panels_fill_the_grid_and_do_not_overlap(name):
    cells = [
        {(at["x"] + x, at["y"] + y) for x in range(at["w"]) for y in range(at["h"])}
        for at in (panel["gridPos"] for panel in PAGES[name]["panels"])
    ]
    assert all(one.isdisjoint(other) for one, other in combinations(cells, 2))
    covered = set().union(*cells)
    assert covered == {(x, y) for x in range(24) for y in range(len(covered) // 24)}


@pytest.mark.parametrize(
    "arguments",
    [("check", "rules", "--lint-fatal", RULES), ("test", "rules", CASES)],
    ids=["check", "test"],
)
def test_promtool_passes_the_rules(arguments):
    status, output = promtool(*arguments)
    assert status == 0, output


@pytest.mark.parametrize("name", ALERTS)
def test_an_alert_has_a_runbook_entry_and_cases_both_firing_and_quiet(name):
    assert ALERTS[name]["annotations"]["runbook"] == f"docs/runbook.md#{name.lower()}"
    assert f"\n## {name}\n" in (ROOT / "docs/runbook.md").read_text()
    cases = [c for t in yaml.safe_load(CASES.read_text())["tests"] for c in t["alert_rule_test"]]
    assert {"exp_alerts" in case for case in cases if case["alertname"] == name} == {True, False}


def interpolated(query, **chosen):
    """As Grafana would send it, with All for each variable that has it."""
    values = {"namespace": ".*", "job": ".*", "version": ".*", "intent": "Mail.Sort"}
    values |= {"__range": "5m", "__rate_interval": "1m"} | chosen
    return re.sub(r"\$(\w+)", lambda match: values[match[1]], query)


def sort_mail(text, body):
    if body["model"] == "unpaid":
        return failure(402, "no credit")
    if "technical" in body["messages"][0]["content"]:
        return "billing"  # the labels have drifted: all is billing now
    return failure(400, "no such parameter") if "odd" in body else text.split()[0]


@pytest.fixture
def vendor():
    with OpenAIBatches(seconds=None, key=None) as server:
        yield server


def start_two_replicas(rig, provider, vendor):
    provider.respond = sort_mail
    shape = {"kind": "primitive", "type": "string", "enum": ["bill", "spam", "junk"]}
    rules = [{"id": "no_junk", "not_one_of": ["junk"]}]
    for version in (1, 2):
        rig.intent("Mail.Sort", version=version, shape=shape, rules=rules)
    rig.intent("Mail.Sort", version=3, shape=shape, rollout={"shadow": 100})
    rig.intent("Stuck", model="unpaid")
    rig.intent("Odd", params={"odd": 1})
    rig.intent("Resting", paused=True)
    rig.intent("Learner", shape=TEAM, learn={"specialist": {"max_error": "10%", "audit": "100%"}})
    rig.configure(embeddings={"provider": "default", "model": "e"})
    provider.embed = lambda texts: map(vector, texts)
    rig.learn("Learner", tickets(200))
    prices = {"m": {"input": 1000, "output": 10_000}}  # 0.2 a call
    rig.configure(providers={"default": {"prices": prices, "structured_output": "prompt"}})
    rig.configure(http_api={"port": 0})
    rig.intent("Late", provider="night")
    rig.intent("Dear")
    rig.intent("Both", instruction="", steps=[{"id": id, "intent": "Echo"} for id in "ab"])
    rig.configure(storage={"files": {"url": rig.folder.as_uri()}})
    budgets = {
        "mail": {"cost": 1000, "per": "month", "intents": "Mail.*"},
        "tiny": {"cost": 0.01, "per": "month", "intents": "Dear"},
    }
    night = vendor.settings(gather="100ms")
    rig.configure(data_dir="data", budgets=budgets, providers={"night": night})
    rig.route(outputs=[{"topic": rig.name("sorted")}])
    rig.create(rig.requests, partitions=2)
    workers = [rig.start(), rig.start()]
    wait_for(lambda: all(len(w.partitions() or ()) == 1 for w in workers), "a partition each")
    return workers


def send_traffic(rig):
    """Version 1 passes 4 of 4 in 4 calls; version 2 passes 2 of 4 in 6. A shadow passes all."""
    for partition in (0, 1):
        mail = {"intent": "Mail.Sort", "partition": partition}
        rig.send("bill 1", "spam 1", version="1", **mail)
        rig.send("bill 2", "junk 2", **mail)
    rig.send("lost", intent="Nowhere")
    rig.topics.produce(rig.requests, None, b"tombstone")
    rig.topics.flush()


def test_every_panel_has_data_when_prometheus_scrapes_two_working_replicas(rig, provider, vendor):
    program("prometheus")
    workers = start_two_replicas(rig, provider, vendor)
    targets = [w.events("started")[0]["metrics"].split("/")[2] for w in workers]
    with scraping(rig.folder, targets, RULES) as prometheus:

        def panel(page, title, ref="A", **chosen):
            return prometheus.query(interpolated(QUERIES[page, title, ref], **chosen))

        def reaches(query, value):
            wait_for(lambda: prometheus.query(query) == {"": value}, f"{query} == {value}", 40)

        reaches("sum(up)", 2)
        send_traffic(rig)
        reaches("sum(intent_requests_total)", 9)
        reaches("sum(intent_skipped_total)", 1)
        reaches("sum(intent_shadow_total)", 4)
        file = {"media_type": "text/plain", "url": rig.config.as_uri()}
        rig.send("both", intent="Both", attachments=[file])
        reaches("sum(intent_steps_total)", 2)
        rig.send(*(case["input"] for case in tickets(30)), intent="Learner", partition=0)
        reaches('count(ALERTS{alertname="IntentSpecialistDrifting"})', 1)
        rig.send(*"abcdef", intent="Stuck", partition=0)  # not sooner: waiting calls drop shadows
        reaches('count(ALERTS{alertname="IntentProviderDown", model="unpaid"})', 1)
        rig.send(*"abcdef", intent="Odd", partition=1)
        rig.send("a", intent="Resting", partition=1)
        reaches('count(ALERTS{alertname=~"IntentHeld|IntentLeftPaused"})', 2)
        rig.send("late", intent="Late", partition=1)
        rig.send("dear", intent="Dear", partition=1)
        reaches("sum(intent_waiting)", 11)
        reaches('sum(intent_batch_jobs_total{outcome="created"})', 1)

        for key in QUERIES:
            values = panel(*key, **{"intent": "Learner"} if key[1] == "Audit" else {}).values()
            assert values, key
            assert all(map(math.isfinite, values)), key

        # Each replica's rates are extrapolated a little differently.
        for where, expected in {
            ("intent", "Success rate"): {"1": 1, "2": 0.5},
            ("intent", "First-attempt pass rate"): {"1": 1, "2": 0.5, "3": 1},
            ("intent", "Shadow agreement"): {"3": 0.5},
            ("intent", "Rules that fail most"): {"no_junk 2": 100},
            ("intent", "Cost per accepted result"): {"1": 0.2, "2": 0.6},
            ("intent", "Model calls per request"): {"1": 1, "2": 1.5},
            ("overview", "Provider state"): {"m default": 2, "m night": 2, "unpaid default": 1},
            ("overview", "Cause"): {"no_credit unpaid default": 1},
            ("overview", "Models down"): {"": 1},
            ("overview", "Lag"): {rig.requests: 11},
            ("overview", "Intent state"): {"Odd 1": 1, "Resting 1": 2},
            ("overview", "Waiting without a slot"): {
                "Stuck outage": 6,
                "Odd held": 2,
                "Resting paused": 1,
                "Late batch": 1,
                "Dear budget": 1,
            },
            ("overview", "Budget spent"): {"mail worker": 14 * 0.2, "tiny worker": 0},
            ("overview", "Budget left"): {"mail worker": 1000 - 14 * 0.2, "tiny worker": 0.01},
            ("overview", "Waiting for a budget"): {"Dear": 1},
            ("overview", "Waiting for a job"): {"Late": 1},
            ("overview", "Jobs followed"): {"night": 1},
            ("overview", "Store state"): {"": 2},
        }.items():
            assert panel(*where) == pytest.approx(expected, rel=0.01), where
        assert panel("intent", "Audit", intent="Learner") == pytest.approx({"1": 1 / 3}, abs=0.1)
        assert panel("intent", "Audit", "B", intent="Learner") == {"1": 0.9}
        assert panel("intent", "Answered by", intent="Learner")["specialist 1"] > 0.8
        for title, of_step in {"Success rate": 1, "Cost per accepted result": 0.2}.items():
            assert panel("intent", title, intent="Echo") == pytest.approx({"1": of_step}, rel=0.01)
        shares = panel("intent", "Answer distribution", version="1")
        assert shares == pytest.approx({"bill 1": 0.5, "spam 1": 0.5, "junk 1": 0}, rel=0.01)

        offered = {}
        for variable in PAGES["intent"]["templating"]["list"][1:]:
            series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
            offered[label] = prometheus.get(
                f"label/{label}/values", **{"match[]": interpolated(series)}
            )
        assert offered == {
            "namespace": [],
            "job": ["worker"],
            "intent": [
                "Both",
                "Dear",
                "Echo",
                "Late",
                "Learner",
                "Mail.Sort",
                "Odd",
                "Resting",
                "Stuck",
            ],
            "version": ["1", "2", "3"],
        }

        (group,) = prometheus.get("rules")["groups"]
        assert {rule["health"] for rule in group["rules"]} == {"ok"}
        alerts = {one["labels"]["alertname"]: one for one in prometheus.get("alerts")["alerts"]}
        assert alerts.keys() == {
            "IntentProviderDown",
            "IntentHeld",
            "IntentLeftPaused",
            "IntentSpecialistDrifting",
        }
        assert alerts["IntentProviderDown"]["annotations"]["description"].endswith(
            "Cause: no_credit."
        )
        # promtool's cases bring their own series, so only this shows a misspelt name.
        scraped = set(prometheus.get("label/__name__/values"))
        assert {
            n for r in ALL_RULES for n in re.findall(r"(?<!:)\bintent_\w+\b(?!:)", r["expr"])
        } <= scraped
        documented = set(re.findall(r"`(intent_\w+)`", (ROOT / "docs/monitoring.md").read_text()))
        assert {
            re.sub("_(bucket|sum|count)$", "", n) for n in scraped if n.startswith("intent_")
        } <= documented
        for worker in workers:
            assert promtool("check", "metrics", text=worker.get("/metrics").text) == (0, "")

        (rig.folder / "intents/Mail.Sort.2.intent.yaml").unlink()
        exported = 'count({__name__=~"intent_.*", version="2"})'  # not what rules have recorded
        assert prometheus.query(exported)
        wait_for(lambda: not prometheus.query(exported), "version 2 to go", 40)

        workers[0].kill()
        reaches('count(ALERTS{alertname="IntentReplicaDown"})', 1)
        workers[1].kill()
        reaches('count(ALERTS{alertname="IntentWorkerGone"})', 1)


def test_a_route_that_cannot_publish_reports_an_ageing_backlog(rig):
    rig.send("a", "b")
    # Kafka makes no topic whose name differs from another's only in `.` and `_`.
    in_the_way = rig.results.replace(".", "_")
    rig.create(in_the_way)
    worker = rig.launch()
    wait_for(lambda: worker.metric("intent_oldest_request_age_seconds") > 0, "an age", 30)
    assert (worker.metric("intent_consumer_lag"), worker.metric("intent_in_flight")) == (2, 0)

    rig.topics.admin.delete_topics([in_the_way])[in_the_way].result()
    wait_for(lambda: worker.metric("intent_requests_total", outcome="success") == 2, "results", 30)
    wait_for(lambda: worker.metric("intent_oldest_request_age_seconds") == 0, "no age", 30)
