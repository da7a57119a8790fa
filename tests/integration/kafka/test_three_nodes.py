"""Three nodes, of which the worker is told one. Its time limits are so long here that a test would
never end if it waited one out."""

import json
from collections import Counter

import pytest

from tests.harness.cluster import OFFSETS, Operator
from tests.harness.rig import Rig
from tests.harness.topics import Topics
from tests.harness.waiting import wait_for

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]


@pytest.fixture
def operator(kafka):
    (operator := Operator(kafka)).wait_until_whole()
    return operator


@pytest.fixture
def rigs(kafka, operator, provider, tmp_path):
    """One for each delivery mode: they share a fault, since each takes long."""
    modes = "at_least_once", "exactly_once"
    for mode in modes:
        (tmp_path / mode).mkdir()
    with (
        Rig(tmp_path / modes[0], kafka.address, provider.url) as one,
        Rig(tmp_path / modes[1], kafka.address, provider.url) as other,
    ):
        for rig, mode in zip((one, other), modes, strict=True):
            limits = {"request_timeout": "7m", "session_timeout": "10m"}
            rig.configure(kafka=limits | {"delivery": mode})
            rig.configure(kafka={"bootstrap_servers": kafka.forwarders[1].address})
            rig.mode = mode
        yield one, other


def ids(rig, count):
    return Counter(record.document["id"] for record in rig.records(count, seconds=120))


def look_from(rig, *nodes):
    rig.topics = Topics(",".join(node.address for node in nodes))


def test_a_frozen_node_is_given_up_though_it_was_all_that_the_worker_knew(
    kafka, operator, rigs, provider
):
    for rig in rigs:
        for topic in (rig.requests, rig.results):
            rig.create(topic, 3)
        rig.start()
        provider.hold(f"{rig.mode} open")
        rig.send(f"{rig.mode} open")
    operator.move_leader(OFFSETS, 1)
    wait_for(lambda: provider.total() == 2)
    kafka.nodes[1].freeze()
    try:
        provider.release()
        operator.wait_until_missed(1)
        for rig in rigs:
            look_from(rig, kafka.nodes[2], kafka.nodes[3])
            for partition in range(3):
                rig.send(f"{rig.mode} {partition}", partition=partition)
            rig.configure(kafka={"bootstrap_servers": kafka.forwarders[2].address})
            rig.start()  # a rebalance, and so new producers
        for rig in rigs:
            assert ids(rig, 4) == Counter(f"{rig.mode} {end}" for end in ("open", 0, 1, 2))
            rig.drained()
            rig.workers[0].ready()
        assert "replicas on broker 1 are not in sync" in rig.command("doctor", "--json").stdout
    finally:
        kafka.nodes[1].thaw()
    assert set(provider.calls.values()) == {1}


def test_heartbeats_and_commits_get_past_connections_that_have_died(kafka, rigs, provider):
    rig = rigs[0]
    rig.configure(kafka={"session_timeout": "15s"})
    provider.hold("open")
    rig.send("open")
    worker = rig.start()
    wait_for(provider.total)
    for forwarder in kafka.forwarders.values():
        forwarder.forget()
    provider.release()
    rig.drained()
    assert (ids(rig, 1), len(worker.events("partitions_assigned"))) == ({"open": 1}, 1)


def test_a_log_that_a_new_leader_has_cut_and_filled_again_loses_no_new_record(
    kafka, operator, rigs, provider
):
    """One worker is stopped meanwhile, and the other only frozen."""

    def send(prefix, count):
        for rig in rigs:
            rig.send(*(f"{rig.mode} {prefix}{n}" for n in range(count)))

    for rig in rigs:
        rig.create(rig.requests, min_insync_replicas=1)
        operator.reassign(rig.requests, 0, [2, 3])
        operator.elect(partitions=[(rig.requests, 0)])
        rig.start()
    send("kept", 20)
    for rig in rigs:
        rig.drained()
    kafka.nodes[3].stop()
    send("cut", 2)
    for rig in rigs:
        rig.drained()
    assert rigs[0].workers[0].stop() == 0
    with rigs[1].workers[0].frozen():
        kafka.nodes[2].stop()
        kafka.start(3)
        operator.wait_until_missed(2)
        operator.elect("UNCLEAN", [(rig.requests, 0) for rig in rigs])
        kafka.start(2)
        for rig in rigs:
            look_from(rig, *kafka.nodes.values())
        send("new", 5)
    rigs[0].start()
    for rig in rigs:
        assert set(ids(rig, 27).values()) == {1}
        (report,) = rig.workers[-1].events("checkpoint_beyond_log")
        assert (report["wanted"], report["resumes_at"]) == (22, 20)
    assert provider.total() == 2 * 27


def test_commands_work_on_three_nodes(rigs, provider):
    rig = rigs[1]
    for topic in (rig.requests, rig.results, rig.failures):
        rig.create(topic, 3)
    rig.intent("Echo", rules=[{"pattern": "^good"}], limits={"attempts": 1})
    rig.start()
    for partition in range(3):
        rig.send(f"bad{partition}", partition=partition)
    rig.records(3)
    provider.respond = lambda text, _: "good"
    findings = json.loads(rig.command("doctor", "--json").stdout)
    assert "Reached 3 brokers." in [finding["message"] for finding in findings]
    assert "fail" not in {finding["status"] for finding in findings}
    assert (
        len(json.loads(rig.command("eval", "Echo", "--from-topic", "--json").stdout)["cases"]) == 3
    )
    assert [json.loads(rig.command("redrive", "--json").stdout)["sent"] for _ in "12"] == [3, 0]
    assert len(rig.records(3, rig.results)) == 3
