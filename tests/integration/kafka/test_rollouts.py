import asyncio

from tests.harness.waiting import wait_for


def answer_with_shadows(text, body):
    if body["model"] != "next":
        return text
    return asyncio.Event().wait() if text == "hangs" else text.replace("differs", "other")


def test_a_canary_goes_by_key_and_the_retry_topic_holds_requests(rig):
    retry = rig.name("retry")
    rig.route(format="text", intent="T", retry=retry, start="2020-01-01T00:00:00Z")
    rig.intent("T")
    canary = rig.intent("T", version=2, rollout={"canary": 30})
    worker = rig.start()
    for n in range(20):
        rig.topics.produce(rig.requests, b"event", f"k{n}")
        rig.topics.produce(retry, {"id": f"k{n}", "intent": "T", "input": "again"})

    records = rig.records(40, rig.results)
    taken = {
        (record.document["value"], record.key or record.document["id"].encode())
        for record in records
        if record.document["intent"]["version"] == "2"
    }
    keys = b"k1", b"k6", b"k9", b"k11", b"k16"
    assert taken == {(value, key) for value in ("event", "again") for key in keys}
    rig.drained(retry)

    canary.unlink()
    wait_for(lambda: worker.metric("intent_catalog_reloads_total"), "the reload")
    rig.topics.produce(rig.requests, b"later", "k1")
    (later,) = (d for d in rig.documents(41, rig.results).values() if d["value"] == "later")
    assert later["intent"]["version"] == "1"


def test_a_shadow_shows_on_its_topic_alone_and_holds_up_nothing(rig, provider):
    shadow = rig.name("shadow")
    rig.configure(kafka={"delivery": "exactly_once"})
    rig.route(shadow=shadow)
    rig.intent("Echo", version=2, model="next", rollout={"shadow": 100})
    provider.respond = answer_with_shadows
    worker = rig.start()
    rig.send("hangs", "same", "differs", key="dana")

    rig.drained()
    records = rig.records(2, shadow)
    assert sorted(
        (r.key, d["id"], d["agreed"], d["live"]["value"], d["shadow"]["value"])
        for r in records
        for d in [r.document]
    ) == [(b"dana", "differs", False, "differs", "other"), (b"dana", "same", True, "same", "same")]
    assert [r.document["intent"]["version"] for r in rig.records(3)] == ["1", "1", "1"]
    assert not worker.metric("intent_requests_total", version="2")
    wait_for(lambda: provider.calls["hangs"] > 1, "the shadow's call")
    assert (provider.calls["hangs"], worker.stop()) == (2, 0)


def test_a_missing_shadow_topic_harms_nothing(rig):
    rig.route(shadow=rig.name("shadow"))
    rig.intent("Echo", version=2, rollout={"shadow": 100})
    # The broker makes topics on first use, but none that differs from another only in . and _
    for topic in (rig.requests, rig.results, rig.failures, f"{rig.group}_shadow"):
        rig.create(topic)
    worker = rig.launch().ready()
    rig.send("one")

    dropped = wait_for(lambda: worker.events("comparisons_dropped"), "the warning", 20)
    assert f"cannot use the topic {rig.name('shadow')}" in dropped[0]["cause"]
    rig.send("two")
    rig.drained()
    assert (sorted(rig.documents(2)), worker.get("/readyz").status_code) == (["one", "two"], 200)
    assert worker.stop() == 0
