import asyncio

from aiokafka import AIOKafkaConsumer, TopicPartition

from tests.harness.waiting import wait_for


def add_route(rig, name, **keys):
    topics = {part: rig.name(f"{name}.{part}") for part in ("requests", "results", "failures")}
    rig.route(name, **topics | keys)
    return topics


def test_one_routes_results_are_the_events_of_the_next(rig, delivery):
    picks = {"when": "event.type == 'created'", "id": "event.ticket", "input": "event.body"}
    rig.route(format="json", intent="Echo", context="{'customer': key}", **picks)
    picks = {"id": "event.id", "input": "event.value | upper", "context": "event.context"}
    second = add_route(rig, "second", requests=rig.results, format="json", intent="Echo", **picks)
    worker = rig.start()
    for event in (
        {"type": "closed", "ticket": 1},
        None,
        {"type": "created", "ticket": 2, "body": "help"},
        {"type": "created", "ticket": 3},
        b"not JSON",
    ):
        rig.topics.produce(rig.requests, event, b"dana", headers={"traceparent": b"t"})

    (record,) = rig.records(1, second["results"])
    picked = [record.document[key] for key in ("id", "value", "context")]
    assert picked == ["2", "HELP", {"customer": "dana"}]
    assert (record.key, record.headers["traceparent"]) == (b"dana", b"t")
    assert set(rig.documents(2, rig.failures)) == {"3", f"{rig.requests}-0-4"}
    wait_for(lambda: worker.metric("intent_skipped_total", route="default") == 2)
    rig.drained()
    rig.drained(rig.results)


def test_a_new_group_begins_where_start_says_and_a_known_one_where_it_left_off(rig, delivery):
    starts = {
        "earliest": ["2020", "2022", "new"],
        "latest": ["new"],
        "2021-01-01T00:00:00+02:00": ["2022", "new"],
        "2999-01-01T00:00:00Z": ["new"],
    }
    rig.settings["routes"] = {}
    shared = {"requests": rig.requests, "format": "text", "id": "event", "failures": rig.failures}
    routes = [
        add_route(rig, f"r{n}", start=start, group_id=rig.name(n), **shared)
        for n, start in enumerate(starts)
    ]
    named = {"headers": {"intent": b"echo"}}
    rig.create(rig.requests, retention_ms=-1)
    rig.topics.produce(rig.requests, b"2020", b"k", timestamp=1_590_000_000_000, **named)
    rig.topics.produce(rig.requests, b"2022", b"k", timestamp=1_650_000_000_000, **named)
    rig.topics.flush()
    assert rig.start().stop() == 0
    rig.topics.produce(rig.requests, b"new", b"k", **named)
    rig.topics.flush()
    rig.start()

    for route, expected in zip(routes, starts.values(), strict=True):
        records = rig.records(len(expected), route["results"])
        assert [record.document["value"] for record in records] == expected


def test_forwarded_headers_keep_their_order_repeats_and_nulls(rig):
    kept = [("baggage", b"1"), ("X-Correlation-ID", None), ("baggage", b"\xff"), ("b3", b"")]
    rig.start()
    headers = [("authorization", b"secret"), *kept]
    rig.topics.produce(rig.requests, {"intent": "Echo", "input": "a"}, headers=headers)
    rig.records(1)

    async def read():
        async with AIOKafkaConsumer(
            bootstrap_servers=rig.topics.address, auto_offset_reset="earliest"
        ) as consumer:
            consumer.assign([TopicPartition(rig.results, 0)])
            return (await consumer.getone()).headers

    assert [h for h in asyncio.run(read()) if not h[0].startswith("intent.")] == kept
