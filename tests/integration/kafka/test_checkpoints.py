from collections import Counter

from tests.harness.waiting import wait_for


def test_more_stragglers_than_a_checkpoint_can_list_lose_nothing(rig, provider, delivery):
    """Under exactly_once the documents that it cannot record wait; else they may be repeated."""
    texts = [f"r{n}" for n in range(1500)]
    stuck = [text for n, text in enumerate(texts) if pow(n, 3, 101) < 20]
    rig.configure(kafka={"max_checkpoint_size": 128, "session_timeout": "3s"})
    rig.route(concurrency=400)
    provider.hold(*stuck)
    first = rig.start()
    rig.send(*texts)
    wait_for(lambda: provider.total() == len(texts))
    wait_for(lambda: len(rig.topics.metadata(rig.group, rig.requests)[0]) > 40)

    first.kill()
    provider.release()
    rig.start()
    rig.drained()
    ids = Counter(record.document["id"] for record in rig.records())
    assert ids.keys() == set(texts)
    assert (max(ids.values()) == 1) == (delivery == "exactly_once")
