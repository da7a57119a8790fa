import signal
import threading
from contextlib import ExitStack

import pytest

from tests.harness.provider import Provider
from tests.harness.proxy import (
    END_TXN,
    JOIN_GROUP,
    METADATA,
    OFFSET_FETCH,
    PRODUCE,
    decoded,
    encoded,
)
from tests.harness.rig import Rig
from tests.harness.waiting import wait_for

LEADER_NOT_AVAILABLE, NOT_LEADER = 5, 6


@pytest.fixture(scope="module")
def node(proxy, tmp_path_factory):
    with proxy.node(tmp_path_factory.mktemp("kafka")) as node:
        yield node


@pytest.fixture
def rig(node, proxy, provider, tmp_path):
    """Its workers go through the proxy; what judges them does not."""
    proxy.reset()
    with Rig(tmp_path, node.address, provider.url) as rig:
        rig.configure(kafka={"bootstrap_servers": proxy.address, "request_timeout": "2s"})
        yield rig


def ids(rig, count):
    return sorted(record.document["id"] for record in rig.records(count))


def alive_until(worker, condition):
    def check():
        health = worker.get("/healthz")
        assert health.status_code == 200, health.text
        return condition()

    return wait_for(check)


def troubles(worker, subject):
    return [event for event in worker.events("trouble") if event["subject"].startswith(subject)]


def test_publishing_resumes_without_new_calls_when_a_leader_returns(rig, delivery, proxy, provider):
    worker = rig.start()
    rig.send("before")
    rig.drained()
    name, unknown = rig.results.encode(), rig.results.upper().encode()

    def without_leader(version, body):
        response = decoded(METADATA, version, body)
        for _, topic, _, _, rows, _ in response.topics:
            if topic == rig.results:
                rows[:] = [(LEADER_NOT_AVAILABLE, row[1], -1, *row[3:]) for row in rows]
        return encoded(response)

    def refused(version, body):
        response = decoded(PRODUCE, version, body.replace(unknown, name))
        for _, rows in response.topics if unknown in body else ():
            rows[:] = [(row[0], NOT_LEADER, *row[2:]) for row in rows]
        return encoded(response)

    proxy.responses |= {METADATA: without_leader, PRODUCE: refused}
    # The broker must not store the batch, so that its sequence numbers are spent for nothing.
    proxy.requests[PRODUCE] = lambda frame: frame.replace(name, unknown)
    rig.send("during")
    alive_until(worker, lambda: troubles(worker, "publishing"))
    assert worker.get("/readyz").status_code == 503
    assert ids(rig, 1) == ["before"]

    del proxy.requests[PRODUCE], proxy.responses[METADATA]
    rig.send("after")
    rig.drained()
    assert ids(rig, 3) == ["after", "before", "during"]
    assert provider.calls == {"before": 1, "during": 1, "after": 1}
    worker.ready()


def test_a_failed_read_of_the_offsets_is_tried_again(rig, delivery, proxy, provider):
    rig.send("done", "due")
    rig.topics.commit(rig.group, rig.requests, 0, 1)
    errors = [14, 16] * 3

    def without_rows(version, body):
        if not errors:
            return body
        response = decoded(OFFSET_FETCH, version, body)
        response.topics, response.error_code = [], errors.pop()
        return encoded(response)

    proxy.responses[OFFSET_FETCH] = without_rows
    rig.start()
    rig.drained()
    assert (errors, ids(rig, 1), provider.calls) == ([], ["due"], {"due": 1})


def test_a_lost_reply_to_a_commit_repeats_no_document_and_no_call(rig, proxy, provider):
    rig.configure(kafka={"delivery": "exactly_once"})
    worker = rig.start()
    rig.send("before")
    rig.drained()
    for count, (text, is_cut) in enumerate([("cut", True), ("late", False)], 2):
        over = threading.Event()

        def lose(version, body, is_cut=is_cut, over=over):
            del proxy.responses[END_TXN]
            if not is_cut:
                over.wait(60)

        proxy.responses[END_TXN] = lose
        rig.send(text)
        wait_for(lambda count=count: worker.metric("intent_requests_total") == count)
        over.set()
        assert END_TXN not in proxy.responses
    rig.send("after")
    rig.drained()
    assert ids(rig, 4) == ["after", "before", "cut", "late"]
    assert provider.calls == {"before": 1, "cut": 1, "late": 1, "after": 1}


def test_two_workers_that_stop_together_publish_what_they_paid_for(rig, delivery, proxy, provider):
    rig.configure(shutdown_timeout="30s")
    rig.create(rig.requests, 2)
    workers = rig.start(), rig.start()
    wait_for(lambda: all(len(worker.partitions()) == 1 for worker in workers))
    provider.hold("0", "1")
    for partition in (0, 1):
        rig.send(str(partition), partition=partition)
    wait_for(lambda: provider.total() == 2)
    first, second = sorted(workers, key=lambda worker: worker.partitions())
    joining, may_join = threading.Event(), threading.Event()

    def delayed(version, body):
        joining.set()
        may_join.wait(60)
        return body

    proxy.responses[JOIN_GROUP] = delayed
    for worker in workers:
        worker.signal(signal.SIGTERM)
    wait_for(lambda: all(worker.events("stopping") for worker in workers))
    provider.release("0")
    assert first.process.wait(60) == 0
    wait_for(joining.is_set)
    provider.release("1")
    wait_for(lambda: second.metric("intent_in_flight") == 0)
    may_join.set()
    assert second.process.wait(60) == 0
    assert (ids(rig, 0), rig.topics.lag(rig.group, rig.requests)) == (["0", "1"], 0)


@pytest.mark.slow
def test_a_worker_rejoins_when_the_broker_restarts_during_its_join(rig, node, proxy, provider):
    def kill_the_broker(version, body):
        if decoded(JOIN_GROUP, version, body).error_code:  # only asks for a member id
            return body
        del proxy.responses[JOIN_GROUP]
        node.kill()
        return None

    rig.send("waiting")
    rig.create(rig.results)
    rig.create(rig.failures)
    proxy.responses[JOIN_GROUP] = kill_the_broker
    worker = rig.launch()
    try:
        alive_until(worker, lambda: troubles(worker, "group"))
        assert worker.partitions() is None
    finally:
        node.kill()
        node.start()
    alive_until(worker, lambda: worker.get("/readyz").is_success)
    assert (ids(rig, 1), provider.calls) == (["waiting"], {"waiting": 1})


@pytest.mark.slow
def test_workers_stop_and_start_while_the_broker_is_down_and_lose_nothing(node, tmp_path):
    """Both delivery modes share one outage, since a restart is slow."""
    with ExitStack() as stack:
        provider = stack.enter_context(Provider())
        rigs = {}
        for mode in ("at_least_once", "exactly_once"):
            (tmp_path / mode).mkdir()
            rig = rigs[mode] = stack.enter_context(Rig(tmp_path / mode, node.address, provider.url))
            rig.configure(kafka={"delivery": mode}, shutdown_timeout="10s")
            provider.hold(mode)
            rig.send(mode)
        leavers = [rig.start() for rig in rigs.values()]
        wait_for(lambda: provider.total() == 2)
        node.kill()
        try:
            provider.release()
            for worker in leavers:
                wait_for(lambda worker=worker: worker.metric("intent_in_flight") == 0)
                worker.signal(signal.SIGTERM)
            for worker in leavers:
                assert worker.process.wait(60) == 0
                # Absent if the timer of last resort had to end the process.
                assert [e["left_for_the_next_worker"] for e in worker.events("stopped")] == [1]
            successors = [rig.launch() for rig in rigs.values()]
            for worker in successors:
                alive_until(worker, lambda worker=worker: troubles(worker, "kafka"))
                assert f"no Kafka broker answers at {node.address}" in worker.get("/readyz").text
        finally:
            node.start()
        for mode, rig in rigs.items():
            assert ids(rig, 1) == [mode]
            rig.drained()
        assert provider.calls == {"at_least_once": 2, "exactly_once": 2}
