"""`eval --backlog`. The command runs in this process, and the provider charges by the letter."""

import json
import random
import time
import zlib

import pytest
from aiohttp import web
from confluent_kafka import Producer

from tests.harness.learning import TEAM, team_of, tickets, vector
from tests.harness.provider import failure
from tests.unit.cli.conftest import cli  # noqa: F401
from worker.kafka.consuming.checkpoint import Checkpoint, Mark

PRICES = {"m": {"input": 1, "output": 5}, "big": {"input": 10, "output": 50}}
RULES = [{"pattern": "^right$"}]


def charged(body, answer="right"):
    tokens = sum(len(message["content"]) for message in body["messages"]) // 4
    choice = {"message": {"role": "assistant", "content": answer}, "finish_reason": "stop"}
    usage = {"prompt_tokens": tokens, "completion_tokens": 10}
    return web.json_response({"choices": [choice], "usage": usage})


def texts(count, prefix="r"):
    return [f"{prefix}{n}" for n in range(count)]


def exactly(number):
    return dict.fromkeys(("low", "estimate", "high"), number)


def holds(figure, number):
    return figure["low"] <= number <= figure["high"]


@pytest.fixture
def ask(any_rig, provider, cli):  # noqa: F811
    any_rig.configure(providers={"default": {"prices": PRICES}})
    provider.respond = lambda text, body: charged(body)

    def ask(*arguments, table=False):
        """What the command printed. For JSON, also the report and its first projection."""
        provider.calls.clear()
        words = *(arguments or ["Echo"]), "--from-topic", "--backlog", "-c", any_rig.config
        ran = cli("eval", *map(str, words), *([] if table else ["--json"]))
        if ran.out and not table:
            ran.report = json.loads(ran.out)
            ran.first = ran.report["projections"][0]
            ran.notes = " ".join(ran.report["notes"] + ran.first["notes"])
        return ran

    return ask


def test_what_serve_then_spends_on_a_backlog_of_mixed_sizes_lies_in_the_range(rig, provider, ask):
    provider.respond = lambda text, body: charged(
        body,
        "wrong" if zlib.crc32(text.encode()) % 8 == 0 and len(body["messages"]) == 2 else "right",
    )
    rig.intent("Echo", rules=RULES)
    rig.create(rig.requests, partitions=3)
    chance = random.Random(0)
    writer = Producer(rig.topics.options | {"transactional.id": rig.group})
    writer.init_transactions(60)
    for turn in range(5):
        writer.begin_transaction()
        for n in range(300):
            size = chance.lognormvariate(5, 1) * (1 + turn) * (30 if chance.random() < 0.01 else 1)
            request = {"intent": "Echo", "input": f"{turn}-{n} " + "x" * int(size * (1 + n % 3))}
            writer.produce(rig.requests, json.dumps(request).encode(), partition=n % 3)
        writer.flush(60)
        (writer.abort_transaction if turn == 3 else writer.commit_transaction)(60)
    rig.send(*texts(200), partition=0, deadline="2001-01-01T00:00:00Z")

    ran = ask("Echo", "--window", 900, "--sample", 60)
    assert ran.report["offsets_read"] < ran.report["offsets"] * 0.7
    assert ran.first["sample"]["runs"] == len(provider.calls) <= 60
    assert {offset for offset, _ in rig.topics.committed(rig.group, rig.requests).values()} == {
        -1001
    }
    groups = rig.topics.admin.list_consumer_groups().result().valid
    assert rig.group not in {group.group_id for group in groups}
    assert rig.results not in rig.topics.admin.list_topics(timeout=30).topics

    rig.start()
    spent = [record.document["usage"] for record in rig.records(1400)]
    assert holds(ran.report["records"], len(spent))
    assert holds(ran.first["requests"], 1200)
    for name in ("cost", "model_calls", "input_tokens", "output_tokens"):
        assert holds(ran.first[name], sum(usage[name] or 0 for usage in spent)), name
        assert ran.first[name]["high"] < 3 * ran.first[name]["low"], name
    rig.drained()
    assert ("is empty" in ask(table=True).out, provider.total()) == (True, 0)


def test_the_backlog_is_what_checkpoints_leave_and_the_retry_topic(any_rig, provider, ask):
    rig, retry = any_rig, any_rig.name("retry")
    rig.route(retry=retry, start="latest")
    rig.create(rig.requests, partitions=3)
    for partition in range(3):
        rig.send(*texts(6, f"p{partition}-"), partition=partition)
    ran = ask()
    assert (ran.first["cost"], provider.total()) == (exactly(0), 0)
    assert "begins at the route's `start`: latest" in ran.notes

    rig.create(retry)
    rig.topics.produce(retry, {"intent": "Echo", "input": "again"})
    rig.topics.flush()
    checkpoint = Checkpoint(5, (1, 3), Mark(began_with=2))  # so the third partition is newer
    rig.topics.commit(rig.group, rig.requests, 0, 1, checkpoint.encode())
    assert ask().first["requests"] == exactly(10)
    assert set(provider.calls) == {"p0-1", "p0-3", "p0-5", *texts(6, "p2-"), "again"}

    rig.topics.commit(rig.group, rig.requests, 0, 1, "iw9:new")
    ran = ask()
    assert (ran.code, "cannot be read: its format, iw9, is newer" in ran.err) == (2, True)


def test_a_small_sample_is_not_said_to_have_run_more_at_once(any_rig, ask):
    any_rig.create(any_rig.requests)
    any_rig.send(*texts(3))
    assert "as fast as it answered 3." in ask().notes


def test_a_new_group_begins_at_the_time_in_start(rig, provider, ask):
    rig.route(start="2020-01-01T00:00:00Z")
    assert "does not exist" in ask().err
    rig.create(rig.requests)
    for text, seconds in (("old", 1_500_000_000), ("new", int(time.time()))):
        rig.topics.produce(
            rig.requests, {"intent": "Echo", "input": text}, timestamp=seconds * 1000
        )
    rig.topics.flush()
    assert ask().first["requests"] == exactly(1)
    assert set(provider.calls) == {"new"}


def test_a_tiny_backlog_is_run_whole_and_only_what_needs_a_call_is_charged(any_rig, provider, ask):
    rig = any_rig
    rig.intent("Echo", paused=True)
    rig.intent("Other")
    rig.send("a", "b" * 400, "c" * 900, "d" * 20, deadline="2101-01-01T00:00:00Z")
    rig.send("late", deadline="2001-01-01T00:00:00Z")
    rig.send("pinned", version="7")
    rig.send("other", intent="Other")
    rig.send("nobody's", intent="Nobody")
    for value in (b"not JSON", None):
        rig.topics.produce(rig.requests, value)
    rig.topics.flush()

    ran = ask()
    assert ran.report["not_run"] == {"invalid_request": 1, "skipped": 1, "unknown_intent": 1}
    assert ran.report["other_intents"] == {"Other": 1}
    assert ran.first["not_run"] == {"expired": 1, "unknown_intent": 1}
    assert ran.first["cost"] == pytest.approx(exactly(ran.first["sample"]["cost"]), rel=0.02)
    assert provider.total() == ran.first["model_calls"]["estimate"] == 4
    assert "all of it was run" in ran.notes
    assert "Running a sample of 4 requests for Echo" in ran.err
    assert "8 model calls and a cost of about 0.1" in ran.err

    versions = ask("Echo", "Echo@1").report
    assert (versions["projections"][1]["requests"], versions["together"]) == (exactly(5), None)
    both = ask("Echo", "Other").report
    assert both["together"]["requests"] == exactly(5)
    costs = [one["cost"]["estimate"] for one in both["projections"]]
    assert both["together"]["cost"]["estimate"] == pytest.approx(sum(costs), rel=0.001)
    shown = ask(table=True).out
    assert all(words in shown for words in ("has 10 records", "Cost", "Other (1)", "one replica"))


def test_events_that_when_skips_cost_nothing_and_a_missing_price_is_named(any_rig, provider, ask):
    rig = any_rig
    rig.route(format="json", intent="Echo", when="event.n % 4 == 0", input="event.text")
    rig.intent("Echo", model="unlisted")
    rig.create(rig.requests)
    for n in range(200):
        rig.topics.produce(rig.requests, {"n": n, "text": f"t{n}"})
    rig.topics.flush()
    ran = ask("Echo", "--sample", 10)
    assert (ran.report["not_run"], ran.first["cost"]) == ({"skipped": 150}, None)
    assert holds(ran.first["output_tokens"], 500)
    assert "a price is missing for default/unlisted" in ran.notes
    assert "A price is missing" in ran.err

    rig.route(when="event.n < 0")
    ran = ask("Echo", "--window", 40)
    assert (ran.first["model_calls"], "a larger --window" in ran.notes) == (None, True)


def test_judges_escalation_and_canaries_are_charged_as_serve_would(any_rig, provider, ask):
    rig = any_rig
    rig.intent("Echo", rules=RULES, escalate={"model": "big"}, judge={"criteria": "Is it kind?"})
    rig.intent("Echo", version=2, rollout={"canary": "50%"})
    rig.intent("Echo", version=3, rollout={"shadow": "10%"})

    def respond(text, body):
        if "kind?" in body["messages"][0]["content"]:
            return charged(body, json.dumps({"pass": True, "findings": []}))
        return charged(body, "right" if body["model"] == "big" else "wrong")

    provider.respond = respond
    rig.send(*texts(20))
    ran = ask("Echo", "Echo@1", "Echo@2")
    _, stable, canary = ran.report["projections"]
    assert (stable["sample"]["answered_by"], stable["model_calls"]["estimate"]) == (
        {"model": 20},
        60,
    )
    assert stable["cost"]["estimate"] > 10 * canary["cost"]["estimate"]
    assert 20 < ran.first["model_calls"]["estimate"] < 60
    assert "up to 10% of the projection for Echo@3" in ran.notes


def test_repeats_are_free_under_memory_unless_they_fail_or_are_forgotten(any_rig, provider, ask):
    rig = any_rig
    rig.intent("Echo", rules=RULES, limits={"attempts": 1})
    rig.send(*texts(10) * 10)
    rig.configure(memory={"kind": "local"})
    ran = ask()
    assert (ran.first["requests"], ran.first["model_calls"]) == (exactly(100), exactly(10))
    rig.configure(memory={"max_bytes": 1000})
    ran = ask()
    assert (ran.first["model_calls"]["high"], "memory.max_bytes" in ran.notes) == (100, True)
    provider.respond = lambda text, body: charged(body, "wrong" if text == "r3" else "right")
    assert ask().first["model_calls"]["estimate"] == 19


def test_the_sample_grows_where_a_specialist_answers_most_for_free(any_rig, provider, ask, cli):  # noqa: F811
    rig = any_rig
    provider.embed = lambda given: [*map(vector, given)]
    provider.respond = lambda text, body: charged(body, json.dumps({"value": team_of(text)}))
    rig.configure(embeddings={"provider": "default", "model": "e"})
    rig.configure(providers={"default": {"prices": {"e": {"input": 0.1, "output": 0}}}})
    rig.intent("Echo", shape=TEAM, learn={"specialist": {"max_error": "10%", "audit": "10%"}})
    (file := rig.folder / "cases.jsonl").write_text("\n".join(map(json.dumps, tickets(240))))
    assert cli("learn", "Echo", "--cases", str(file), "-c", str(rig.config)).code == 0
    rig.send(*(case["input"] for case in tickets(190, seed=1)), *texts(10, "unlike any case "))
    ran = ask("Echo", "--sample", 40)
    sample = ran.first["sample"]
    assert sample["model_calls"] <= 40 < sample["runs"] / 2
    assert "The specialist answers most" in ran.err
    by_model = 200 * sample["answered_by"]["model"] / sample["runs"]
    audited = by_model + 0.1 * (200 - by_model)
    assert ran.first["model_calls"]["estimate"] == pytest.approx(audited, rel=0.15)


def test_the_time_follows_the_rate_and_near_deadlines_lower_the_low_end(any_rig, ask):
    rig = any_rig
    rig.configure(providers={"default": {"rate": {"requests_per_minute": 600}}})
    rig.send(*texts(500))
    rig.send(*texts(500, "soon"), deadline=time.strftime("%FT%TZ", time.gmtime(time.time() + 90)))
    first = ask("Echo", "--sample", 4).first
    assert first["limited_by"] == "providers.default.rate.requests_per_minute"
    assert first["seconds"]["estimate"] == pytest.approx(100, rel=0.03)
    assert first["model_calls"]["low"] < 500
    assert any("deadlines of 500 requests" in note for note in first["notes"])


def test_a_sample_that_all_fails_says_so_and_a_dead_provider_gives_no_figures(
    any_rig, provider, ask
):
    any_rig.intent("Echo", rules=RULES)
    any_rig.send(*texts(5))
    provider.respond = lambda text, body: charged(body, "wrong")
    ran = ask()
    assert "Every run of the sample failed: attempts_exhausted (5)" in ran.notes
    assert (ran.code, ran.first["model_calls"]["estimate"]) == (0, 10)
    for status in (400, 401):
        provider.respond = lambda text, body, status=status: failure(status, "no such thing")
        ran = ask()
        assert (ran.code, ran.out) == (1, "")
        assert "nothing was projected" in ran.err
        assert ran.err.index("Running a sample") < ran.err.index("no such thing")


def test_batch_prices_and_budgets_apply_as_they_would_to_serve(any_rig, provider, ask):
    rig = any_rig
    rig.intent("Echo", limits={"output_tokens": 10})
    rig.send(*texts(400))
    rig.configure(
        providers={"default": {"vendor": "openai", "batch": True}},
        budgets={
            "hourly": {"cost": 0.003, "per": "hour"},
            "others": {"cost": 0.003, "per": "day", "intents": "Other"},
        },
        data_dir=str(rig.folder / "data"),
    )
    ran = ask("Echo", "--sample", 10, "--concurrency", 1)
    ordinary = 40 * ran.first["sample"]["cost"]
    assert ran.first["cost"]["estimate"] == pytest.approx(ordinary / 2, rel=0.02)
    assert ran.first["seconds"]["high"] > 86400
    assert {name: one["estimate"] for name, one in ran.first["budget_periods"].items()} == {
        "hourly": 4
    }
    assert "'hourly' of 0.003 per hour stretches it over" in ran.notes

    rig.configure(budgets={"hourly": {"cost": 0.00001, "when_spent": "fail"}})
    ran = ask()
    assert (ran.code, provider.total(), "'hourly'" in ran.err) == (1, 0, True)
