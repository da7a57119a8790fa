import asyncio
import random

import pytest

from tests.harness.provider import failure
from tests.harness.waiting import wait_for


def test_a_keys_documents_wait_for_its_first_while_their_calls_overlap(rig, delivery, provider):
    loose = {part: rig.name(f"loose.{part}") for part in ("requests", "results", "failures")}
    rig.route("loose", ordering="none", **loose)
    provider.hold("first", "keyless first", "loose first")
    rig.start()
    rig.send("first", "second", key=b"k")
    rig.send("failed", key=b"k", intent="Nope")
    rig.send("last", key=b"k")
    rig.send("other", key=b"other")
    rig.send("keyless first", "keyless second")
    for text in ("loose first", "loose second"):
        rig.topics.produce(loose["requests"], {"id": text, "intent": "Echo", "input": text}, b"k")
    wait_for(lambda: provider.total() == 8)

    assert set(rig.documents(1, loose["results"])) == {"loose second"}
    assert set(rig.documents(2)) == {"other", "keyless second"}
    provider.release()
    records = rig.records(7)
    keyed = [r.document["id"] for r in records if (r.key, r.topic) == (b"k", rig.results)]
    assert keyed == ["first", "second", "last"]


def test_order_holds_for_a_hot_key_among_others_across_successes_and_failures(
    rig, delivery, provider
):
    chance = random.Random(4)
    keys = {str(n): chance.choice([b"hot", b"hot", b"%d" % (n % 20)]) for n in range(400)}

    async def respond(text, body):
        await asyncio.sleep(chance.random() / 10)
        return failure(400) if int(text) % 9 == 0 else text

    provider.respond = respond
    rig.create(rig.requests, 3)
    for topic in (rig.results, rig.failures):
        rig.create(topic, 2, message_timestamp_type="LogAppendTime")
    rig.send(*keys, key=keys.get)
    rig.start()
    rig.drained()

    records = rig.records(400)
    assert len(records) == 400
    for key in set(keys.values()):
        own = [record for record in records if record.key == key]
        for topic in (rig.results, rig.failures):
            numbers = [int(record.document["id"]) for record in own if record.topic == topic]
            assert numbers == sorted(numbers)
        if delivery == "at_least_once":  # a transaction shows both topics' records at once
            times = [r.timestamp for r in sorted(own, key=lambda r: int(r.document["id"]))]
            assert times == sorted(times)


@pytest.mark.parametrize("bound", [{"max_held": 5}, {"max_bytes": 14_000}], ids=str)
def test_a_route_stops_taking_while_documents_pile_up_behind_a_slow_request(rig, provider, bound):
    rig.route(concurrency=2, **bound)
    provider.hold("0")
    texts = [str(n) for n in range(40)]
    rig.send(*texts, key=b"k", context="c" * 2000)
    worker = rig.start()

    wait_for(lambda: provider.total() >= 6 and worker.metric("intent_in_flight") == 1)
    assert rig.records() == []
    assert provider.total() == 6
    provider.release()
    assert [record.document["id"] for record in rig.records(40)] == texts
