"""A plugin's `context.http`, against a server on loopback."""

import asyncio
import gzip

import httpx
import pytest
from aiohttp import web

from tests.integration.providers.conftest import no_proxies  # noqa: F401
from tests.integration.providers.server import serving
from worker import Runtime
from worker.plugin import Plugin
from worker.testing import ScriptedProvider


class Desk(Plugin):
    id = "desk"

    async def initialize(self, context):
        self.http = context.http


@pytest.fixture
async def http():
    async with Runtime(providers={"default": ScriptedProvider()}, plugins=[desk := Desk()]):
        yield desk.http
    assert desk.http.is_closed


async def test_a_request_and_its_response_arrive_as_they_were_sent(http):
    async with serving((404, {"n": 2}, {"x-back": "b"})) as server:
        sent = {"params": {"q": "a/é"}, "headers": {"x-there": "t"}, "json": {"n": 1}}
        response = await http.put(f"{server.url}/a%2Fb", **sent)
    (request,) = server.requests
    assert (request.method, request.raw_path) == ("PUT", "/v1/a%2Fb?q=a%2F%C3%A9")
    assert (request.headers["x-there"], server.bodies) == ("t", [{"n": 1}])
    assert (response.status_code, response.headers["x-back"]) == (404, "b")
    assert response.json() == {"n": 2}


async def test_a_gzipped_body_is_unpacked_once(http):
    async def packed(request):
        return web.Response(body=gzip.compress(b"tickets"), headers={"content-encoding": "gzip"})

    async with serving(packed) as server:
        assert (await http.get(server.url)).text == "tickets"


@pytest.mark.parametrize("begins", [False, True])
async def test_a_server_that_goes_silent_is_a_timeout(http, begins):
    over = asyncio.Event()

    async def silent(request):
        response = web.StreamResponse()
        if begins:
            await response.prepare(request)
        await over.wait()
        return response

    async with serving(silent) as server:
        try:
            with pytest.raises(httpx.ReadTimeout):
                await http.get(server.url, timeout=httpx.Timeout(30, read=0.05))
        finally:
            over.set()


async def test_a_refused_connection_is_a_connect_error(http, dead_address):
    with pytest.raises(httpx.ConnectError):
        await http.get(f"http://{dead_address}/")
