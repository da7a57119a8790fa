import json
from collections import Counter

from tests.harness.waiting import wait_for


def test_a_small_tenant_passes_a_backlog_and_a_successor_runs_just_the_rest(
    rig, delivery, provider
):
    backlog = [f"big {n}" for n in range(300)]
    provider.hold(*backlog)
    rig.route(fair=True, concurrency=2)
    rig.send(*backlog, tenant="big", key=str.encode)
    rig.send("small", tenant="small")
    first = rig.start()
    wait_for(lambda: first.metric("intent_queued") == 299 and provider.total() == 2)

    provider.release(*backlog[:2])
    assert rig.documents(3)["small"]["tenant"] == "small"
    wait_for(lambda: provider.total() == 5)
    first.process.terminate()
    wait_for(lambda: first.events("stopping"))
    provider.release()
    assert (first.process.wait(60), provider.total()) == (0, 5)

    rig.route(concurrency=64)
    rig.start()
    rig.drained()
    once_each = Counter([*backlog, "small"])
    assert Counter(one.document["id"] for one in rig.records(301)) == provider.calls == once_each


def test_an_events_tenant_comes_back_with_a_persons_answer(rig, provider):
    event = {"format": "json", "intent": "Count", "input": "event.body", "tenant": "event.org"}
    rig.route(**event, content="none", retry=rig.name("retry"))
    rig.intent("Count", shape={"kind": "primitive", "type": "integer"})
    rig.start()
    rig.topics.produce(rig.requests, {"org": 7, "body": "many"}, None)
    rig.topics.flush()
    (failed,) = rig.documents(1, rig.failures).values()

    answers = rig.folder / "answers.jsonl"
    answers.write_text(json.dumps({"origin": failed["origin"], "input": "many", "expected": 3}))
    redriven = rig.command("redrive", "--answers", answers)
    assert redriven.returncode == 0, redriven.stderr
    (answered,) = rig.documents(1, rig.results).values()
    assert (failed["tenant"], answered["tenant"], answered["value"]) == ("7", "7", 3)
