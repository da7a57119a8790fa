"""What providers behind an HTTP address share: the key, one bounded POST, and its errors."""

import json
from abc import abstractmethod
from typing import TYPE_CHECKING, Any, TypeVar

import httpx
import msgspec

from worker.errors import ConfigError
from worker.formats import strictjson
from worker.formats.credentials import Secret
from worker.providers.calls import Call, Prefix, Provider, Reply, ToolCall, Turn
from worker.providers.causes import classify
from worker.providers.settings import ProviderSettings

if TYPE_CHECKING:
    from worker.providers.http import Endpoint

T = TypeVar("T")


class NoReplyError(Exception):
    """A 200 that holds no reply. Any other error in reading one is a bug, and is not retried."""


def expect(kind: type[T], part: Any) -> T:
    """A part of a body that a reply cannot do without. Servers differ in all the rest."""
    if not isinstance(part, kind):
        raise NoReplyError
    return part


def counts(usage: Any) -> dict[str, int]:
    """The token counts in a reply's usage, any part of which may be absent, null or nonsense."""
    found = usage.items() if isinstance(usage, dict) else ()
    return {key: count for key, count in found if type(count) is int and 0 <= count < 2**40}


def _parse(received: bytearray) -> Any:
    try:
        return msgspec.json.decode(received)
    except ValueError:
        # A reply with a bad byte or half a character is still a reply: it fails its attempt.
        return json.loads(received.decode(errors="surrogateescape"))


def text_of(blocks: Any) -> str:
    texts = [block for block in expect(list, blocks) if expect(dict, block).get("type") == "text"]
    return "".join(expect(str, block.get("text")) for block in texts)


def arguments_of(call: ToolCall) -> dict[str, Any]:
    """For the history of a later round. The model has been told if they were no object."""
    try:
        arguments = strictjson.loads(call.arguments)
    except strictjson.JsonError:
        return {}
    return arguments if isinstance(arguments, dict) else {}


class HostedProvider(Provider):
    """`transport` replaces the network, for example with an `httpx.MockTransport`."""

    default_url: str
    path: str
    output_tokens_field = "max_tokens"

    def __init__(
        self, settings: ProviderSettings, transport: httpx.AsyncBaseTransport | None = None
    ) -> None:
        self.settings = settings
        self._transport = transport
        self._key = Secret("api_key", settings.api_key_env, settings.api_key_file)
        self._headers: tuple[str | None, dict[str, str]] | None = None
        base = httpx.URL(settings.base_url or self.default_url)
        self.url = base.copy_with(path=self._full_path(base.path.rstrip("/")))
        self._endpoint: Endpoint | None = None

    def _full_path(self, base: str) -> str:
        return base.removesuffix(self.path) + self.path

    @abstractmethod
    def key_headers(self, key: str | None) -> dict[str, str]: ...

    @abstractmethod
    def stable_part(self, prefix: Prefix) -> tuple[dict[str, Any], list[dict[str, Any]]]:
        """The body's fields, and the messages that every call of this prefix starts with."""

    @abstractmethod
    def messages(self, turn: Turn) -> list[dict[str, Any]]: ...

    @abstractmethod
    def read(self, body: dict[str, Any]) -> Reply:
        """Raises NoReplyError."""

    async def start(self) -> None:
        from worker.providers.http import Endpoint  # slow to import

        try:
            self._current_headers()
            self._endpoint = Endpoint(self.url, self._key, self.settings, self._transport)
        except UnicodeEncodeError:
            raise ConfigError("the API key and `headers` may hold only ASCII text.") from None
        except OSError as error:
            raise ConfigError(f"ca_file: {self.settings.ca_file}: {error.strerror}.") from None

    async def close(self) -> None:
        endpoint, self._endpoint = self._endpoint, None
        if endpoint:
            await endpoint.close()

    def _body(self, call: Call) -> bytes:
        opening = call.prefix.encoded.get(self.path)
        if opening is None:
            fields, messages = self.stable_part(call.prefix)
            opening = strictjson.encode(fields | {"messages": messages}).removesuffix(b"]}")
            opening = call.prefix.encoded[self.path] = opening + b"," * bool(messages)
        turns = strictjson.encode([m for turn in call.turns for m in self.messages(turn)])
        limit = self.output_tokens_field.encode(), call.output_tokens
        return b'%b%b,"%b":%d}' % (opening, turns[1:], *limit)

    def _current_headers(self) -> dict[str, str]:
        key = self._key.get()
        if self._headers is None or self._headers[0] != key:
            own = self.settings.api_key_header
            headers = httpx.Headers(
                {"content-type": "application/json", "accept-encoding": "identity"}
                | {"user-agent": "intent-worker"}
                | self.key_headers(None if own else key)
                | ({own: key} if own and key else {})
            )
            headers.update(self.settings.headers)
            self._headers = key, dict(headers)
        return self._headers[1]

    async def complete(self, call: Call) -> Reply:
        assert self._endpoint, "the provider has not been started"
        sent = self._current_headers(), self._body(call)
        status, headers, received = await self._endpoint.post(*sent)
        if 200 <= status < 300 and (reply := self._reply(received)):
            hidden = self._key.hide(reply.text, in_answer=True)
            return reply if hidden == reply.text else msgspec.structs.replace(reply, text=hidden)
        raise classify(status, headers, received.decode(errors="surrogateescape"), self._key.hide)

    def _reply(self, received: bytearray) -> Reply | None:
        try:
            body = _parse(received)
        except (ValueError, RecursionError):
            return None
        try:
            return self.read(body) if isinstance(body, dict) and not body.get("error") else None
        except NoReplyError:
            return None
