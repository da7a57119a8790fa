import asyncio
import gzip
import socket

import pytest

from worker.agents.http_api import bodies, connections
from worker.concurrency.tasks import until
from worker.runtime.events import ModelCalled

JSON = {"Content-Type": "application/json"}
GZIP = JSON | {"Content-Encoding": "gzip"}


def body_of(size):
    return b'{"input": "%b"}' % (b"a" * (size - 13))


async def in_chunks(body):
    for start in range(0, len(body), 300):
        yield body[start : start + 300]


@pytest.mark.parametrize(
    ("pack", "headers"),
    [(bytes, JSON), (in_chunks, JSON), (gzip.compress, GZIP)],
    ids=["plain", "chunked", "gzip"],
)
async def test_a_body_is_bounded_however_it_is_sent(serve, pack, headers):
    api = await serve(limit=1000)
    for size, status in [(1001, 413), (500_000, 413), (1000, 200)]:
        response = await api.client.post("Open.Echo", content=pack(body_of(size)), headers=headers)
        assert response.status_code == status


async def test_a_body_that_cannot_be_unpacked_is_refused(serve):
    api, packed = await serve(), gzip.compress(body_of(20))
    for content in (body_of(20), packed[:-4], packed + b"more"):
        assert (
            await api.client.post("Open.Echo", content=content, headers=GZIP)
        ).status_code == 400
    assert (await api.ask(headers={"Content-Encoding": "br"})).status_code == 415


async def test_a_caller_who_asks_first_sends_only_a_body_that_is_wanted(serve):
    api = await serve()
    large, small = await api.connect(), await api.connect()
    large.head("Content-Length: 1001", "Expect: 100-continue")
    assert (await large.status(), large.headers["Connection"]) == (413, "close")
    small.head("Content-Length: 20", "Expect: 100-continue")
    assert await small.status() == 100
    small.writer.write(body_of(20))
    assert await small.status() == 200


async def test_a_request_counts_from_its_headers_until_its_answer(serve):
    api = await serve(concurrency=2)
    sending, running = await api.connect(), await api.connect()
    sending.head("Content-Length: 20")
    running.post("hold")
    await until(lambda: api.endpoint.under_way == 2)
    full = await api.ask()
    assert (full.status_code, full.headers["Retry-After"]) == (429, "1")
    api.model.release.set()
    assert await running.status() == 200
    assert (await api.ask()).status_code == 200


async def test_a_body_that_trickles_loses_its_place(serve, monkeypatch):
    monkeypatch.setattr(bodies, "GRACE_SECONDS", 0.1)
    api = await serve()
    wire = await api.connect()
    wire.head("Content-Length: 1000")
    status = asyncio.create_task(wire.status())
    while not (await asyncio.wait([status], timeout=0.02))[0]:
        wire.writer.write(b" ")
    assert (status.result(), api.endpoint.under_way) == (408, 0)


async def test_a_caller_who_does_not_read_loses_its_place(serve, monkeypatch):
    api = await serve()
    monkeypatch.setattr(bodies, "SLOWEST_RATE", 1e12)
    api.model.error = "a" * 500_000
    wire = await api.connect()
    wire.writer.transport.pause_reading()
    wire.post("hold")
    await until(lambda: api.model.holding)
    (served,) = api.endpoint._connections.connections
    served.transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4096)
    monkeypatch.setattr(bodies, "GRACE_SECONDS", 0.1)
    api.model.release.set()
    await until(lambda: not api.endpoint.under_way)
    wire.writer.transport.resume_reading()
    with pytest.raises((asyncio.IncompleteReadError, ConnectionError)):
        await wire.status()


async def test_a_connection_is_closed_when_idle_but_not_during_a_run(serve, monkeypatch):
    monkeypatch.setattr(connections, "IDLE_SECONDS", 0.5)
    api = await serve()
    running = await api.connect()
    running.post("hold")
    silent, endless = await api.connect(), await api.connect()
    endless.writer.write(b"POST /v1/intents/Open.Echo HTTP/1.1\r\nHost: l")
    assert [await silent.reader.read(), await endless.reader.read()] == [b"", b""]
    api.model.release.set()
    assert await running.status() == 200


async def test_a_connection_too_many_is_closed(serve, monkeypatch):
    monkeypatch.setattr(connections, "SPARE_CONNECTIONS", 1)
    api = await serve(concurrency=1)
    _, second, third = [await api.connect() for _ in range(3)]
    assert await asyncio.wait_for(third.reader.read(), 60) == b""
    second.post("hi")
    assert await second.status() == 200


async def test_a_caller_who_hangs_up_stops_paying(serve):
    api = await serve()
    wire = await api.connect()
    wire.post("hold")
    await until(lambda: api.model.holding)
    wire.writer.close()
    await until(lambda: not api.endpoint.under_way)
    assert [(type(one), one.status) for one in api.events] == [(ModelCalled, "cancelled")]
    assert (api.model.holding, api.runtime.engine.in_flight) == (0, {})


async def test_a_stop_finishes_what_runs_and_takes_nothing_more(serve):
    api = await serve(provider={"max_concurrency": 1})
    running, queued, idle = [await api.connect() for _ in range(3)]
    running.post("hold")
    await until(lambda: api.model.holding)
    queued.post("hi")
    await until(lambda: api.runtime.engine.in_flight.total() == 2)
    api.endpoint.stop_taking(600)
    api.runtime.engine.gateway.drain()
    idle.post("hi")
    for wire in (idle, queued):
        assert (await wire.status(), wire.headers["Retry-After"]) == (503, "1")
    assert not api.endpoint._listener.is_serving()
    api.model.release.set()
    assert (await running.status(), running.headers["Connection"]) == (200, "close")


async def test_a_run_that_outlasts_the_stop_is_cut_off_with_503(serve):
    api = await serve()
    wire = await api.connect()
    wire.post("hold")
    await until(lambda: api.model.holding)
    api.endpoint.stop_taking(0)
    assert (await wire.status(), api.model.holding) == (503, 0)
