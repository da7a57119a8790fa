"""A provider's HTTP server on loopback that plays a script; the last step repeats."""

import json
from contextlib import asynccontextmanager

from aiohttp import web
from aiohttp.test_utils import RawTestServer

from tests.unit.runtime.harness import intent
from worker import InMemoryCatalog, Runtime


def chat(content, finish="stop", usage=(10, 2), **message):
    if isinstance(usage, tuple):
        usage = {"prompt_tokens": usage[0], "completion_tokens": usage[1]}
    choice = {"message": {"content": content, **message}, "finish_reason": finish}
    return 200, {"choices": [choice], "usage": usage}


GOOD = chat('{"bay": 4}')


class Server:
    """A step is (status, body), with headers if any, or a handler."""

    def __init__(self, steps):
        self.steps, self.requests, self.bodies = steps, [], []

    async def handle(self, request):
        step = self.steps[min(len(self.requests), len(self.steps) - 1)]
        self.requests.append(request)
        self.bodies.append(json.loads(await request.read() or "null"))
        if callable(step):
            return await step(request)
        status, body, *headers = step
        text = body if isinstance(body, str) else json.dumps(body)
        return web.Response(status=status, text=text, headers=dict(*headers))


@asynccontextmanager
async def serving(*steps, ssl=None):
    server = Server(steps)
    listener = RawTestServer(server.handle, host="127.0.0.1")
    await listener.start_server(ssl=ssl)
    server.port, server.url = listener.port, str(listener.make_url("/v1"))
    try:
        yield server
    finally:
        await listener.close()


def runtime_at(url, provider=None, **keys):
    settings = {"providers": {"default": {"base_url": url, "model": "m"} | (provider or {})}}
    return Runtime(settings, catalog=InMemoryCatalog([intent(**keys)]))


async def ask_at(url, provider=None, options=None, **keys):
    async with runtime_at(url, provider, **keys) as runtime:
        return await runtime.run("T", "bay 4", **options or {})


async def ask(*steps, provider=None, options=None, **keys):
    async with serving(*steps) as server:
        return await ask_at(server.url, provider, options, **keys), server
