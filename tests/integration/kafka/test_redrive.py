"""`redrive` on Apache Kafka. It runs in this process, to spare a start for every call."""

import asyncio
import json
import time

import pytest
import typer
from confluent_kafka import Producer, TopicPartition
from typer.testing import CliRunner

from tests.harness.odd_records import produce_with_a_broken_header_key
from tests.harness.rig import Rig
from tests.harness.waiting import wait_for
from worker.cli.redrive import command
from worker.errors import WorkerError
from worker.kafka.client.producer import Producer as OurProducer
from worker.kafka.redrive import resending
from worker.observe import logs

MARK = "intent.redrive_of"


@pytest.fixture
def redrive(rig, monkeypatch):
    monkeypatch.setattr(logs, "configure", lambda _: None)  # it would outlast the test
    app = typer.Typer()
    app.command()(command)
    for topic in (rig.results, rig.failures):
        rig.create(topic, max_message_bytes=50_000)

    def call(*options, code=0):
        arguments = ["--config", str(rig.config), *map(str, options)]
        done = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert done.exit_code == code, done.output
        return json.loads(done.stdout)

    return call


def failure(topic, offset, request, **more):
    return {
        "id": request["id"],
        "success": False,
        "failure": {"reason": "timeout", "summary": "Too slow."},
        "origin": {"topic": topic, "partition": 0, "offset": offset},
        "request": request,
    } | more


def fail_without_a_worker(rig, *texts, key=None):
    """For a fresh requests topic."""
    rig.send(*texts, key=key)
    for offset, text in enumerate(texts):
        request = {"id": text, "intent": "Echo", "input": text}
        rig.topics.produce(rig.failures, failure(rig.requests, offset, request), key)
    rig.topics.flush()


def resent(rig, topic=None):
    return [record for record in rig.topics.read(topic or rig.requests) if MARK in record.headers]


def committed(rig, count, topic=None):
    """What was resent. The broker answers a commit before its records can be read."""
    wait_for(lambda: len(resent(rig, topic)) >= count, f"{count} resent requests")
    return resent(rig, topic)


def resent_ids(rig, count, topic=None):
    return [record.document["id"] for record in committed(rig, count, topic)]


def delete_before(rig, topic, offset):
    for done in rig.topics.admin.delete_records([TopicPartition(topic, 0, offset)]).values():
        done.result()


def test_each_failure_is_sent_once_as_it_came_and_again_if_it_fails_again(rig, redrive, tmp_path):
    rig.configure(kafka={"delivery": "exactly_once"})  # so the failures end in a marker
    rig.create(rig.requests, 3)
    rig.start()
    large = "x" * 60_000
    headers = [("traceparent", b"t"), ("authorization", b"secret")]
    for request in (
        {"intent": "Later", "input": "no id", "context": {"cart": 7}},
        {"id": "shed", "intent": "Later", "input": large},
        {"id": "never", "intent": "Never", "input": "n"},
        {"id": "pinned", "intent": "Echo", "version": "9", "input": "p"},
        {"id": "late", "intent": "Echo", "input": "l", "deadline": "2020-01-01T00:00:00Z"},
        b"not JSON",
    ):
        rig.topics.produce(rig.requests, request, b"k", partition=2, headers=headers)
    assert "request" not in rig.documents(6)["shed"]
    assert redrive("--dry-run")["reasons"] == {
        "unknown_intent": {"would_send": 4},
        "expired": {"expired": 1},
        "invalid_request": {"not_a_request": 1},
    }
    cases, first = tmp_path / "cases.jsonl", f"{rig.requests}-2-0"
    assert redrive("--to-cases", cases, "--intent", "lat*")["totals"] == {"written": 2}
    rows = [json.loads(line) for line in cases.read_text().splitlines()]
    assert [row.pop("origin")["offset"] for row in rows] == [0, 1]
    assert rows == [
        {"input": "no id", "id": first, "draft": None},
        {"input": large, "id": "shed", "draft": None},
    ]
    assert resent(rig) == []

    assert redrive("--intent", "later")["sent"] == 2
    assert [(r.partition, r.key, r.headers, r.document) for r in committed(rig, 2)] == [
        (2, b"k", {"traceparent": b"t", MARK: f"{rig.requests}-2-{offset}".encode()}, request)
        for offset, request in enumerate(
            [
                {"id": first, "intent": "Later", "input": "no id", "context": {"cart": 7}},
                {"id": "shed", "intent": "Later", "input": large},
            ]
        )
    ]
    assert all(MARK not in record.headers for record in rig.records(8))
    assert redrive("--intent", "Later")["totals"] == {"sent": 2, "already_sent": 2}
    assert redrive("--intent", "Echo", "--unpin", "--drop-deadlines")["totals"] == {"sent": 2}
    assert set(rig.documents(2, rig.results)) == {"pinned", "late"}
    assert redrive("--intent", "Echo")["totals"] == {"already_sent": 2}


def test_events_go_to_the_retry_topic_and_through_the_routes_present_expressions(rig, redrive):
    retry = rig.name("retry")
    rig.route(format="json", intent="Later", id="event.n", input="event.body", retry=retry)
    rig.start()
    for event in (
        {"n": "picked", "body": "a", "text": "not this"},
        {"n": "shed", "body": "x" * 60_000, "text": "x" * 60_000},
        {"n": "unpicked", "text": "c"},
        b"{",
    ):
        rig.topics.produce(rig.requests, event, b"k")
    rig.records(4)
    rig.route(input="event.text")
    assert redrive()["totals"] == {"sent": 3, "not_a_request": 1}
    assert [(r.key, r.document) for r in committed(rig, 3, retry)] == [
        (b"k", {"intent": "Later", "id": name, "input": text})
        for name, text in {"picked": "a", "shed": "x" * 60_000, "unpicked": "c"}.items()
    ]
    rig.records(7)
    assert redrive()["totals"] == {"sent": 3, "already_sent": 3, "not_a_request": 1}
    assert len(rig.topics.read(rig.requests)) == 4

    rig.records(10)
    delete_before(rig, retry, -1)
    assert redrive(code=1)["totals"] == {"unsure": 7, "gone": 2, "not_a_request": 1}


def transaction(rig, topic, value):
    producer = Producer(rig.topics.options | {"transactional.id": rig.name("other")})
    producer.init_transactions(30)
    producer.begin_transaction()
    producer.produce(topic, json.dumps(value).encode())
    producer.flush(30)
    return producer


def test_repeats_successes_aborted_failures_and_foreign_records_are_not_sent(rig, redrive):
    fail_without_a_worker(rig, "twice", "succeeded")
    rig.send("aborted")
    request = {"id": "twice", "intent": "Echo", "input": "twice"}
    echo = {"name": "Echo", "version": "1", "source": "", "fingerprint": ""}
    success = failure(rig.requests, 1, request, success=True, failure=None, intent=echo)
    rig.topics.produce(rig.results, success)
    rig.topics.produce(rig.failures, failure(rig.requests, 0, request))
    rig.topics.produce(rig.failures, failure("elsewhere", 0, request))
    for topic in (rig.failures, rig.requests, rig.results):
        for value in (None, b"\xff", b"[]", b"[" * 2000):
            rig.topics.produce(topic, value, headers=[("intent.name", None)])
        rig.topics.flush()
        produce_with_a_broken_header_key(rig.topics.address, topic, b"[]")
    rig.topics.flush()
    aborted = failure(rig.requests, 2, {"id": "aborted", "intent": "Echo", "input": "aborted"})
    transaction(rig, rig.failures, aborted).abort_transaction(30)

    assert redrive("--until", "1h")["totals"] == {}
    report = redrive("--since", "1h", "--reason", "timeout")
    assert report["reasons"] == {"timeout": {"sent": 1, "succeeded": 1}}
    assert report["passed_over"] == {"repeat": 1, "other_route": 1, "not_a_failure": 5}
    assert redrive()["totals"] == {"already_sent": 1, "succeeded": 1}


def test_a_failure_whose_mark_retention_may_have_removed_is_held_back(rig, redrive):
    fail_without_a_worker(rig, "a", "b")
    delete_before(rig, rig.requests, 1)
    assert redrive(code=1)["totals"] == {"sent": 1, "unsure": 1}
    delete_before(rig, rig.requests, -1)
    assert redrive(code=1)["totals"] == {"unsure": 2}
    assert redrive("--send-unsure", "--no-transactions")["totals"] == {"sent": 2}
    assert redrive("--send-unsure")["totals"] == {"already_sent": 2}


def test_a_failure_whose_mark_was_compacted_away_is_held_back(rig, redrive):
    eager = {"segment_ms": 50, "min_cleanable_dirty_ratio": 0}
    rig.create(rig.requests, cleanup_policy="compact", **eager)
    fail_without_a_worker(rig, "a", key=b"k")
    assert redrive()["sent"] == 1
    wait_for(lambda: resent(rig), "the mark")
    wait_for(lambda: rig.send("newer", key=b"k") or not resent(rig), "compaction")
    assert redrive(code=1)["totals"] == {"unsure": 1}


def test_marks_behind_an_open_transaction_are_waited_for(rig, redrive):
    rig.configure(kafka={"request_timeout": "5s"})
    fail_without_a_worker(rig, "a")
    other = transaction(rig, rig.requests, "open")
    rig.topics.produce(rig.requests, b"{}", headers={MARK: f"{rig.requests}-0-0"})
    rig.topics.flush()
    with pytest.raises(WorkerError, match="A transaction is still open"):
        redrive("--dry-run")
    other.abort_transaction(30)
    rig.configure(kafka={"request_timeout": "30s"})
    assert redrive()["totals"] == {"already_sent": 1}


@pytest.mark.parametrize("moment", ["before its write", "before its commit"])
def test_a_second_redrive_takes_over_from_one_that_is_halfway(rig, redrive, monkeypatch, moment):
    """To the second, a first that stands still here is also one that has crashed."""
    fail_without_a_worker(rig, "a", "b", "c", "d", "e")
    monkeypatch.setattr(resending, "_ROUND_RECORDS", 2)
    write, second = OurProducer.send_all, {}

    async def interrupted(self, topic, round_, size):
        if second or b'"c"' not in round_[0].value:
            await write(self, topic, round_, size)
            return
        if moment == "before its commit":
            await write(self, topic, round_, size)
        second["began"] = True
        second.update(await asyncio.to_thread(redrive))
        if moment == "before its write":
            await write(self, topic, round_, size)

    monkeypatch.setattr(OurProducer, "send_all", interrupted)
    with pytest.raises(WorkerError, match=r"has taken over.* At least 2 were sent"):
        redrive()
    assert second["totals"] == {"sent": 3, "already_sent": 2}
    assert resent_ids(rig, 5) == ["a", "b", "c", "d", "e"]


def test_a_request_that_its_topic_cannot_take_holds_up_no_other(rig, redrive):
    retry, texts = rig.name("retry"), ["x" * 1000, *map(str, range(50))]
    rig.route(retry=retry)
    rig.create(retry, max_message_bytes=1000)
    fail_without_a_worker(rig, *texts)
    assert redrive()["totals"] == {"sent": 50, "too_large": 1}
    assert redrive()["totals"] == {"already_sent": 50, "too_large": 1}
    assert resent_ids(rig, 50, retry) == texts[1:]


def test_a_retry_topic_that_lost_only_older_records_leaves_no_doubt(rig, redrive):
    retry = rig.name("retry")
    rig.route(retry=retry)
    rig.create(retry)
    for _ in range(2):
        rig.topics.produce(retry, b"old", timestamp=int(1000 * (time.time() - 3600)))
        rig.topics.flush()
    delete_before(rig, retry, 1)
    fail_without_a_worker(rig, "a")
    assert redrive()["totals"] == {"sent": 1}


def test_a_refused_write_is_named_and_leaves_no_transaction_open(rig, redrive):
    retry = rig.name("retry")
    rig.route(retry=retry)
    rig.create(retry, cleanup_policy="compact")  # which refuses a record with no key
    fail_without_a_worker(rig, "a")
    with pytest.raises(WorkerError, match=f"Cannot write to the topic {retry}"):
        redrive()
    rig.topics.produce(retry, b"after", b"k")
    assert [record.value for record in rig.records(1, retry, seconds=10)] == [b"after"]


def test_the_embedded_cluster_stays_readable(tmp_path):
    with Producer({"test.mock.num.brokers": 1, "log_level": 0}) as host:
        (broker,) = host.list_topics(timeout=30).brokers.values()
        rig = Rig(tmp_path, f"{broker.host}:{broker.port}", "http://127.0.0.1:1", embedded=True)
        rig.send("a", partition=0)
        request = {"id": "a", "intent": "Echo", "input": "a"}
        rig.topics.produce(rig.failures, failure(rig.requests, 0, request))
        rig.topics.flush()
        totals = [json.loads(rig.command("redrive").stdout)["totals"] for _ in range(2)]
    assert totals == [{"sent": 1}, {"already_sent": 1}]
