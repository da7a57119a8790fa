"""What both stand-ins do: keep jobs, end them as the test says, and play faults."""

import asyncio
import inspect
import json
import random
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import msgspec
from aiohttp import web

from tests.harness.provider import Provider, input_of
from tests.harness.vendors import KEY, Use, replies

_AT_ONCE = 500  # items, between which the server answers requests


@dataclass
class Job:
    """`on_job` and `end` may set the fields from `seconds` to `lost`."""

    id: str
    api: str
    items: dict  # by custom_id, the body as JSON. It stays when the job is deleted
    about: dict = field(default_factory=dict)  # the API's own fields
    created_at: float = field(default_factory=time.time)
    seconds: float | None = None  # until it ends by itself
    failure: tuple | None = None  # a code and a message: no item is run
    expires: Callable = lambda text: False  # which items are not run, by their input
    lost: Callable = lambda text: False  # which items have no line in the results
    is_cancelled: bool = False
    is_over: bool = False
    is_deleted: bool = False
    ending: asyncio.Future | None = None

    def bodies(self):
        return {call_id: json.loads(body) for call_id, body in self.items.items()}

    def texts(self):
        return [text_of(json.loads(body)) for body in self.items.values()]


def text_of(body):
    turns = body.get("messages") or body["input"]
    said = [turn["content"] for turn in turns if turn.get("role") == "user"]
    texts = [c if isinstance(c, str) else "".join(p.get("text", "") for p in c) for c in said]
    return input_of(list(filter(None, texts)))


class BatchServer(Provider):
    """`respond(text, body)` answers items and ordinary calls alike. It gives content, a `Use` or
    a `web.Response`, such as `server.error(400, "...")`. `calls` counts ordinary calls only.

    Jobs end `seconds` after they were created, or with None when `end` is called.
    """

    def __init__(self, seconds=0, key=KEY):
        super().__init__()
        self.seconds = seconds
        self.key = key  # None takes any
        self.jobs = []  # every one that was ever created, oldest first
        self.requests = []  # the method and path of each
        self.on_job = lambda job: None
        self.trouble = lambda request: None  # may give a `web.Response` in place of any answer
        # For the next creates, "drop" or "hang": the job is made, and the client never hears of it.
        self.create_faults = []
        self.cut_downloads = 0  # so many of the next ones break off half way
        self._by_id = {}
        self._random = random.Random(0)

    def settings(self, key_env="STAND_IN_KEY", **batch):
        """Its entry under `providers`."""
        named = {"vendor": self.kind, "base_url": self.url, "model": "m", "batch": batch}
        return named | ({"api_key_env": key_env} if self.key else {})

    def submitted(self):
        """How often each input has been in a job."""
        return Counter(text for job in list(self.jobs) for text in job.texts())

    def running(self):
        return [job for job in list(self.jobs) if not job.is_over]

    def end(self, *jobs, **fields):
        """Ends these jobs, or all that run, and returns when they are over."""
        for job in jobs or self.running():
            vars(job).update(fields)
            self._run(self._ended(job))

    def go_away(self):
        """Connections are cut and refused, while jobs go on."""
        self._port = self._runner.addresses[0][1]
        self._run(self._runner.cleanup())

    def come_back(self):
        self._run(self._start(self._port))

    def _run(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    def __exit__(self, *_):
        self._run(self._stop_jobs())
        super().__exit__()

    async def _stop_jobs(self):
        self._end_soon = lambda job: None
        endings = [job.ending for job in self.jobs if job.ending]
        for ending in endings:
            ending.cancel()
        await asyncio.gather(*endings, return_exceptions=True)

    def _app(self):
        @web.middleware
        async def guard(request, handler):
            self.requests.append((request.method, request.path))
            for check in (self.trouble, self._refuse_caller):
                if (refusal := check(request)) is not None:
                    return refusal
            return await handler(request)

        app = web.Application(client_max_size=2**29, middlewares=[guard])
        app.add_routes(self._routes())
        return app

    async def _answer(self, api, body, text):
        answer = self.respond(text, body)
        answer = await answer if inspect.isawaitable(answer) else answer
        if isinstance(answer, web.StreamResponse):
            return answer
        step = answer if isinstance(answer, str | Use) else json.dumps(answer)
        return getattr(replies, api)(self.kind, step, f"call{self._random.getrandbits(32)}")[0]

    def _ordinary(self, api):
        async def handle(request):
            self.calls[text := text_of(body := await request.json())] += 1
            if held := self._held.get(text):
                await held.wait()
            answer = await self._answer(api, body, text)
            return answer if isinstance(answer, web.StreamResponse) else web.json_response(answer)

        return handle

    async def _created(self, request, job):
        job.seconds = self.seconds
        self.on_job(job)
        self.jobs.append(job)
        self._by_id[job.id] = job
        answer = web.json_response(self._describe(job))
        if job.seconds is not None:
            self._loop.call_later(job.seconds, lambda: self._end_soon(job))
        match self.create_faults and self.create_faults.pop(0):
            case "drop":
                request.transport.abort()
            case "hang":
                await asyncio.Event().wait()
        return answer

    def _end_soon(self, job):
        job.ending = job.ending or asyncio.ensure_future(self._finish(job))

    async def _ended(self, job):
        self._end_soon(job)
        await job.ending

    async def _finish(self, job):
        ids, lines = list(job.items), []
        self._random.shuffle(ids)
        for start in range(0, len(ids), _AT_ONCE):
            some = (self._run_item(job, call_id) for call_id in ids[start : start + _AT_ONCE])
            lines += filter(None, await asyncio.gather(*some))
        self._keep_results(job, lines)
        job.is_over = True

    async def _run_item(self, job, call_id):
        """What became of it, and its line in the results."""
        text = text_of(body := json.loads(job.items[call_id]))
        if job.is_cancelled or job.expires(text):
            outcome = "cancelled" if job.is_cancelled else "expired"
        else:
            answer = self._refuse_item(job, body)
            answer = await self._answer(job.api, body, text) if answer is None else answer
            is_whole = isinstance(answer, web.Response)
            outcome = (answer.status, json.loads(answer.body)) if is_whole else (200, answer)
        name, line = self._result(call_id, outcome)
        return name, b"" if job.lost(text) else msgspec.json.encode(line) + b"\n"

    def _with_job(self, handle):
        async def found(request):
            job = self._by_id.get(request.match_info["id"])
            if job is None or job.is_deleted:
                return self.error(404, "There is no such batch.")
            answer = handle(request, job)
            return await answer if inspect.isawaitable(answer) else answer

        return found

    def _retrieve(self, request, job):
        return web.json_response(self._describe(job))

    def _cancel(self, request, job):
        if job.is_over:
            return self.error(400, "A batch that has ended cannot be cancelled.")
        job.is_cancelled = True
        self._end_soon(job)
        return self._retrieve(request, job)

    def _page(self, request, cursor, most):
        limit, after = int(request.query.get("limit", 20)), request.query.get(cursor)
        jobs = [job for job in reversed(self.jobs) if not job.is_deleted]
        ids = [job.id for job in jobs]
        if not 1 <= limit <= most or (after and after not in ids):
            return self.error(400, f"Invalid limit or {cursor}.")
        rest = jobs[ids.index(after) + 1 :] if after else jobs
        data = [self._describe(job) for job in rest[:limit]]
        ends = {"first_id": data[0]["id"], "last_id": data[-1]["id"]} if data else {}
        return web.json_response({"data": data, "has_more": len(rest) > limit} | ends)

    async def _download(self, request, content):
        is_cut, self.cut_downloads = self.cut_downloads > 0, max(self.cut_downloads - 1, 0)
        response = web.StreamResponse()
        await response.prepare(request)
        sent = memoryview(content)[: len(content) // 2 if is_cut else None]
        for start in range(0, len(sent), 2**16):
            await response.write(sent[start : start + 2**16])
        if is_cut:
            request.transport.close()
        return response
