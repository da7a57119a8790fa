import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from worker.kafka.client.errors import BrokerError, InvalidRecordError, TooLargeError
from worker.kafka.consuming.partition import Job, Partition
from worker.kafka.publishing.limits import TopicLimits
from worker.kafka.publishing.rounds import Round
from worker.records.documents import AuditRecord, Document
from worker.records.record import TopicPartition
from worker.records.routes import RouteSettings
from worker.runtime.result import Failure, Origin, Result

ROUTE = RouteSettings(requests="in", results="ok", failures="failed", audit="audit")
TOO_LARGE = TooLargeError("too large")


def document(offset=0, key=b"k", success=True, size=0):
    result = Result(
        id=str(offset),
        success=success,
        failure=None if success else Failure("refused", "no"),
        context="c" * size,
        origin=Origin("in", 0, offset),
    )
    return Document(result, key, [], ROUTE)


def partition_for(topic, key):
    return key[0] % 2 if key else 0


REQUESTS = st.tuples(
    st.sampled_from([b"a", b"a", b"b", b"c", None]),
    st.booleans(),
    st.sampled_from([0, 0, 400, 1200, 5000]),
    st.booleans(),
)


@pytest.mark.parametrize("atomic", [False, True])
@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(requests=st.lists(REQUESTS, max_size=30), chance=st.randoms(use_true_random=True))
def test_each_document_is_published_once_and_after_its_keys_earlier_ones(atomic, requests, chance):
    takes = {"ok": 3000, "failed": 1000, "audit": 2000}
    partition, limits, running, published = (
        Partition(TopicPartition("in", 0)),
        TopicLimits(),
        [],
        [],
    )
    for offset, (key, *_) in enumerate(requests):
        running.append(Job(partition, offset, key, 0, 0))
        partition.add(running[-1])
    chance.shuffle(running)

    for _ in range(1000):
        if not partition.progress.open:
            break
        while running and chance.random() < 0.7:
            job = running.pop()
            key, success, size, critical = requests[job.offset]
            job.documents = [document(job.offset, key, success, size)]
            job.documents += [AuditRecord.of(job.documents[0], "request")] * critical
            partition.mark_ready(job)
        round_ = Round(partition.ready.values(), partition_for, limits, atomic=atomic)
        accepted = []
        for (topic, _), batch in chance.sample([*round_.batches.items()], len(round_.batches)):
            if sum(one.size for one in batch) > takes[topic]:
                assert limits.learn(topic, batch, TOO_LARGE)
            elif chance.random() < 0.8:
                accepted.append(batch)
        if atomic and len(accepted) < len(round_.batches):
            continue
        for batch in accepted:
            for one in batch:
                one.acknowledged = True
                published.append((one.key, one.topic, one.result.origin.offset))
        for job in round_.jobs:
            if all(one.acknowledged for one in job.documents):
                partition.remove(job)

    results = [entry for entry in published if entry[1] != "audit"]
    assert sorted(offset for *_, offset in results) == list(range(len(requests)))
    assert len(published) - len(results) == sum(critical for *_, critical in requests)
    for key in (b"a", b"b", b"c"):
        for topics in [["ok"], ["failed"]] if atomic else [["ok", "failed"]]:
            offsets = [n for k, topic, n in results if k == key and topic in topics]
            assert offsets == sorted(offsets)
    small = {n for n, (_, success, size, _) in enumerate(requests) if success and size < 2000}
    assert {n for _, topic, n in results if topic == "ok"} == small


def test_a_topic_that_takes_no_stub_is_a_trouble_and_is_used_in_full_once_raised():
    limits, stub = TopicLimits(), document(key=None, success=False)
    stub.shed(0)
    assert not limits.learn("failed", [stub], TOO_LARGE)
    assert limits.room("failed") == 32 * 1024 * 1024


@pytest.mark.parametrize(("error", "key"), [(InvalidRecordError, b"in-0-7"), (BrokerError, None)])
def test_only_an_invalid_record_refusal_gives_keyless_documents_a_key(error, key):
    limits, keyless = TopicLimits(), document(7, None)
    assert limits.learn("ok", [keyless], error("refused")) == bool(key)
    limits.fit(keyless)
    assert keyless.key == key
