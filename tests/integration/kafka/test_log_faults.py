import json

from confluent_kafka import Producer


def test_transaction_markers_and_aborted_requests_leave_no_lag(rig, provider, delivery, cluster):
    rig.start()
    producer = Producer({"bootstrap.servers": cluster.address, "transactional.id": rig.name("in")})
    producer.init_transactions(30)
    for text in ("first", "aborted", "last"):
        producer.begin_transaction()
        producer.produce(rig.requests, json.dumps({"id": text, "intent": "Echo", "input": text}))
        producer.flush(30)
        (producer.abort_transaction if text == "aborted" else producer.commit_transaction)(30)
    assert rig.documents(2).keys() == {"first", "last"}
    rig.drained()
    assert rig.topics.committed(rig.group, rig.requests) == {0: (6, 6)}
    assert provider.calls == {"first": 1, "last": 1}
