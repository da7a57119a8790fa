"""Missing topics and denied permissions, on a broker that makes no topics and checks ACLs."""

from contextlib import contextmanager

import pytest
from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
)

from tests.cluster.node import KafkaNode
from tests.conftest import need_apache_kafka
from tests.harness.rig import Rig
from tests.harness.waiting import wait_for

STRICT = {
    "auto.create.topics.enable": "false",
    "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
    "allow.everyone.if.no.acl.found": "true",
}


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    need_apache_kafka()
    with KafkaNode(tmp_path_factory.mktemp("strict"), properties=STRICT) as node:
        yield node


@pytest.fixture
def rig(node, provider, tmp_path):
    with Rig(tmp_path, node.address, provider.url) as rig:
        yield rig


def create_all(rig):
    for topic in (rig.requests, rig.results, rig.failures):
        rig.create(topic)


@contextmanager
def denied(rig, kind, name, operation):
    admin = rig.topics.admin
    on = ResourceType[kind], name, ResourcePatternType.LITERAL, "User:ANONYMOUS", "*"
    denial = *on, AclOperation[operation], AclPermissionType.DENY
    the_rest = AclBinding(*on, AclOperation.ALL, AclPermissionType.ALLOW)
    for done in admin.create_acls([the_rest, AclBinding(*denial)]).values():
        done.result()
    wait_for(lambda: admin.describe_acls(AclBindingFilter(*denial)).result(), "the ACL")
    yield
    for done in admin.delete_acls([AclBindingFilter(*denial)]).values():
        done.result()


def complains(worker, words):
    def is_named():
        answer = worker.get("/readyz")
        return answer.status_code == 503 and words in answer.text

    try:
        wait_for(is_named, words, 20)
    except AssertionError as error:
        raise AssertionError(f"{error}\n{worker.log.read_text()[-3000:]}") from None
    assert any(words in event["cause"] for event in worker.events("trouble"))
    assert worker.get("/healthz").status_code == 200


def refusal(rig, *options):
    done = rig.command("send", "Echo", "hello", *options)
    assert done.returncode == 2, done.stderr
    assert "Traceback" not in done.stderr
    return " ".join(done.stderr.split())


def test_missing_topics_are_named_and_nothing_is_paid_for_until_they_exist(rig, delivery, provider):
    worker = rig.launch()
    assert f"{rig.requests}: the topic does not exist" in refusal(rig)
    complains(worker, f"{rig.requests}: the topic does not exist")

    rig.send("a")
    rig.create(rig.results)
    wait_for(worker.partitions, "the assignment")
    complains(worker, f"{rig.failures}: the topic does not exist")
    assert provider.total() == 0

    rig.create(rig.failures)
    assert list(rig.documents(1)) == ["a"]
    worker.ready()


def test_each_denied_permission_is_named_and_work_resumes_once_it_is_granted(
    rig, delivery, provider
):
    create_all(rig)
    rig.send("a")
    with denied(rig, "TOPIC", rig.results, "WRITE"):
        with denied(rig, "TOPIC", rig.requests, "READ"):
            with denied(rig, "GROUP", rig.group, "READ"):
                worker = rig.launch()
                complains(worker, f"an ACL on the group {rig.group} is missing")
            complains(worker, f"an ACL on the topic {rig.requests} is missing")
        complains(worker, f"an ACL on the topic {rig.results} is missing")
        assert rig.topics.lag(rig.group, rig.requests) == 1
    rig.drained()
    worker.ready()
    assert [record.document["id"] for record in rig.records(1)] == ["a"]
    assert provider.calls == {"a": 1}


def test_a_topic_that_was_only_hidden_at_first_is_not_taken_for_a_new_one(rig, provider):
    rig.route(start="latest")
    create_all(rig)
    rig.send("old")
    with denied(rig, "TOPIC", rig.requests, "ALL"):
        worker = rig.launch()
        complains(worker, f"an ACL on the topic {rig.requests} is missing")
    worker.ready()
    rig.send("new")
    rig.drained()
    assert provider.calls == {"new": 1}


def test_a_denied_transactional_id_is_named(rig):
    rig.configure(kafka={"delivery": "exactly_once"})
    create_all(rig)
    rig.send("a")
    name = f"{rig.group}:{rig.requests}:0"
    with denied(rig, "TRANSACTIONAL_ID", name, "WRITE"):
        worker = rig.launch()
        complains(worker, f"an ACL on the transactional id {name} is missing")
    assert list(rig.documents(1)) == ["a"]
    worker.ready()


def test_a_critical_request_is_not_committed_before_its_audit_record(rig, delivery, provider):
    audit = rig.name("audit")
    rig.route(audit=audit)
    rig.intent("Pay", level="critical")
    worker = rig.start()
    rig.send("plain")
    rig.drained()
    with denied(rig, "TOPIC", audit, "WRITE"):
        rig.send("pay", intent="Pay", key=b"k")
        complains(worker, f"an ACL on the topic {audit} is missing")
        assert rig.topics.lag(rig.group, rig.requests) == 1
    rig.drained()

    (record,), (_, result) = rig.records(1, audit), rig.records(2)
    request = {"id": "pay", "intent": "Pay", "input": "pay"}
    assert record.document == {"format": 1, "request": request, "document": result.document}
    assert (record.key, provider.calls["pay"]) == (b"k", 1)


def test_send_names_the_permission_that_it_lacks(rig):
    create_all(rig)
    with denied(rig, "TOPIC", rig.results, "READ"):
        assert f"an ACL on the topic {rig.results} is missing" in refusal(rig, "--wait")
    with denied(rig, "TOPIC", rig.requests, "WRITE"):
        assert f"an ACL on the topic {rig.requests} is missing" in refusal(rig)


def test_a_topic_too_small_for_anything_is_named_and_the_worker_waits(rig):
    rig.create(rig.requests, max_message_bytes=1000)
    rig.create(rig.failures, max_message_bytes=100)
    rig.send("a", intent="Nope")
    rig.create(rig.results)
    words = "the record is larger than its max.message.bytes"
    complains(rig.launch(), f"{rig.failures}: {words}")
    assert f"{rig.requests}: {words}" in refusal(rig, "--key", "k" * 2000)
    assert rig.topics.lag(rig.group, rig.requests) == 1
