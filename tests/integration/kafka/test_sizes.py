import json

from confluent_kafka import Producer

from tests.harness.odd_records import produce_with_a_broken_header_key
from tests.harness.waiting import wait_for


def request(text, **fields):
    return json.dumps({"id": text, "intent": "Echo", "input": text, **fields}).encode()


def outcomes(records):
    return {r.document["origin"]["offset"]: r.headers["intent.outcome"].decode() for r in records}


def test_documents_shed_only_what_they_must_and_their_neighbours_nothing(rig, delivery, provider):
    rig.create(rig.results, 2, max_message_bytes=4000)
    rig.create(rig.failures, 2, max_message_bytes=2000)
    answers = {"reply": "r" * 2500, "value": "v" * 9000}
    provider.respond = lambda text, body: answers.get(text, text)
    headers = [("traceparent", b"t"), ("baggage", b"b" * 50_000)]
    for value, key, options in [
        (request("reply"), b"k", {}),
        (request("request", intent="Nope", input="i" * 9000), b"k", {}),
        (request("value"), b"k", {}),
        (request("key"), b"K" * 50_000, {}),
        (request("headers"), b"k", {"headers": headers}),
        (request("é" * 1000), b"k", {}),
    ]:
        rig.create(rig.requests)
        rig.topics.produce(rig.requests, value, key, **options)
    neighbours = [f"n{n}" for n in range(30)]
    rig.send(*neighbours, key=lambda text: text[-1].encode())
    worker = rig.start()
    rig.drained()

    records = sorted(rig.records(36), key=lambda record: record.document["origin"]["offset"])
    assert len(records) == 36
    reply, failed, value, key, headed, long_id, *rest = records
    assert list(outcomes(records[:6]).values()) == [
        *("success", "unknown_intent", "too_large", "too_large", "success", "too_large")
    ]
    assert reply.document["value"] == answers["reply"]
    assert reply.document["attempts"][0]["reply"] is None
    assert "request" not in failed.document
    assert (value.topic, value.key, value.document["id"]) == (rig.failures, b"k", "value")
    assert rig.results in value.document["failure"]["summary"]
    assert (key.key, key.document["id"]) == (None, "key")
    assert (headed.headers["traceparent"], "baggage" in headed.headers) == (b"t", False)
    assert (long_id.key, long_id.document["id"]) == (b"k", f"{rig.requests}-0-5")
    assert [record.document["attempts"][0]["reply"] for record in rest] == neighbours
    assert set(provider.calls.values()) == {1}
    wait_for(lambda: worker.metric("intent_requests_total", outcome="too_large") == 3)
    assert worker.events("trouble") == []


def test_a_compacted_topic_gets_the_origin_as_key_where_the_request_had_none(rig, delivery):
    for topic in (rig.results, rig.failures):
        rig.create(topic, cleanup_policy="compact")
    rig.send("keyless")
    rig.send("keyed", key=b"k")
    rig.send("failed", intent="Nope")
    rig.start()
    assert {
        record.document["id"]: record.key.decode() for record in rig.records(3, seconds=20)
    } == {
        "keyless": f"{rig.requests}-0-0",
        "keyed": "k",
        "failed": f"{rig.requests}-0-2",
    }
    rig.drained()


def test_no_codec_size_or_header_blocks_a_partition(rig):
    rig.create(rig.requests)
    rig.route(max_request_bytes=5000, forward_headers="*")
    odd = [("null", None), ("intent.outcome", b"forged")]
    expected = []
    for codec in ("none", "gzip", "snappy", "lz4", "zstd"):
        options = {"compression.type": codec, "message.max.bytes": 10**8, "batch.size": 10**8}
        producer = Producer(rig.topics.options | options | {"linger.ms": 5000})
        producer.list_topics(rig.requests, 30)
        huge = 40_000_000 if codec in ("gzip", "zstd") else 5001
        producer.produce(rig.requests, request(codec).ljust(5000))
        producer.produce(rig.requests, b" " * huge, b"huge")
        producer.produce(rig.requests, request("odd"), b"odd", headers=odd)
        producer.produce(rig.requests, b"[" * 65 + b"]" * 65)
        assert producer.flush(60) == 0
        expected += ["success", "too_large", "success", "invalid_request"]
    rig.start()
    rig.drained()

    records = rig.records(20)
    assert outcomes(records) == dict(enumerate(expected))
    for record in records:
        failure = record.document["failure"]
        if not failure:
            assert record.key is None or record.headers["null"] is None
        elif failure["reason"] == "too_large":
            assert record.key == b"huge"
            assert "max_request_bytes is 5,000" in failure["summary"]
        else:
            assert "limit of 64" in failure["summary"]


def test_a_header_key_that_is_not_utf8_costs_neither_its_record_nor_the_others(rig, provider):
    rig.create(rig.requests)
    rig.route(forward_headers="*")
    for codec in (0, 1):
        before, odd, after = (request(f"{name} {codec}") for name in ("before", "odd", "after"))
        produce_with_a_broken_header_key(
            rig.topics.address, rig.requests, odd, [before], [after], codec
        )
    rig.start()
    rig.drained()
    records = rig.records(6)
    assert outcomes(records) == dict.fromkeys(range(6), "success")
    assert sum("\ufffd" in record.headers for record in records) == 2
    assert provider.total() == 6
