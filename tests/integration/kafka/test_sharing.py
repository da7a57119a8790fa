"""Shared runs, through a worker process and Kafka."""

from collections import Counter

from tests.harness.waiting import wait_for


def test_fifty_identical_records_make_one_call_and_keep_no_other_record_waiting(any_rig, provider):
    rig = any_rig
    rig.configure(memory={"kind": "local"})
    rig.route(concurrency=2)
    provider.hold("same")
    rig.send(*map(str, range(50)), input="same")
    rig.send("other")
    worker = rig.start()
    wait_for(lambda: worker.metric("intent_waiting", reason="shared") == 49, "all to be read")
    wait_for(lambda: provider.calls["other"], "the other record's call")
    provider.release()
    documents = rig.documents(51).values()
    assert provider.calls == {"same": 1, "other": 1}
    assert Counter((d["value"], d["usage"]["model_calls"]) for d in documents) == {
        ("same", 1): 1,
        ("same", 0): 49,
        ("other", 1): 1,
    }
    assert len({tuple(d["origin"].values()) for d in documents}) == 51
    wait_for(lambda: worker.metric("intent_memory_hits_total") == 49, "the counts")
    assert worker.metric("intent_model_calls_total", status="ok") == 2
