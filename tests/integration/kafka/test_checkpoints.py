import random
from collections import Counter
from json import dumps

import pytest
from confluent_kafka import Producer, TopicPartition

from tests.harness.waiting import wait_for
from worker.kafka.consuming.checkpoint import Checkpoint


def stored(rig):
    offset, _ = rig.topics.committed(rig.group, rig.requests)[0]
    checkpoint = Checkpoint.decode(offset, rig.topics.metadata(rig.group, rig.requests)[0])
    return Checkpoint(checkpoint.frontier, checkpoint.unfinished)


@pytest.mark.slow
def test_more_stragglers_than_a_checkpoint_can_list_lose_nothing(rig, provider, delivery):
    """Under exactly_once the documents that it cannot record wait; else they are repeated."""
    texts, size = [f"r{n}" for n in range(1500)], 128
    # Scattered at random: stragglers in any pattern deflate to a checkpoint that fits.
    offsets = sorted(random.Random(1).sample(range(len(texts)), 300))
    assert len(Checkpoint.of(len(texts), offsets).encode()) > 2 * size
    stuck = {texts[n] for n in offsets}
    finished = set(texts) - stuck
    rig.configure(kafka={"max_checkpoint_size": size, "session_timeout": "3s"})
    rig.route(concurrency=400)
    provider.hold(*stuck)
    first = rig.start()
    rig.send(*texts)
    wait_for(lambda: provider.total() == len(texts))
    wait_for(lambda: first.metric("intent_in_flight") == len(stuck))
    if delivery == "at_least_once":
        rig.records(len(finished))
    wait_for(lambda: len(rig.topics.metadata(rig.group, rig.requests).get(0, "")) > size // 2)

    # A last commit may land after the kill, so look only once a successor has taken over.
    first.kill()
    provider.hold(*texts)
    rig.start()
    wait_for(lambda: provider.total() > len(texts))
    left = stored(rig)
    recorded = {texts[n] for n in range(left.frontier) if n not in left.unfinished}
    published = rig.documents(len(recorded)).keys()
    assert len(left.encode()) <= size
    assert set() < recorded < finished
    assert published == (recorded if delivery == "exactly_once" else finished)

    provider.release()
    rig.drained()
    ids = Counter(record.document["id"] for record in rig.records(len(texts)))
    assert ids == Counter([*texts, *published - recorded])
    assert provider.calls == Counter([*texts, *set(texts) - recorded])


def test_gaps_in_the_log_behind_a_held_record_survive_a_kill(rig, provider, delivery):
    rig.configure(kafka={"session_timeout": "3s"})
    provider.hold("r0", "r6")
    first = rig.start()
    producer = Producer(rig.topics.options | {"transactional.id": rig.name("input")})
    producer.init_transactions(30)
    for n in range(12):  # a marker after each record, and every third one aborted
        producer.begin_transaction()
        producer.produce(rig.requests, dumps({"id": f"r{n}", "intent": "Echo", "input": f"r{n}"}))
        producer.flush(30)
        (producer.abort_transaction if n % 3 == 2 else producer.commit_transaction)(30)
    wait_for(lambda: rig.topics.committed(rig.group, rig.requests)[0] == (0, 24))
    wait_for(lambda: stored(rig) == Checkpoint(24, (0, 12)))

    first.kill()
    provider.release()
    rig.start()
    rig.drained()
    texts = [f"r{n}" for n in range(12) if n % 3 != 2]
    assert Counter(record.document["id"] for record in rig.records()) == Counter(texts)
    assert provider.calls == Counter([*texts, "r0", "r6"])


def test_records_deleted_under_a_checkpoint_are_reported_and_passed(rig, provider, delivery):
    rig.send(*"abcdef")
    rig.topics.commit(rig.group, rig.requests, 0, 0, Checkpoint(5, (0, 3)).encode())
    for answer in rig.topics.admin.delete_records([TopicPartition(rig.requests, 0, 2)]).values():
        answer.result()
    worker = rig.start()
    rig.drained()
    assert provider.calls == Counter("df")
    (report,) = worker.events("records_deleted_unread")
    assert (report["wanted"], report["first"]) == (0, 2)


def test_a_checkpoint_beyond_the_log_starts_it_again(rig, provider, delivery):
    rig.send(*"ab")
    rig.topics.commit(rig.group, rig.requests, 0, 50, Checkpoint(50).encode())
    worker = rig.start()
    assert rig.documents(2).keys() == set("ab")
    rig.drained()
    assert worker.events("checkpoint_beyond_log")[0]["end"] == 2


def test_an_unreadable_checkpoint_halts_exactly_once_and_is_replayed_otherwise(rig, delivery):
    for topic, partitions in ((rig.requests, 2), (rig.results, 1), (rig.failures, 1)):
        rig.create(topic, partitions)
    rig.send("a", "b", partition=0)
    rig.send("other", partition=1)
    rig.topics.commit(rig.group, rig.requests, 0, 1, "iw1:damaged")
    worker = rig.launch()
    if delivery == "at_least_once":
        assert rig.documents(2).keys() == {"b", "other"}
        assert worker.events("checkpoint_unreadable")
    else:
        wait_for(lambda: "halted at offset 1" in worker.get("/readyz").text)
        assert rig.documents(1).keys() == {"other"}
        assert (worker.get("/readyz").status_code, worker.get("/healthz").status_code) == (503, 200)
