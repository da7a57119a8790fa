"""A broker with the limits of Azure's Event Hubs, quotas, and a process with limits of its own."""

import json
import os
import random
import resource
import subprocess

import pytest

from tests.harness.proxy import FETCH, PRODUCE, decoded, encoded
from tests.harness.rig import Rig
from tests.harness.waiting import wait_for


@pytest.fixture(scope="module")
def node(proxy, tmp_path_factory):
    limits = {"socket.request.max.bytes": 1_046_528, "offset.metadata.max.bytes": 1024}
    with proxy.node(tmp_path_factory.mktemp("kafka"), limits) as node:
        yield node


@pytest.fixture
def rig(node, proxy, provider, tmp_path):
    proxy.reset()
    with Rig(tmp_path, node.address, provider.url) as rig:
        yield rig


def outcomes(rig, count):
    return sorted((r.document["id"], r.headers["intent.outcome"]) for r in rig.records(count))


def test_no_request_is_too_large_for_a_broker_that_just_hangs_up(rig, provider, delivery):
    rig.create(rig.results, 8, max_message_bytes=10_000_000)
    rig.route(audit=rig.name("audit"))
    rig.intent("Pay", level="critical")
    sizes = {"huge": 1_500_000, "audited": 350_000}
    provider.respond = lambda text, _: "x" * sizes.get(text, 100_000)
    texts = [f"r{n:02}" for n in range(20)]
    provider.hold(*texts)
    worker = rig.start()
    rig.send(*texts, key=str.encode)
    wait_for(lambda: provider.total() == 20)
    provider.release()
    rig.drained()
    rig.send("audited", intent="Pay")
    rig.send("huge")
    rig.drained()
    expected = [("audited", b"success"), ("huge", b"too_large"), *((t, b"success") for t in texts)]
    assert outcomes(rig, 22) == expected
    assert (set(provider.calls.values()), worker.events("trouble")) == ({1}, [])


def test_lost_answers_do_not_make_a_size_too_large_that_was_taken_before(rig, proxy, provider):
    def lose(version, body):
        return None if rig.results.encode() in body and next(losses, None) else body

    rig.configure(kafka={"bootstrap_servers": proxy.address})
    provider.respond = lambda text, _: "x" * (100_000 if text == "a" else 90_000)
    rig.start()
    rig.send("a")
    rig.drained()
    losses, proxy.responses[PRODUCE] = iter([True] * 12), lose
    rig.send("b")
    rig.drained()
    assert {record.document["attempts"][0]["reply"][0] for record in rig.records(2)} == {"x"}


@pytest.mark.slow
def test_checkpoints_shrink_to_what_the_broker_takes(rig, provider, delivery):
    texts = [f"r{n}" for n in range(6000)]
    provider.hold(*random.Random(1).sample(texts, 1800))
    rig.route(concurrency=2500)
    rig.configure(providers={"default": {"max_concurrency": 2500}})
    worker = rig.start()
    rig.send(*texts)
    wait_for(lambda: worker.events("checkpoint_too_large"))
    provider.release()
    rig.drained()
    assert (len(rig.records(6000)), provider.total()) == (6000, 6000)


@pytest.mark.parametrize("api", [PRODUCE, FETCH])
def test_nothing_of_its_kind_is_sent_while_a_broker_throttles(rig, proxy, provider, api):
    """For longer than the test lasts, and than a request may take."""

    def throttled(version, body):
        response = decoded(api, version, body)
        response.throttle_time_ms = 3_600_000
        return encoded(response)

    rig.configure(kafka={"bootstrap_servers": proxy.address, "request_timeout": "3s"})
    proxy.responses[api] = throttled
    rig.send("first")
    worker = rig.start()
    rig.drained()
    rig.send("second")
    heartbeats = proxy.answered[12]
    wait_for(lambda: proxy.answered[12] > heartbeats + 4)
    wait_for(lambda: worker.metric("intent_consumer_lag") == 1)
    assert (proxy.answered[api], len(rig.records())) == (1, 1)
    assert worker.metric("intent_throttled_seconds_total") == 3600
    assert (len(worker.events("throttled")), worker.events("trouble")) == (1, [])


@pytest.mark.parametrize("closed", [False, True])
def test_a_standard_error_that_nobody_reads_stops_nothing(rig, closed):
    rig.send(*map(str, range(1000)))
    options = {"preexec_fn": lambda: os.close(2)} if closed else {"stderr": subprocess.PIPE}
    worker = rig.launch(**options)
    rig.drained()
    assert worker.stop() == 0
    if not closed:
        with worker.process.stderr as lines:
            assert json.loads(lines.readline())["event"]


def test_calls_leave_descriptors_for_the_probes_and_for_kafka(rig, provider):
    texts = [*map(str, range(600))]
    provider.hold(*texts)
    rig.route(concurrency=2000)
    worker = rig.start(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256)))
    rig.send(*texts)
    wait_for(lambda: worker.metric("intent_provider_waiting") == 600 - 192)
    assert worker.events("max_concurrency_lowered")[0]["providers"] == {"default": 192}
    assert worker.get("/healthz").status_code == 200
    provider.release()
    rig.drained()
    assert worker.metric("intent_model_calls_total") == provider.total() == 600
