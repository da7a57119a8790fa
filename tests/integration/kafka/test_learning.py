"""Intents that learn, under `serve`: from the topic, in an outage, and corrected by a person."""

import csv
import json

import pytest

from tests.harness.learning import TEAM, is_hard, team_of, tickets, vector
from tests.harness.provider import completion, failure
from tests.harness.waiting import wait_for

pytestmark = pytest.mark.slow

CASES = list(tickets(240))
TEXTS = [case["input"] for case in CASES]
SPECIALIST = {"specialist": {"max_error": "10%"}}


@pytest.fixture
def rig(rig, provider):
    provider.respond = lambda text, _: {"value": team_of(text)}
    provider.embed = lambda texts: map(vector, texts)
    rig.configure(embeddings={"provider": "default", "model": "e"}, data_dir="data")
    return rig


def test_an_intent_learns_from_its_topic_and_never_from_its_specialist(rig, provider):
    rig.intent("T", shape=TEAM)
    rig.route(shadow=rig.name("shadow"))
    rig.create(rig.requests, 3)
    worker = rig.start()
    rig.send(*TEXTS, intent="T")
    rig.send("another intent's")
    rig.records(241)
    rig.intent("T", shape=TEAM, learn={"specialist": {"max_error": "10%", "audit": "100%"}})
    done = rig.command("learn", "T", "--from-topic")
    assert "240 cases from the topic" in done.stdout, done.stderr
    assert "not what the model would say" in done.stdout
    wait_for(lambda: worker.metric("intent_specialist_max_error") == 0.1, "the reload")

    provider.respond = lambda text, _: {"value": "billing"}
    for count, text in enumerate(TEXTS[:3], 1):
        rig.send(text, intent="T", id=f"new {count}")
        audits = rig.documents(count, rig.name("shadow"))
    documents = rig.documents(244)
    assert [documents[f"new {n}"]["answered_by"] for n in (1, 2, 3)] == ["specialist"] * 3
    assert [audit["agreed"] for audit in audits.values()] == [True, False, False]
    assert worker.metric("intent_audit_total", agreed="false") == 2
    assert worker.metric("intent_answers_total", answered_by="specialist") == 3
    assert worker.metric("intent_tokens_total", model="e") == 15
    report = json.loads(rig.command("learn", "T", "--from-topic", "--json").stdout)
    assert (report["cases"], "Passed over 3 results" in report["notes"][0]) == (240, True)


@pytest.mark.parametrize("status", [503, 400])
def test_requests_wait_for_embeddings_and_no_model_is_paid_meanwhile(rig, provider, status):
    rig.intent("T", shape=TEAM, learn=SPECIALIST, limits={"timeout": "30s"})
    rig.learn("T", CASES)
    rig.route(concurrency=2)
    worker = rig.start()
    rig.send(TEXTS[0], intent="T")
    rig.records(1)
    working, provider.embed = provider.embed, lambda _: failure(status)
    rig.send(*TEXTS[1:6], intent="T")
    rig.send("goes on")
    assert rig.documents(2)["goes on"]["success"]
    wait_for(lambda: worker.metric("intent_waiting", reason="outage") == 5, "the wait")
    assert worker.events("embeddings_unavailable")
    provider.embed = working
    documents = rig.documents(7)
    assert [documents[text]["answered_by"] for text in TEXTS[:6]] == ["specialist"] * 6
    assert provider.total() == 1


def test_an_input_that_the_embeddings_provider_fails_on_holds_up_no_other(rig, provider):
    rig.intent("T", shape=TEAM, learn=SPECIALIST)
    rig.learn("T", CASES)
    provider.embed = lambda texts: failure(500) if "poison" in texts else map(vector, texts)
    worker = rig.start()
    rig.send("poison", *TEXTS[:40], intent="T")
    assert len(rig.records(40, rig.results)) == 40
    assert rig.records(1, rig.failures)[0].document["failure"]["reason"] == "provider_error"
    assert not worker.events("embeddings_unavailable")


def test_what_the_model_abstains_on_counts_against_a_specialist(rig, provider):
    def respond(text, _):
        return {"value": None, "abstain": "No."} if is_hard(text) else {"value": team_of(text)}

    provider.respond = respond
    rig.intent("T", shape=TEAM, abstain=True)
    rig.start()
    rig.send(*TEXTS, intent="T")
    rig.records(240)
    rig.intent("T", shape=TEAM, abstain=True, learn=SPECIALIST)
    done = rig.command("learn", "T", "--from-topic")
    assert (done.returncode, "No threshold keeps the specialist" in done.stderr) == (1, True)


def test_a_provider_that_stops_giving_log_probabilities_holds_the_intent(rig, provider):
    provider.respond = lambda text, body: completion(
        {"value": team_of(text)}, chance=body.get("logprobs") and 0.9
    )
    rig.intent("T", shape=TEAM, learn={"confidence": {"max_error": "10%"}})
    rig.learn("T", CASES[:40])
    rig.route(concurrency=1)
    worker = rig.start()
    assert "and gives log-probabilities" in rig.command("doctor").stdout
    working, provider.respond = provider.respond, lambda text, _: {"value": team_of(text)}
    assert "gives no log-probabilities" in rig.command("doctor").stdout
    rig.send(*TEXTS[:20], intent="T")
    wait_for(lambda: worker.metric("intent_held") == 1, "the hold")
    provider.respond = working
    assert sum(not document["success"] for document in rig.documents(20).values()) == 4


def test_a_person_corrects_what_was_unsure_and_each_answer_is_sent_once(rig, provider):
    def respond(text, _):
        value, chance = ("technical", 0.2) if is_hard(text) else (team_of(text), 0.9)
        return completion({"value": value}, chance=chance)

    def redrive(*options, code=0):
        done = rig.command("redrive", *options)
        assert done.returncode == code, done.stderr
        return done.stderr if code == 2 else json.loads(done.stdout)["totals"]

    def fill(*answers):
        with file.open("w", newline="") as out:
            table = csv.DictWriter(out, rows[0])
            table.writeheader()
            table.writerows(row | {"expected": one} for row, one in zip(rows, answers, strict=True))

    provider.respond = respond
    rig.intent("T", shape=TEAM, learn={"confidence": {"max_error": "10%"}})
    rig.learn("T", CASES)
    hard = [text for text in (f"=fee {n}" for n in range(30)) if is_hard(text)][:3]
    file, closed = rig.folder / "unsure.csv", rig.config.read_text()
    rig.route(retry=rig.name("retry"))
    rig.start()
    rig.send(*hard, intent="T", key="k", context={"row": 1})
    rig.send("forged", intent="T", answer="billing")
    assert rig.documents(4)["forged"]["failure"]["reason"] == "not_allowed"
    assert redrive("--reason", "unsure", "--to-cases", file) == {"written": 3}
    rows = list(csv.DictReader(file.read_text("utf-8-sig").splitlines()))
    assert [(row["input"], row["draft"]) for row in rows] == [(f"'{t}", "technical") for t in hard]
    calls = provider.total()

    fill("billing", "legal", "")
    assert redrive("--answers", file) == {"sent": 2}
    *_, answered = rig.records(1, rig.results)
    assert (answered.key, answered.document["context"]) == (b"k", {"row": 1})
    assert [answered.document[key] for key in ("id", "value", "answered_by")] == [
        hard[0],
        "billing",
        "person",
    ]
    assert rig.records(5, rig.failures)[-1].document["failure"]["reason"] == "rejected"
    assert redrive("--dry-run") == {"would_send": 1, "already_sent": 2, "has_answer": 2}

    fill("billing", "shipping", "billing")
    assert redrive("--answers", file) == {"sent": 2, "already_sent": 1}
    assert redrive("--answers", file) == {"already_sent": 3}
    assert [r.document["value"] for r in rig.records(3, rig.results)] == [
        "billing",
        "shipping",
        "billing",
    ]
    assert provider.total() == calls
    for answer in ("technical", "billing"):  # a change of mind, and back again
        fill(answer, "", "")
        assert redrive("--answers", file) == {"sent": 1}

    rows[0]["origin"] = f"{rig.requests}-0-99"
    fill("billing", "", "")
    assert redrive("--answers", file, code=1) == {"no_failure": 1}
    rig.config.write_text(closed)
    assert "would refuse these answers" in redrive("--answers", file, code=2)
