import asyncio
import signal
import time
from itertools import pairwise

from aiohttp import web

from tests.harness.provider import failure
from tests.harness.waiting import wait_for

OUTAGES = [
    lambda: failure(503, "overloaded"),
    lambda: failure(429, "You exceeded your current quota", code="insufficient_quota"),
    lambda: web.Response(status=502, text="<h1>Bad Gateway</h1>", content_type="text/html"),
]


def test_through_an_outage_of_changing_causes_only_probes_go_out_and_nothing_fails(rig, provider):
    calls, all_eight = [], asyncio.Event()

    async def respond(text, body):
        calls.append(time.monotonic())
        number = len(calls)
        # The first eight fail together and close the gate; then each cause meets a probe.
        if number == 8:
            all_eight.set()
        await all_eight.wait()
        return OUTAGES[max(number - 9, 0)]() if number <= 11 else text

    provider.respond = respond
    rig.route(concurrency=8)
    worker = rig.start()
    texts = [f"r{number}" for number in range(40)]
    rig.send(*texts)

    documents = rig.documents(40)
    assert {text: d["value"] for text, d in documents.items()} == {text: text for text in texts}
    assert {d["usage"]["model_calls"] for d in documents.values()} == {1}
    assert (len(worker.events("gate_closed")), provider.total()) == (1, 51)
    assert all(0.4 < later - earlier <= 10 for earlier, later in pairwise(calls[8:12]))


def test_sigterm_leaves_requests_that_wait_at_a_gate_to_the_successor(rig, provider):
    provider.respond = lambda text, body: failure(503)
    worker = rig.start()
    rig.send(*"abcdefgh")
    wait_for(lambda: worker.events("gate_closed"))
    worker.process.send_signal(signal.SIGTERM)
    assert worker.process.wait(20) == 0
    assert rig.records() == []

    provider.respond = lambda text, body: text
    rig.start()
    assert sorted(d["value"] for d in rig.documents(8).values()) == list("abcdefgh")
