"""An OpenAI-compatible server on loopback, in a thread, that does as the test says."""

import asyncio
import inspect
import json
import math
import threading
from collections import Counter

from aiohttp import web


def completion(content, finish="stop", chance=None):
    text = content if isinstance(content, str) else json.dumps(content)
    choice = {"message": {"role": "assistant", "content": text}, "finish_reason": finish}
    if chance:
        choice["logprobs"] = {"content": [{"token": text, "logprob": math.log(chance)}]}
    usage = {"prompt_tokens": 100, "completion_tokens": 10}
    return web.json_response({"choices": [choice], "usage": usage})


def failure(status, message="failed", headers=None, **fields):
    body = {"error": {"message": message, **fields}}
    return web.json_response(body, status=status, headers=headers)


def input_of(asked):
    """From the texts of a call's user turns."""
    asked = [turn if isinstance(turn, str) else turn[0]["text"] for turn in asked]  # beside files
    return asked[-2] if asked[-1].startswith("That answer was not accepted") else asked[-1]


class Provider:
    """`respond(text, body)` gives content, or a `web.Response`; it may be async. `text` is the
    request's input. By default the answer is the input."""

    def __init__(self):
        self.calls = Counter()  # by input
        self.respond = lambda text, body: text
        self.embed = lambda texts: failure(404)  # gives vectors, or a `web.Response`
        self._held = {}
        self._loop = asyncio.new_event_loop()

    def hold(self, *texts):
        """Calls with these inputs get no answer until they are released."""
        self._held |= {text: asyncio.Event() for text in texts}

    def release(self, *texts):
        for text in texts or list(self._held):
            self._loop.call_soon_threadsafe(self._held.pop(text).set)

    def total(self):
        return sum(self.calls.copy().values())

    async def _handle(self, request):
        body = await request.json()
        text = input_of([m["content"] for m in body["messages"] if m["role"] == "user"])
        self.calls[text] += 1
        if held := self._held.get(text):
            await held.wait()
        answer = self.respond(text, body)
        answer = await answer if inspect.isawaitable(answer) else answer
        return answer if isinstance(answer, web.StreamResponse) else completion(answer)

    async def _embeddings(self, request):
        if isinstance(answer := self.embed((await request.json())["input"]), web.StreamResponse):
            return answer
        data = [{"index": n, "embedding": vector} for n, vector in enumerate(answer)]
        return web.json_response({"data": data[::-1], "usage": {"prompt_tokens": 5 * len(data)}})

    def _app(self):
        app = web.Application(client_max_size=2**26)
        app.router.add_post("/v1/chat/completions", self._handle)
        app.router.add_post("/v1/embeddings", self._embeddings)
        return app

    async def _start(self, port=0):
        self._runner = web.AppRunner(
            self._app(), access_log=None, shutdown_timeout=0.01, handler_cancellation=True
        )
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", port, backlog=4096).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}/v1"

    def __enter__(self):
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
