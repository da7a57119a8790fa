"""All that a plugin needs to import. It imports nothing else of the worker."""

import logging
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    import httpx

CONTRACT_VERSION = "1.2"
"""The minor number grows with additions. A plugin for another major number is refused."""

SourceItems = Mapping[Any, str] | Iterable[tuple[Any, str]]  # id and label
AgentFilter = Callable[[str, str, str], bool]  # source name, item id, item label
Detector = Callable[[str], Iterable[tuple[int, int]]]  # where each value starts and ends in a text


@dataclass(frozen=True)
class ToolSpec:
    """Sent to the model with every call, so keep it small."""

    name: str
    summary: str
    schema: dict[str, Any] = field(default_factory=lambda: {"type": "object", "properties": {}})


@dataclass(frozen=True)
class ToolResult:
    data: Any
    """For the model: anything with a JSON form."""
    summary: str | None = None
    """For people: it goes in the attempt's record."""


@dataclass(frozen=True)
class Token:
    """For logging in to Kafka with OAUTHBEARER."""

    value: str = field(repr=False)
    expires_in: float
    """Seconds from now. The token is used again for most of that time."""


TokenFunction = Callable[[], Awaitable[Token | str]]


class ToolError(Exception):
    """A failure that the model should read, such as "no ticket has that number"."""


class Secrets(Protocol):
    def get(self, name: str) -> str:
        """One that the plugin's `secrets` name, else the environment variable of that name.

        Raises if it is not set. Its value is then kept out of tool results and errors.
        """
        ...


class Cache(Protocol):
    """The plugin's own, in this process, and bounded: an entry may go at any time."""

    def get(self, key: str, default: Any = None) -> Any: ...
    def set(self, key: str, value: Any, ttl: float = 300) -> None: ...


class Context(Protocol):
    logger: logging.Logger
    http: "httpx.AsyncClient"
    secrets: Secrets
    cache: Cache
    settings: Mapping[str, Any]

    @property
    def data_dir(self) -> Path:
        """The plugin's own folder, made when first asked for."""
        ...


class Registry(Protocol):
    settings: Mapping[str, Any]

    def validator(self, name: str, validator: Callable[[Any], Any]) -> None:
        """Sync or async. It takes the typed value, and returns a message for each problem."""

    def type(self, kind: type, alias: str | None = None) -> None:
        """A pydantic model or a dataclass, for `kind: python`."""

    def data_source(
        self,
        name: str,
        items: SourceItems | Callable[[], SourceItems | Awaitable[SourceItems]],
        refresh: float | None = None,
    ) -> None:
        """A function is called after `initialize`, and again every `refresh` seconds."""

    def agent_filter(self, may_read: AgentFilter) -> None:
        """Narrows what agents may read of every data source."""

    def provider(self, kind: str, make: Callable[[Any], Any]) -> None:
        """`make` takes a `ProviderSettings` and returns a `Provider`: see `worker.providers`."""

    def observer(self, observe: Callable[[Any], object]) -> None:
        """Gets the events of `worker.runtime.events`, on the event loop: it must not block."""

    def kafka_token(self, name: str, fetch: TokenFunction | Callable[[], Token | str]) -> None:
        """For `kafka.security.oauth.function`. Sync or async, and called after `initialize`.

        One that returns a plain string is called for every new connection. Since 1.1.
        """

    def detector(self, name: str, find: Detector) -> None:
        """For an intent's `redact.detect`. Sync, safe to call from threads, and needing no
        `initialize`. If it raises, the request fails. Since 1.2.
        """


class Plugin:
    """Subclass it, set `id`, and override what you need."""

    contract: str = "1.0"
    """The version of this module that the plugin was written for."""
    id: str
    """Letters, digits, `_` and `-`. Intents name its tools as ID.TOOL."""
    purpose: str = ""
    category: str = ""
    tags: Sequence[str] = ()
    version: str = "0"

    def register(self, registry: Registry) -> None:
        """`check` calls this too, so it must need no secret and no network."""

    def tools(self) -> Sequence[ToolSpec]:
        """Asked for once, after `register` and before `initialize`."""
        return ()

    def manual(self) -> str:
        """Markdown for people. It is never sent to a model."""
        return ""

    async def initialize(self, context: Context) -> None:
        """Once, before the first request."""

    async def invoke(self, tool: str, args: dict[str, Any]) -> ToolResult:
        """The arguments fit the tool's schema. The same call may come again after a crash."""
        raise ToolError(f"The plugin {self.id} has no tool {tool}.")

    async def close(self) -> None:
        """At shutdown."""
