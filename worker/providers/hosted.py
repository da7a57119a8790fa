"""A provider behind an HTTP address: the choice of API, the key, one POST, and its errors."""

import contextlib
import time
from typing import TYPE_CHECKING, Any

import httpx
import msgspec

from worker.errors import ConfigError
from worker.formats import strictjson
from worker.formats.credentials import Secret
from worker.providers.addresses import address_of, embeddings_address
from worker.providers.api import Api, NoReplyError, counts, parse
from worker.providers.calls import Call, Cause, Prefix, ProviderError, Reply, Traits
from worker.providers.causes import classify, failed_generation
from worker.providers.chat import Chat
from worker.providers.identity import Identity
from worker.providers.messages import API_VERSION, Messages
from worker.providers.pacing.announced import AnnouncedRate
from worker.providers.provider import Provider
from worker.providers.rate_headers import RateHeaders
from worker.providers.responses import Responses, is_refused_by_chat
from worker.providers.settings import ProviderSettings

if TYPE_CHECKING:
    from worker.providers.http import Endpoint, Response


class _Embedding(msgspec.Struct):
    embedding: list[float]
    index: int = 0


class _Embeddings(msgspec.Struct):
    data: list[_Embedding]
    usage: Any = None


def _reply(api: Api, call: Call, received: bytearray) -> Reply | None:
    try:
        body = parse(received)
    except (ValueError, RecursionError):
        return None
    if not isinstance(body, dict) or body.get("error"):
        return None
    try:
        reply = api.read(body, call)
    except NoReplyError:
        return None
    if body.get("service_tier") == "flex":  # the tier that served may not be the one asked for
        return msgspec.structs.replace(reply, price_factor=api.vendor.flex_price)
    return reply


def _has_pdf(call: Call) -> bool:
    return any(a.media_type == "application/pdf" for t in call.turns for a in t.attachments)


def _was_cut_to_fit(call: Call, reply: Reply) -> bool:
    """A window is a round number, and a word takes at least one token."""
    read = reply.input_tokens
    if not read or read % 256:
        return False
    return read < sum(len(message["content"].split()) for message in call.messages)


class HostedProvider(Provider):
    """`transport` replaces the network, for example with an `httpx.MockTransport`."""

    def __init__(
        self, settings: ProviderSettings, transport: httpx.AsyncBaseTransport | None = None
    ) -> None:
        self.settings = settings
        self.vendor = vendor = settings.about_vendor()
        self.base_url = str(httpx.URL(settings.base_url or vendor.base_url or ""))
        self.dialect = vendor.dialect
        ignores_format = settings.api == "responses" and not vendor.responses_takes_schema
        self.traits = Traits(
            vendor=vendor.name,
            structured_output="prompt" if ignores_format else vendor.structured_output,
            structured_output_with_tools=vendor.structured_output_with_tools,
            has_json_mode=vendor.has_json_mode,
            counts_output_cap=vendor.counts_output_cap,
            counts_refused_calls=vendor.counts_refused_calls,
            counts_cache_reads=vendor.counts_cache_reads,
        )
        self._transport = transport
        self._key = Secret("api_key", settings.api_key_env, settings.api_key_file)
        self._identity = settings.auth and Identity(settings.auth, self.base_url)
        self._hide = (self._identity or self._key).hide
        self._headers: tuple[str | None, dict[str, str]] | None = None
        self._endpoint: Endpoint | None = None
        self._rate_headers: dict[str, RateHeaders] = {}  # by model
        if settings.batch:
            from worker.providers.batches.by_file import FileBatches
            from worker.providers.batches.inline import InlineBatches

            self.batches = (InlineBatches if settings.kind == "anthropic" else FileBatches)(self)

    async def start(self) -> None:
        from worker.providers.http import Endpoint  # slow to import

        if self._identity:
            await self._identity.start()
        try:
            self._current_headers()
            self._endpoint = Endpoint(self.base_url, self._hide, self.settings, self._transport)
        except UnicodeEncodeError:
            raise ConfigError("the API key and `headers` may hold only ASCII text.") from None
        except OSError as error:
            raise ConfigError(f"ca_file: {self.settings.ca_file}: {error.strerror}.") from None

    async def close(self) -> None:
        if self._identity:
            await self._identity.close()
        endpoint, self._endpoint = self._endpoint, None
        if endpoint:
            await endpoint.close()

    def announced_rate(self, model: str) -> AnnouncedRate | None:
        if not self.vendor.rate_limits:
            return None
        return self._rate_headers.setdefault(model, RateHeaders(self.vendor)).rate

    def api_for(self, prefix: Prefix) -> Api:
        """The format and the address of this prefix's calls. It is worked out once."""
        api: Api | None = prefix.encoded.get("api")
        if api is None or api.settings is not self.settings:
            kind = self._choose(prefix)
            address = address_of(self.base_url, self.vendor, kind.name, prefix.model)
            api = prefix.encoded["api"] = kind(prefix, address, self.vendor, self.settings)
        return api

    def _choose(self, prefix: Prefix) -> type[Api]:
        if self.settings.kind == "anthropic":
            return Messages
        if self.settings.api:
            return Responses if self.settings.api == "responses" else Chat
        return Responses if is_refused_by_chat(prefix, self.vendor) else Chat

    def _key_headers(self, key: str | None) -> dict[str, str]:
        is_messages = self.settings.kind == "anthropic"
        if is_messages and not address_of(self.base_url, self.vendor, "messages", "").body_version:
            return {"anthropic-version": API_VERSION} | ({"x-api-key": key} if key else {})
        return {"authorization": f"Bearer {key}"} if key else {}

    def _current_headers(self) -> dict[str, str]:
        key = self._key.get()
        if self._headers is None or self._headers[0] != key:
            own = self.settings.api_key_header
            headers = httpx.Headers(
                {"content-type": "application/json", "accept-encoding": "identity"}
                | {"user-agent": "intent-worker"}
                | self._key_headers(None if own else key)
                | ({own: key} if own and key else {})
            )
            headers.update(self.settings.headers)
            self._headers = key, dict(headers)
        return self._headers[1]

    def access(self) -> tuple["Endpoint", dict[str, str]]:
        """For requests that are not model calls. The headers hold the key."""
        assert self._endpoint, "the provider has not been started"
        return self._endpoint, self._current_headers()

    def check(self, call: Call) -> None:
        """Raises ProviderError for a call that must not be sent."""
        if self.vendor.drops_pdfs and _has_pdf(call):
            detail = f"{self.vendor.name} takes no PDFs"
            raise ProviderError(Cause.BAD_REQUEST, detail, blames_input=True)

    async def complete(self, call: Call) -> Reply:
        assert self._endpoint, "the provider has not been started"
        self.check(call)
        api = self.api_for(call.prefix)
        url, headers, body = api.address.url, self._current_headers(), api.body(call)
        if self._identity:
            headers = headers | await self._identity.headers(url, headers, body)
        if (limits := self._rate_headers.get(call.prefix.model)) is None:
            return self.reply_in(await self._endpoint.post(url, headers, body), api, call)
        began = time.monotonic()
        response = await self._endpoint.post(url, headers, body)
        try:
            reply = self.reply_in(response, api, call)
            limits.count(*self.traits.counted(reply, call.output_tokens))
            return reply
        finally:
            limits.read(response[0], response[1], began)

    def reply_in(self, response: "Response", api: Api, call: Call) -> Reply:
        """Raises ProviderError."""
        status, _, received = response
        reply = (200 <= status < 300 and _reply(api, call, received)) or self._failed(
            call, response
        )
        if self.vendor.cuts_input and _was_cut_to_fit(call, reply):
            detail = f"{self.vendor.name} cut the input to its window, {reply.input_tokens} tokens"
            raise ProviderError(Cause.BAD_REQUEST, detail, blames_input=True)
        hidden = self._hide(reply.text, in_answer=True)
        return reply if hidden == reply.text else msgspec.structs.replace(reply, text=hidden)

    async def embed(self, model: str, texts: list[str]) -> tuple[list[list[float]], int]:
        assert self._endpoint, "the provider has not been started"
        if self.settings.kind == "anthropic":
            return await super().embed(model, texts)
        address, headers = (
            embeddings_address(self.base_url, self.vendor, model),
            self._current_headers(),
        )
        body = strictjson.encode({"model": address.model, "input": texts})
        if self._identity:
            headers = headers | await self._identity.headers(address.url, headers, body)
        status, _, received = response = await self._endpoint.post(address.url, headers, body)
        with contextlib.suppress(ValueError):
            if 200 <= status < 300:
                found = msgspec.json.decode(received, type=_Embeddings)
                rows = [one.embedding for one in sorted(found.data, key=lambda one: one.index)]
                return rows, counts(found.usage).get("prompt_tokens", 0)
        raise self.error_in(response, 0)

    def error_in(self, response: "Response", output_tokens: int) -> ProviderError:
        status, headers, received = response
        if self._identity and status in (401, 403):
            self._identity.refused()
        body = received.decode(errors="surrogateescape")
        return classify(status, headers, body, self._hide, output_tokens)

    def _failed(self, call: Call, response: "Response") -> Reply:
        """Raises ProviderError, unless the model did answer and the server found fault with it."""
        if reply := failed_generation(response[2].decode(errors="surrogateescape")):
            return reply
        error = self.error_in(response, call.output_tokens)
        if _has_pdf(call) and not self.vendor.takes_pdfs and error.cause is Cause.BAD_REQUEST:
            detail = f"{self.vendor.name} takes no PDFs; {error.detail}"
            raise ProviderError(error.cause, detail, blames_input=True)
        raise error
