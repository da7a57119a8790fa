"""Partitions that are added, topics that are made anew, and checkpoints beyond their log."""

from collections import Counter

import pytest

from tests.cluster.node import KafkaNode
from tests.conftest import need_apache_kafka
from tests.harness.rig import Rig
from tests.harness.topics import Topics
from tests.harness.waiting import wait_for


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    need_apache_kafka()
    properties = {"auto.create.topics.enable": "false"}
    with KafkaNode(tmp_path_factory.mktemp("kafka"), properties=properties) as node:
        yield node


@pytest.fixture
def rig(node, provider, tmp_path):
    with Rig(tmp_path, node.address, provider.url) as rig:
        yield rig


def texts(prefix, count):
    return [f"{prefix}{n}" for n in range(count)]


def ids(rig, count):
    return Counter(record.document["id"] for record in rig.records(count))


def make_anew(rig, topic):
    rig.topics.delete(topic)
    create_again(rig, topic)


def create_again(rig, topic):
    rig.topics = Topics(rig.topics.address)  # whose producer knew the old one
    rig.topics.create(topic)


def losses(worker, cause):
    return worker.metric("intent_log_losses_total", cause=cause)


@pytest.mark.slow
def test_start_is_only_for_the_partitions_that_a_group_began_with(rig, provider, delivery):
    rig.route(start="latest")
    rig.create(rig.requests, 2)
    for partition in (0, 1):
        rig.send(f"old{partition}", partition=partition)
    first = rig.start()
    rig.topics.add_partition(rig.requests)
    rig.send("while running", partition=2)
    rig.records(1)
    assert first.stop() == 0
    rig.topics.add_partition(rig.requests)
    rig.send("while stopped", partition=3)
    second = rig.start()
    rig.drained()
    assert ids(rig, 2) == provider.calls == Counter(["while running", "while stopped"])
    assert "newer than the group" in second.events("partition_started")[0]["cause"]


def test_a_topic_that_appears_after_the_worker_is_read_from_its_start(rig):
    rig.route(start="latest")
    rig.create(rig.results)
    rig.create(rig.failures)
    worker = rig.launch()
    wait_for(lambda: "does not exist" in worker.get("/readyz").text)
    rig.send("first")
    assert ids(rig, 1) == {"first": 1}
    rig.topics.delete(rig.requests)
    wait_for(lambda: worker.partitions() == [])
    create_again(rig, rig.requests)
    rig.send("second")
    assert (ids(rig, 2), losses(worker, "recreated")) == ({"first": 1, "second": 1}, 1)


@pytest.mark.parametrize("is_seen_missing", [False, True])
def test_a_topic_that_is_made_anew_is_read_from_its_start(rig, provider, delivery, is_seen_missing):
    rig.route(start="latest")
    worker = rig.start()
    rig.send(*texts("old", 60))
    rig.drained()
    if is_seen_missing:
        rig.topics.delete(rig.requests)
        wait_for(lambda: worker.partitions() == [])
        create_again(rig, rig.requests)
        rig.send(*texts("new", 600))
    else:
        with worker.frozen():
            make_anew(rig, rig.requests)
            rig.send(*texts("new", 600))
    assert ids(rig, 660) == provider.calls == Counter(texts("old", 60) + texts("new", 600))
    rig.drained()
    assert (losses(worker.ready(), "recreated"), len(worker.events("topic_recreated"))) == (1, 1)


def test_a_checkpoint_of_an_earlier_topic_counts_for_nothing(rig, delivery):
    rig.route(start="latest")
    first = rig.start()
    rig.send("old0", "old1")
    rig.drained()
    assert first.stop() == 0
    checkpoint = rig.topics.metadata(rig.group, rig.requests)[0]
    make_anew(rig, rig.requests)
    rig.send(*texts("new", 5))
    rig.topics.commit(rig.group, rig.requests, 0, 2, checkpoint)  # as one that arrived late
    second = rig.start()
    assert ids(rig, 7) == Counter(texts("old", 2) + texts("new", 5))
    assert losses(second, "recreated") == 1


def test_documents_reach_a_results_topic_that_is_made_anew(rig, provider, delivery):
    rig.create(rig.results, 8)
    rig.start()
    rig.send("before")
    rig.drained()
    make_anew(rig, rig.results)
    rig.send("after")
    rig.drained()
    assert (ids(rig, 1), provider.calls) == ({"after": 1}, {"before": 1, "after": 1})


def test_an_offset_just_beyond_the_log_runs_none_of_it_again(rig, provider, delivery):
    rig.send(*texts("old", 500))
    rig.topics.commit(rig.group, rig.requests, 0, 502)
    worker = rig.start()
    rig.send("new0", "new1", "new2")
    assert ids(rig, 3) == provider.calls == Counter(texts("new", 3))
    (report,) = worker.events("checkpoint_beyond_log")
    assert (report["wanted"], report["resumes_at"], losses(worker, "truncated")) == (502, 500, 1)


def test_requests_that_are_deleted_with_their_topic_are_reported(rig, provider):
    provider.hold("b", "c")
    rig.send(*"abc")
    worker = rig.start()
    wait_for(lambda: provider.total() == 3 and rig.topics.lag(rig.group, rig.requests) == 2)
    rig.topics.delete(rig.requests)
    (report,) = wait_for(lambda: worker.events("partition_deleted"))
    assert (report["oldest_unanswered"], report["end"], report["runs_dropped"]) == (1, 3, 2)
    assert losses(worker, "deleted") == 1
