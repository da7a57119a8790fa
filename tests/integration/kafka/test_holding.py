"""Wrong settings, pauses and outages, through a worker process and Kafka."""

from collections import Counter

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
