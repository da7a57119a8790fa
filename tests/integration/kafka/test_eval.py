import json

from confluent_kafka import Producer

from tests.harness.odd_records import produce_with_a_broken_header_key


def test_real_requests_and_events_are_sampled_and_no_offset_moves(rig, provider):
    events = rig.name("events")
    picks = {"intent": "Event", "when": "event.kind == 'new'", "input": "event.body"}
    rig.route("events", requests=events, format="json", **picks)
    rig.intent("Echo", version=2, prompt="{{ input | replace('r3', 'other') }}", enabled=False)
    rig.intent("Event")
    rig.create(rig.requests, partitions=3)
    rig.create(events)
    rig.send("r0", "r1", "r2", partition=0, deadline="2001-01-01T00:00:00Z")
    rig.send("r3", "r4", partition=1, version="1")
    rig.send("foreign", partition=1, intent="Other")
    rig.topics.produce(rig.requests, b"not JSON", partition=1)
    odd = b'{"kind": "new", "body": "odd"}'
    produce_with_a_broken_header_key(rig.topics.address, events, odd)
    for event in ({"kind": "old", "body": "no"}, None, {"kind": "new", "body": "yes"}):
        rig.topics.produce(events, event)
    rig.topics.flush()
    writer = Producer(rig.topics.options | {"transactional.id": rig.group})
    writer.init_transactions(60)
    writer.begin_transaction()
    writer.produce(events, b'{"kind": "new", "body": "aborted"}')
    writer.flush(60)
    writer.abort_transaction(60)
    rig.topics.commit(rig.group, rig.requests, 0, 1)
    offsets = rig.topics.committed(rig.group, rig.requests)

    def sampled(*arguments):
        ran = rig.command("eval", *arguments, "--from-topic", "--json")
        assert ran.returncode == 0, ran.stderr
        report = json.loads(ran.stdout)
        return [case["input"] for case in report["cases"]], report["differences"]

    assert sampled("Echo@1", "Echo@2") == (["r0", "r1", "r2", "r3", "r4"], ["r3"])
    few, _ = sampled("Echo", "--sample", 2, "--window", 3)
    assert len(set(few) & {"r0", "r1", "r2", "r4"}) == len(few) == 2
    assert sampled("Event") == (["odd", "yes"], [])
    assert rig.topics.committed(rig.group, rig.requests) == offsets
