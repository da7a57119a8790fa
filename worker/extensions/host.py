"""Collects what plugins and the configuration register, and starts and closes the plugins."""

import asyncio
import builtins
import inspect
import logging
import re
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import httpx

from worker.catalog.tools import LOOKUP, Tool
from worker.checks.registries import TypeRegistry, ValidatorRegistry
from worker.checks.schemas import Schema
from worker.errors import ConfigError, UnknownNameError, WorkerError
from worker.extensions.context import PluginContext, PluginSecrets
from worker.extensions.settings import PluginSettings
from worker.plugin import AgentFilter, Detector, Plugin, TokenFunction, ToolSpec
from worker.providers.provider import Provider
from worker.providers.settings import ProviderSettings
from worker.redaction.settings import BUILT_IN, check_name
from worker.runtime.events import Observer
from worker.schema.nodes import Node
from worker.sources.feeds import FileFeed, FunctionFeed
from worker.sources.files import SourceSettings
from worker.sources.registry import DataSource, Sources

log = logging.getLogger(__name__)
_CLOSE_SECONDS = 5.0


@dataclass(eq=False)
class Host:
    types: TypeRegistry
    validators: ValidatorRegistry
    sources: Sources
    transport: httpx.AsyncBaseTransport | None  # in place of the network
    plugins: list["Installed"] = field(default_factory=list)
    tools: dict[str, Tool] = field(default_factory=dict)  # by name in lower case
    kinds: dict[str, Callable[[ProviderSettings], Provider]] = field(default_factory=dict)
    observers: list[Observer] = field(default_factory=list)
    kafka_tokens: dict[str, TokenFunction] = field(default_factory=dict)
    detectors: dict[str, Detector] = field(default_factory=dict)  # by name in lower case
    filters: list[AgentFilter] = field(default_factory=list)
    fixed_items: list[tuple[DataSource, Any]] = field(default_factory=list)
    feeds: list[FileFeed | FunctionFeed] = field(default_factory=list)

    def install(self, plugin: Plugin, settings: PluginSettings) -> None:
        if any(other.plugin.id.lower() == plugin.id.lower() for other in self.plugins):
            raise ConfigError(f"plugins: two have the id '{plugin.id}'.")
        installed = Installed(self, plugin, settings)
        try:
            plugin.register(installed)
            for spec in plugin.tools():
                installed.add_tool(spec)
        except Exception as error:
            raise ConfigError(f"plugins: {plugin.id}: {_in_words(error)}") from None
        self.plugins.append(installed)

    def fill_sources(self, configured: Mapping[str, SourceSettings]) -> None:
        """After the plugins, so that every filter is known before an item is read."""
        files = []
        for name, settings in configured.items():
            try:
                if settings.file:
                    source = self.sources.add(DataSource(name, settings.file.name))
                    files.append(FileFeed(source, settings, self.sources))
                self.sources.resolve(name).filters += settings.filters()
            except UnknownNameError:
                raise ConfigError(f"data_sources.{name}: it needs a `file`.") from None
            except ValueError as error:
                raise ConfigError(f"data_sources.{name}: {error}.") from None
        for source in self.sources:
            source.filters += self.filters
        for source, items in self.fixed_items:
            try:
                source.store(items)
            except (ValueError, TypeError) as error:
                raise ConfigError(f"data_sources.{source.name}: {error}.") from None
        for feed in files:
            feed.load()
        self.feeds += files

    async def start(self, stack: AsyncExitStack, data_root: Path) -> None:
        for installed in self.plugins:
            await installed.start(stack, data_root)
        for feed in self.feeds:
            await feed.start(stack)


class Installed:
    """One plugin. To the plugin it is the `Registry`."""

    def __init__(self, host: Host, plugin: Plugin, configured: PluginSettings) -> None:
        self.plugin = plugin
        self.settings: Mapping[str, Any] = configured.settings
        self.tools: list[Tool] = []
        self.kafka_tokens: set[str] = set()
        self.is_started = False
        self._host = host
        self._tool_timeout = configured.tool_timeout
        self._secrets = PluginSecrets(configured)

    def validator(self, name: str, validator: Callable[[Any], Any]) -> None:
        self._host.validators.register(name, validator)

    def type(self, kind: builtins.type, alias: str | None = None) -> None:
        self._host.types.register(kind, alias)

    def data_source(self, name: str, items: Any, refresh: float | None = None) -> None:
        host = self._host
        source = host.sources.add(DataSource(name, f"the plugin {self.plugin.id}"))
        if callable(items):
            feed = FunctionFeed(source, items, refresh, host.sources, self._secrets.hide)
            host.feeds.append(feed)
        else:
            host.fixed_items.append((source, items))

    def agent_filter(self, may_read: AgentFilter) -> None:
        self._host.filters.append(may_read)

    def provider(self, kind: str, make: Callable[[ProviderSettings], Provider]) -> None:
        if self._host.kinds.setdefault(kind.lower(), make) is not make:
            raise ValueError(f"the provider kind '{kind}' is taken")

    def observer(self, observe: Observer) -> None:
        self._host.observers.append(observe)

    def kafka_token(self, name: str, fetch: Callable[[], Any]) -> None:
        async def guarded() -> Any:
            try:
                answer = await asyncio.to_thread(fetch)  # it may block, or only make a coroutine
                return await answer if inspect.isawaitable(answer) else answer
            except Exception as error:
                cause = " ".join(self._secrets.hide(_in_words(error)).split())
                raise WorkerError(f"the token function {name} failed: {cause}") from None

        if self._host.kafka_tokens.setdefault(name, guarded) is not guarded:
            raise ValueError(f"the token function '{name}' is taken")
        self.kafka_tokens.add(name)

    def detector(self, name: str, find: Detector) -> None:
        check_name(name)
        if not callable(find) or inspect.iscoroutinefunction(find):
            raise ValueError(f"the detector '{name}' must be a function that is not async")
        key = name.lower()
        if key in BUILT_IN or self._host.detectors.setdefault(key, find) is not find:
            raise ValueError(f"the detector '{name}' is taken")

    def add_tool(self, spec: ToolSpec) -> None:
        name = f"{self.plugin.id}.{spec.name}"
        if not re.fullmatch(r"[A-Za-z0-9_-]+", spec.name) or len(name) > 64:
            raise ValueError(f"'{name}' must be at most 64 letters, digits, '_' and '-'")
        if Node(spec.schema).types != {"object"}:
            raise ValueError(f"the schema of {name} must have `type: object`")
        invoke = partial(self.plugin.invoke, spec.name)
        schema = Schema(spec.schema)
        tool = Tool(name, spec.summary, schema, invoke, self._tool_timeout, self._secrets.hide)
        taken = [LOOKUP, *(t.api_name.lower() for t in self._host.tools.values())]
        if tool.api_name.lower() in taken:
            raise ValueError(f"a model could not tell {name} from another tool")
        self._host.tools[name.lower()] = tool
        self.tools.append(tool)

    async def start(self, stack: AsyncExitStack, data_root: Path) -> None:
        from worker.extensions.http import AiohttpTransport  # slow to import

        http = httpx.AsyncClient(transport=self._host.transport or AiohttpTransport(), timeout=30)
        if self._host.transport is None:
            stack.push_async_callback(http.aclose)
        logger = logging.getLogger(f"worker.plugins.{self.plugin.id}")
        data_dir = data_root / self.plugin.id
        context = PluginContext(logger, http, self._secrets, self.settings, data_dir)
        try:
            await self.plugin.initialize(context)
        except Exception as error:
            cause = self._secrets.hide(_in_words(error))
            raise ConfigError(f"plugins: {self.plugin.id} could not start: {cause}") from None
        self.is_started = True
        stack.push_async_callback(self._close)

    async def _close(self) -> None:
        self.is_started = False
        try:
            async with asyncio.timeout(_CLOSE_SECONDS):
                await self.plugin.close()
        except Exception as error:
            cause = self._secrets.hide(_in_words(error))
            log.error("plugin_close_failed", extra={"plugin": self.plugin.id, "error": cause})


def _in_words(error: Exception) -> str:
    is_plain = isinstance(error, ValueError | ConfigError)
    return str(error) if is_plain else f"{type(error).__name__}: {error}"
