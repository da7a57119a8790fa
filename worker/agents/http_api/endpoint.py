"""POST /v1/intents/NAME: who is let in, the run, and the stop."""

import asyncio
from collections import Counter
from functools import partial
from typing import TYPE_CHECKING, Any, Self

from aiohttp import web

from worker.agents.access import bears, in_url, listen, names_loopback
from worker.agents.http_api import refusals
from worker.agents.http_api.bodies import as_request, read_body
from worker.agents.http_api.connections import Connections, answer
from worker.agents.http_api.refusals import Refusal
from worker.agents.http_api.settings import NAME, PATH, HttpApiSettings
from worker.concurrency.tasks import until
from worker.errors import ConfigError, close_names
from worker.formats import strictjson
from worker.formats.credentials import Secret
from worker.formats.globs import matcher
from worker.providers.gateway import GivenUp
from worker.runtime.engine import Engine, Handled
from worker.runtime.events import Finished
from worker.runtime.policy import Policy
from worker.runtime.request import Request
from worker.runtime.result import Result
from worker.runtime.retries import Patience
from worker.runtime.shadows import Shadows

if TYPE_CHECKING:
    from worker.observe.traces import Traces

_LAST_WORDS = 0.2  # seconds, for the answers to runs that a stop has cut off


class Endpoint:
    """Listens while it is entered. Making or entering one raises ConfigError."""

    def __init__(
        self,
        settings: HttpApiSettings,
        engine: Engine,
        max_request_bytes: int,
        traces: "Traces | None" = None,
    ) -> None:
        self.address = ""
        self.under_way = 0
        self.refused = Counter(dict.fromkeys(refusals.MEANINGS, 0))  # by status
        self._settings = settings
        self._engine = engine
        self._max_request_bytes = max_request_bytes
        self._traces = traces
        self._token = Secret(f"{NAME}.token", settings.token_env, settings.token_file)
        self._token.get()
        self._allowed = matcher(settings.intents)
        self._policy = Policy(
            Patience.NOTHING,
            may_run=lambda name: bool(self._allowed.match(name)),
            has_audit=False,
            reports_finished=False,
            may_give_up=True,  # the caller is told to try another worker
        )
        self._shadows = Shadows(engine, settings.concurrency, lambda _: None, self._policy.may_run)
        self._cutoffs: set[asyncio.Timeout] = set()
        self._stops_at: float | None = None

    async def __aenter__(self) -> Self:
        host = self._settings.host
        try:
            bound = listen(host, self._settings.port)
        except ConfigError as error:
            raise ConfigError(f"{NAME}: {error}") from None
        self.address = f"http://{in_url(host)}:{bound.getsockname()[1]}"
        self._connections = Connections(self._handle, self._settings.concurrency)
        loop = asyncio.get_running_loop()
        self._listener = await loop.create_server(self._connections, sock=bound, backlog=1024)
        return self

    def stop_taking(self, seconds: float) -> None:
        """Requests under way get that long to finish."""
        if self._stops_at is None:
            self._stops_at = asyncio.get_running_loop().time() + seconds
            self._listener.close()
            self._shadows.drop_all()
            for cutoff in self._cutoffs:
                cutoff.reschedule(self._stops_at)

    async def __aexit__(self, *_: object) -> None:
        self.stop_taking(0)
        assert self._stops_at is not None
        seconds = max(self._stops_at - asyncio.get_running_loop().time(), 0)
        await until(lambda: not self.under_way, seconds + _LAST_WORDS)
        self._connections.pre_shutdown()
        await self._connections.shutdown(_LAST_WORDS / 2)

    async def _handle(self, call: web.BaseRequest) -> web.Response:
        try:
            intent = self._admit(call)
            self.under_way += 1
            try:
                result = await self._run_until_stopped(call, intent)
                status = 200 if result.success else 422
                return await self._answer(call, status, result, "application/json")
            finally:
                self.under_way -= 1
        except Refusal as refusal:
            self.refused[refusal.status] += 1
            return await self._answer(call, refusal.status, refusal.problem(), refusals.MEDIA_TYPE)

    async def _answer(
        self, call: web.BaseRequest, status: int, content: object, media_type: str
    ) -> web.Response:
        body, headers = strictjson.encode(content), refusals.HEADERS.get(status)
        is_last = self._stops_at is not None
        return await answer(call, status, body, media_type, headers, is_last=is_last)

    def _admit(self, call: web.BaseRequest) -> str:
        """The intent's name, by the headers alone. Raises Refusal."""
        self._check_caller(call)
        if not call.path.startswith(PATH):
            raise Refusal(404, f"The only path is {PATH}NAME.")
        if call.method != "POST":
            raise Refusal(405)
        intent = self._served(call.path.removeprefix(PATH))
        if self._stops_at is not None:
            raise Refusal(503)
        if self.under_way >= self._settings.concurrency:
            raise Refusal(429)
        return intent

    def _check_caller(self, call: web.BaseRequest) -> None:
        headers = call.headers
        if token := self._token.get():
            if not bears(headers.get("Authorization", "").encode(errors="surrogateescape"), token):
                raise Refusal(401)
        # A web page's own name shows in Origin, and in Host if that name now leads to loopback.
        elif not (
            names_loopback(f"//{headers.get('Host', 'localhost')}")
            and names_loopback(headers.get("Origin", "//localhost"))
        ):
            raise Refusal(403, "Without a token, Host and Origin must be loopback addresses.")

    def _served(self, name: str, version: str | None = None) -> str:
        """Not in the catalog's words, which may quote the problems of files that are not served."""
        snapshot, allowed = self._engine.catalog.snapshot, self._allowed
        versions = snapshot.versions(name)
        if not (versions and allowed.match(versions[0].name)):
            close = close_names(name, {one.name for one in snapshot if allowed.match(one.name)}, 1)
            suggestion = f" Did you mean '{close[0]}'?" if close else ""
            raise Refusal(404, f"There is no intent '{name[:200]}'.{suggestion}")
        if version is not None and all(one.version != version for one in versions):
            raise Refusal(404, f"{versions[0].name} has no version '{version[:200]}'.")
        return versions[0].name

    async def _run_until_stopped(self, call: web.BaseRequest, intent: str) -> Result[Any]:
        cutoff = asyncio.timeout(None)
        try:
            async with cutoff:
                self._cutoffs.add(cutoff)
                return await self._run(call, intent)
        except (TimeoutError, GivenUp):
            raise Refusal(503) from None
        finally:
            self._cutoffs.discard(cutoff)

    async def _run(self, call: web.BaseRequest, intent: str) -> Result[Any]:
        request = as_request(await read_body(call, self._max_request_bytes), intent, self._policy)
        self._served(intent, request.version)
        result, definition = await self._submit(call, request)
        self._engine.events.notify(Finished(result, NAME))
        if definition:
            self._shadows.follow(request, result, definition)
        return result

    async def _submit(self, call: web.BaseRequest, request: Request) -> Handled:
        submit = partial(self._engine.submit, request, self._policy, follower=self._shadows.follow)
        if not self._traces:
            return await submit()
        with self._traces.http_request(call.raw_headers, PATH, request.intent, NAME) as span:
            handled = await submit()
            self._traces.conclude(span, request, handled.result)
        return handled
