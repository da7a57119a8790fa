import asyncio
import json
from contextlib import AsyncExitStack
from types import SimpleNamespace

import httpx
import pytest

from worker import InMemoryCatalog, Runtime
from worker.agents.http_api.endpoint import Endpoint
from worker.testing import ScriptedProvider

INTENTS = [
    {"name": "Open.Echo", "mcp_visible": True},
    {"name": "Open.Count", "shape": {"kind": "primitive", "type": "integer"}},
    {"name": "Open.Paused", "paused": True},
    {"name": "Open.Critical", "level": "critical"},
    {"name": "Secret.Plan"},
]


class Wire:
    """A connection for what an HTTP client would not send."""

    def __init__(self, reader, writer):
        self.reader, self.writer = reader, writer

    def head(self, *headers):
        lines = ["POST /v1/intents/Open.Echo HTTP/1.1", "Host: localhost"]
        lines += ["Content-Type: application/json", *headers, "", ""]
        self.writer.write("\r\n".join(lines).encode())

    def post(self, text):
        body = json.dumps({"input": text}).encode()
        self.head(f"Content-Length: {len(body)}")
        self.writer.write(body)

    async def status(self):
        first, *lines = (await self.reader.readuntil(b"\r\n\r\n")).decode().split("\r\n")
        self.headers = dict(line.split(": ", 1) for line in lines if line)
        await self.reader.readexactly(int(self.headers.get("Content-Length", 0)))
        return int(first.split()[1])


class Model(ScriptedProvider):
    """Says the input back. For "hold" it waits until it is released."""

    def __init__(self):
        super().__init__([self._reply])
        self.holding, self.release, self.error = 0, asyncio.Event(), None

    async def _reply(self, call):
        text = call.turns[call.question_at].text
        if text == "hold":
            self.holding += 1
            try:
                await self.release.wait()
            finally:
                self.holding -= 1
        return self.error or text


@pytest.fixture
async def serve():
    """Starts the API alone, on a free port of loopback."""
    async with AsyncExitStack() as stack:

        async def start(*intents, limit=1000, provider=None, **keys):
            catalog = InMemoryCatalog([{"instruction": "Do it."} | i for i in intents or INTENTS])
            settings = {"http_api": {"port": 0, **keys}, "providers": {"default": provider}}
            model, events = Model(), []
            runtime = Runtime(
                settings, catalog=catalog, providers={"default": model}, observers=[events.append]
            )
            await stack.enter_async_context(runtime)
            endpoint = Endpoint(runtime.settings.http_api, runtime.engine, limit)
            await stack.enter_async_context(endpoint)
            client = httpx.AsyncClient(
                base_url=f"{endpoint.address}/v1/intents/",
                trust_env=False,
                verify=False,
                timeout=60,
            )
            await stack.enter_async_context(client)

            async def connect():
                reader, writer = await asyncio.open_connection("127.0.0.1", client.base_url.port)
                stack.callback(writer.close)
                return Wire(reader, writer)

            def ask(text="hi", name="Open.Echo", headers=None, **fields):
                return client.post(name, json={"input": text, **fields}, headers=headers)

            parts = {"runtime": runtime, "endpoint": endpoint, "model": model, "events": events}
            return SimpleNamespace(**parts, client=client, connect=connect, ask=ask)

        yield start
