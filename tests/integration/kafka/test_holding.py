"""Wrong settings, pauses and outages, through a worker process and Kafka."""

from collections import Counter

import pytest

from tests.harness.provider import failure
from tests.harness.waiting import wait_for


def outcomes(documents):
    return Counter(
        d["failure"]["reason"] if d["failure"] else "success" for d in documents.values()
    )


def refuse(text, body):
    if "temperature" in body:
        return failure(400, "`temperature` is deprecated for this model.")
    if text.startswith("long"):
        return failure(400, "This model's maximum context length is 8192 tokens.")
    return failure(503, "overloaded") if body["model"] == "down" else text


def test_a_refused_parameter_costs_four_of_2000_requests_and_needs_no_restart(rig, provider):
    provider.respond = refuse
    rig.intent("Echo", params={"temperature": 0})
    rig.create(rig.requests, partitions=2)
    rig.send(*map(str, range(2000)))
    worker = rig.start()
    wait_for(lambda: worker.metric("intent_waiting", reason="held") >= 1995, "requests to wait")
    assert worker.metric("intent_held") == 1
    assert "temperature" in worker.events("intent_held")[0]["cause"]
    rig.intent("Echo")
    assert outcomes(rig.documents(2000)) == {"success": 1996, "provider_error": 4}

    rig.send(*(f"long {n}" for n in range(10)))
    assert outcomes(rig.documents(2010))["provider_error"] == 14
    assert len(worker.events("intent_held")) == 1


def test_other_intents_go_on_beside_an_outage_and_a_pause(rig, provider):
    provider.respond = refuse
    rig.intent("Down", model="down")
    rig.intent("Resting", paused=True)
    rig.route(concurrency=4)
    for n in range(20):
        rig.send(f"down {n}", intent="Down")
        rig.send(f"resting {n}", intent="Resting")
        rig.send(f"echo {n}")
    worker = rig.start()
    assert set(rig.documents(20)) == {f"echo {n}" for n in range(20)}
    assert (worker.metric("intent_waiting", reason="paused"), worker.metric("intent_paused")) == (
        20,
        1,
    )
    rig.intent("Down")
    rig.intent("Resting")
    assert outcomes(rig.documents(60)) == {"success": 60}
    rig.drained()


@pytest.mark.parametrize("delivery", ["at_least_once", "exactly_once"])
def test_held_requests_outlast_a_rebalance_and_a_stop_in_key_order(rig, provider, delivery):
    provider.respond = refuse
    rig.configure(kafka={"delivery": delivery})
    rig.route(concurrency=8)
    rig.intent("Wrong", params={"temperature": 0})
    rig.create(rig.requests, partitions=4)
    for n in range(120):
        rig.send(str(n), key=f"k{n % 8}", partition=n % 4, intent="Echo" if n % 3 else "Wrong")
    first = rig.start()
    wait_for(lambda: first.metric("intent_waiting", reason="held") >= 30, "requests to wait")
    second = rig.start()
    wait_for(lambda: second.events("intent_held"), "the second worker to hold")
    assert first.stop() == 0
    rig.intent("Wrong")
    rig.drained()
    records = rig.records(120)
    assert sorted(int(record.document["id"]) for record in records) == list(range(120))
    assert outcomes(rig.documents())["success"] >= 112
    succeeded = [int(record.document["id"]) for record in rig.records(0, rig.results)]
    for key in range(8):
        of_key = [n for n in succeeded if n % 8 == key]
        assert of_key == sorted(of_key)
