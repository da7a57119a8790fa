import json
import shutil
import signal
from collections import Counter
from pathlib import Path

import pytest

from tests.harness.provider import failure
from tests.harness.waiting import wait_for

EXTRACT = Path(__file__).parents[3] / "intents/orders/extract.intent.yaml"


def test_a_corrected_answer_and_a_hopeless_one_reach_their_topics_and_the_metrics(any_rig):
    rig = any_rig
    shutil.copy(EXTRACT, rig.folder / "intents")
    order = {"contact": "Dana", "sku": "A-1192", "quantity": 40}
    script = {"40 of": [order | {"sku": "A1192"}, order], "some of": [order | {"quantity": None}]}
    rig.configure(providers={"default": {"kind": "scripted", "options": {"when": script}}})
    worker = rig.start()
    good, bad = "Send 40 of A-1192. Dana", "Send some of A-1192. Dana"
    rig.send(good, bad, intent="orders.extract", key=b"dana", context={"cart": 7})

    (result,), (failed,) = rig.records(1, rig.results), rig.records(1, rig.failures)
    accepted, refused = result.document, failed.document
    assert (accepted["value"], accepted["context"], result.key) == (order, {"cart": 7}, b"dana")
    assert [attempt["passed"] for attempt in accepted["attempts"]] == [False, True]
    assert [(issue["code"], issue["attempt"]) for issue in accepted["issues"]] == [("sku", 1)]
    assert result.headers == {
        "intent.name": b"Orders.Extract",
        "intent.version": accepted["intent"]["version"].encode(),
        "intent.source": b"extract.intent.yaml",
        "intent.request_id": good.encode(),
        "intent.outcome": b"success",
    }
    assert refused["failure"] == {
        "reason": "attempts_exhausted",
        "summary": "Quantity must be a positive number.",
        "draft": {"contact": "Dana", "sku": "A-1192", "quantity": None},
    }
    assert (len(refused["attempts"]), refused["value"]) == (3, None)
    assert refused["request"]["input"] == bad

    def metric(name, **labels):
        return worker.metric(f"intent_{name}", intent="Orders.Extract", **labels)

    wait_for(lambda: metric("requests_total") == 2)
    assert metric("requests_total", outcome="success") == 1
    assert metric("requests_total", outcome="attempts_exhausted") == 1
    assert metric("attempts_total", passed="false") == 4
    assert metric("attempts_total", first="true") == 2
    assert metric("issues_total", source="rule", code="quantity") == 3
    assert metric("issues_total", source="rule", code="sku") == 1
    assert metric("model_calls_total", status="ok") == 5
    for kind in ("input", "output"):
        tokens = accepted["usage"][f"{kind}_tokens"] + refused["usage"][f"{kind}_tokens"]
        assert metric("tokens_total", kind=kind) == tokens
    assert metric("duration_seconds_count") == metric("queue_seconds_count") == 2
    assert metric("in_flight") == 0
    rig.drained()


def test_records_that_are_no_requests_get_a_document_and_the_partition_moves_on(any_rig, provider):
    rig = any_rig
    rig.intent("Off", enabled=False)
    rig.intent("Secret.Echo")
    rig.route(intents=["echo*", "off", "secret.ecko"])
    worker = rig.start()
    cases = [
        (b"", "invalid_request"),
        (b"\xff\xfe{", "invalid_request"),
        (b"[1]", "invalid_request"),
        (b'{"intent": "Echo"}', "invalid_request"),
        (b'{"intent": "Echo", "input": "a", "inptu": 1}', "invalid_request"),
        (b'{"intent": "Echo", "input": "\\ud83c"}', "invalid_request"),
        (b'{"intent": "Echo", "input": NaN}', "invalid_request"),
        (b'{"intent": "Echo", "input": %b}' % (b"[" * 5000 + b"]" * 5000), "invalid_request"),
        (b'{"intent": "Secret.Ecko", "input": "a"}', "unknown_intent"),
        (b'{"intent": "Secret.Echo", "input": "a"}', "not_allowed"),
        (b'{"intent": "Off", "input": "a"}', "disabled"),
        (b'{"intent": "Echo", "input": "a", "deadline": "2020-01-01T00:00:00Z"}', "expired"),
        (b'\xef\xbb\xbf{"intent": "Echo", "input": "fine"}', "success"),
    ]
    for payload, _ in cases:
        rig.topics.produce(rig.requests, payload, partition=0)
    rig.topics.produce(rig.requests, None, b"tombstone", partition=0)
    rig.topics.flush()

    rig.drained()
    documents = rig.documents(len(cases))
    outcomes = {
        id: (d["failure"] or {"reason": "success"})["reason"] for id, d in documents.items()
    }
    assert outcomes == {f"{rig.requests}-0-{n}": reason for n, (_, reason) in enumerate(cases)}
    assert "Secret.Echo" not in documents[f"{rig.requests}-0-8"]["failure"]["summary"]
    assert provider.calls == {"fine": 1}
    assert worker.metric("intent_requests_total", intent="", version="") == 10
    assert worker.metric("intent_skipped_total", route="default") == 1


def test_one_partition_runs_as_many_requests_at_once_as_concurrency_allows(any_rig, provider):
    rig, texts = any_rig, [f"r{n}" for n in range(60)]
    rig.route(concurrency=40)
    provider.hold(*texts)
    worker = rig.start()
    rig.send(*texts, partition=0)

    wait_for(lambda: provider.total() == 40)
    wait_for(lambda: worker.metric("intent_consumer_lag", topic=rig.requests) == 60)
    assert worker.metric("intent_in_flight") == 40
    assert worker.metric("intent_oldest_request_age_seconds", route="default") > 0
    provider.release()
    assert rig.documents(60).keys() == set(texts)
    assert provider.calls == Counter(texts)


def test_an_offset_is_not_committed_past_a_request_without_a_document(any_rig, provider):
    rig = any_rig
    provider.hold("slow")
    rig.start()
    rig.send("a", "slow", "b", partition=0)

    assert rig.documents(2).keys() == {"a", "b"}
    wait_for(lambda: rig.topics.committed(rig.group, rig.requests)[0][0] >= 1)
    assert rig.topics.committed(rig.group, rig.requests)[0][0] == 1
    provider.release()
    rig.drained()


def test_a_full_route_holds_up_no_other(any_rig, provider):
    rig = any_rig
    other = {part: rig.name(f"other.{part}") for part in ("requests", "results", "failures")}
    rig.route(concurrency=1)
    rig.route("other", **other)
    provider.hold("stuck")
    rig.start()
    rig.send("stuck", "behind", partition=0)
    wait_for(lambda: provider.calls["stuck"])

    rig.topics.produce(other["requests"], {"id": "free", "intent": "Echo", "input": "free"})
    assert rig.documents(1, other["results"])["free"]["value"] == "free"
    assert "behind" not in provider.calls


def test_sigterm_finishes_what_runs_takes_no_more_and_commits(any_rig, provider):
    rig = any_rig
    rig.route(concurrency=2)
    provider.hold("a", "b")
    worker = rig.start()
    rig.send("a", "b", "c", partition=0)
    wait_for(lambda: provider.total() == 2)

    worker.signal(signal.SIGTERM)
    wait_for(lambda: worker.events("stopping"))
    assert (worker.get("/readyz").status_code, worker.get("/healthz").status_code) == (503, 200)
    provider.release()
    assert worker.process.wait(30) == 0
    assert rig.documents().keys() == {"a", "b"}
    assert rig.topics.committed(rig.group, rig.requests)[0][0] == 2
    assert "c" not in provider.calls


def test_logs_name_the_request_but_hold_no_input_reply_or_key(any_rig, provider, monkeypatch):
    rig = any_rig
    monkeypatch.setenv("TEST_KEY", "sk-very-secret-key")
    rig.configure(providers={"default": {"api_key_env": "TEST_KEY"}}, log={"level": "debug"})
    provider.respond = lambda text, _: (
        failure(400, f"{text} with sk-very-secret-key") if "bad" in text else "private reply"
    )
    worker = rig.start()
    for id, text in (("r1", "private input"), ("r2", "private bad input")):
        rig.topics.produce(rig.requests, {"id": id, "intent": "Echo", "input": text})

    documents = rig.documents(2)
    wait_for(lambda: len(worker.events("request_finished")) == 2)
    line = next(e for e in worker.events("request_finished") if e["request_id"] == "r1")
    assert (line["intent"], line["version"], line["source"]) == ("Echo", "1", "Echo.1.intent.yaml")
    assert "private" not in worker.log.read_text()
    everything = worker.log.read_text() + json.dumps(documents) + worker.get("/metrics").text
    assert "sk-very-secret-key" not in everything


def test_send_waits_for_its_own_document(any_rig):
    rig = any_rig
    rig.start()
    answered = rig.command("send", "Echo", "héllo", "--wait")
    assert (answered.returncode, json.loads(answered.stdout)["value"]) == (0, "héllo")
    unknown = rig.command("send", "Ecko", "x", "--wait")
    assert unknown.returncode == 1
    assert json.loads(unknown.stdout)["failure"]["reason"] == "unknown_intent"
    sent = rig.command("send", "Echo", "later", "--id", "mine")
    assert json.loads(sent.stdout)["origin"] == rig.documents(3)["mine"]["origin"]


def test_an_edit_applies_without_a_restart_and_a_broken_one_is_counted(any_rig):
    rig = any_rig
    worker = rig.start()
    rig.intent("Echo", version=2)
    wait_for(lambda: worker.metric("intent_info", version="2"))
    rig.intent("Echo", version=2, rulez=[])
    wait_for(lambda: worker.metric("intent_catalog_problems") == 1)

    rig.send("a")
    assert rig.documents(1)["a"]["intent"]["version"] == "2"
    assert worker.metric("intent_catalog_reloads_total") >= 2
    assert "rulez" in worker.events("catalog_problem")[-1]["cause"]


@pytest.mark.parametrize("strict", [True, False])
def test_a_problem_in_the_catalog_stops_a_strict_start(any_rig, strict):
    rig = any_rig
    rig.intent("Broken", shape={"kind": "shema"})
    rig.configure(catalog={"strict": strict})
    if strict:
        refused = rig.command("serve")
        assert refused.returncode == 2
        assert "Broken.1.intent.yaml:4: shape.kind" in refused.stderr
    else:
        assert rig.start().metric("intent_catalog_problems") == 1
