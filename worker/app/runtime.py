"""Wires the parts into the public `Runtime`."""

import asyncio
import datetime
import uuid
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from contextlib import AbstractContextManager, AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar, overload

import httpx

from worker.app.settings import Settings, load_settings, validate_settings
from worker.catalog.base import CheckedCatalog
from worker.catalog.definition import DEFAULT_LIMITS, IntentDefinition, Limits
from worker.catalog.files import FileCatalog
from worker.catalog.in_memory import InMemoryCatalog
from worker.catalog.intent import Intent
from worker.catalog.scope import Scope
from worker.catalog.snapshot import Catalog
from worker.checks.registries import TypeRegistry, ValidatorRegistry
from worker.errors import ConfigError, IntentDisabledError, WorkerError, hint
from worker.extensions import loading
from worker.extensions.builtin import BuiltIn
from worker.extensions.host import Host, Installed
from worker.extensions.settings import PluginSettings
from worker.formats import strictjson
from worker.plugin import AgentFilter, Plugin
from worker.providers.calls import Attachment, Provider
from worker.providers.gateway import Gateway
from worker.providers.settings import ProviderSettings
from worker.runtime import ambient
from worker.runtime.calling import Patience
from worker.runtime.engine import Engine, Policy
from worker.runtime.events import Finished, Observer
from worker.runtime.memory import Memory
from worker.runtime.request import InvalidRequest, read_request
from worker.runtime.result import Result, refusal
from worker.sources.registry import Sources

if TYPE_CHECKING:
    from worker.kafka.connection import Connections

T = TypeVar("T")
ProviderFactory = Callable[[ProviderSettings], Provider]


class Runtime:
    """Runs intents. Making one reads no secret; `async with` starts providers and watching.

    `providers` are used in place of the configured ones of the same name. `transport` replaces
    the network for hosted providers and plugins. `plugins` join the configured ones.
    `agent_filter` narrows every data source. Without `settings`, the catalog starts empty.
    """

    def __init__(
        self,
        settings: Settings | Mapping[str, Any] | None = None,
        *,
        catalog: Catalog | None = None,
        providers: Mapping[str, Provider] | None = None,
        types: TypeRegistry | Iterable[type] | None = None,
        validators: ValidatorRegistry | Mapping[str, Any] | None = None,
        observers: Iterable[Observer] = (),
        transport: httpx.AsyncBaseTransport | None = None,
        plugins: Iterable[Plugin] = (),
        agent_filter: AgentFilter | None = None,
    ) -> None:
        given = dict(providers or {})
        self.settings = _complete(settings, given)
        if catalog is None and (isinstance(settings, Settings) or "catalog" in (settings or ())):
            folder = self.settings.catalog
            catalog = FileCatalog(folder.path, recursive=folder.recursive, debounce=folder.debounce)
        self.catalog: Catalog = InMemoryCatalog() if catalog is None else catalog
        inherited = self.catalog.scope if isinstance(self.catalog, CheckedCatalog) else Scope()
        self.types = types if isinstance(types, TypeRegistry) else inherited.types
        self.validators = (
            validators if isinstance(validators, ValidatorRegistry) else inherited.validators
        )
        for kind in () if isinstance(types, TypeRegistry | None) else types:
            self.types.register(kind)
        for name, validator in validators.items() if isinstance(validators, Mapping) else ():
            self.validators.register(name, validator)

        limits = DEFAULT_LIMITS.overridden_by(self.settings.limits)
        self.sources = Sources(self.settings.agents.data_source_items)
        self._transport = transport
        self.host = host = self._install(plugins, agent_filter)
        scope = Scope(
            self.types, self.validators, self.settings.providers, limits, host.tools, self.sources
        )
        gateway = Gateway(
            {
                name: (given.get(name) or _make_provider(name, configured, host.kinds), configured)
                for name, configured in self.settings.providers.items()
            }
        )
        if isinstance(self.catalog, CheckedCatalog):
            self.catalog.check_against(scope)
        self.engine = Engine(self.catalog, scope, gateway)
        for observer in (*observers, *host.observers):
            self.engine.events.subscribe(observer)
        self._open: AsyncExitStack | None = None

    def _install(self, plugins: Iterable[Plugin], agent_filter: AgentFilter | None) -> Host:
        host = Host(self.types, self.validators, self.sources)
        BuiltIn(self._transport).register(Installed(host, Plugin(), PluginSettings(use="")))
        named = [(loading.find(entry.use), entry) for entry in self.settings.plugins]
        given = [(plugin, PluginSettings(use=type(plugin).__name__)) for plugin in plugins]
        for found, entry in (*named, *given):
            host.install(loading.instantiate(found, entry.use), entry)
        host.filters += [agent_filter] if agent_filter else []
        host.fill_sources(self.settings.data_sources)
        oauth = self.settings.kafka.security.oauth
        if oauth and (name := oauth.function) and name not in host.kafka_tokens:
            cause = f"no plugin registers '{name}'.{hint(name, host.kafka_tokens)}"
            raise ConfigError(f"kafka.security.oauth.function: {cause}")
        return host

    @classmethod
    def from_config(cls, path: str | Path | None = None, **parts: Any) -> Self:
        """Raises ConfigError. `parts` are the constructor's keyword arguments."""
        return cls(load_settings(path), **parts)

    async def __aenter__(self) -> Self:
        if self._open:
            raise WorkerError("This runtime is already open.")
        async with AsyncExitStack() as stack:
            await asyncio.to_thread(lambda: self.catalog.snapshot)
            await self.host.start(stack, self.settings.data_dir, self._transport)
            stack.push_async_callback(self.engine.gateway.close)
            await self.engine.gateway.start()
            if self.settings.memory:
                self.engine.memory = Memory(self.settings.memory)
                stack.push_async_callback(self.engine.memory.store.close)
            if isinstance(self.catalog, FileCatalog):
                await stack.enter_async_context(self.catalog)
            self._open = stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        stack, self._open = self._open, None
        if stack:
            await stack.aclose()

    @asynccontextmanager
    async def kafka(self) -> AsyncIterator["Connections"]:
        """The way to the brokers. Raises ConfigError if they turn the worker down.

        The runtime need not be open. Then no provider is started, and no plugin but the one
        that supplies the token, so that no other secret is needed.
        """
        from worker.kafka.connection import Connections  # slow to import

        oauth = self.settings.kafka.security.oauth
        async with AsyncExitStack() as stack:
            for installed in () if self._open else self.host.plugins:
                if oauth and oauth.function in installed.kafka_tokens:
                    await installed.start(stack, self.settings.data_dir, self._transport)
            connections = Connections(self.settings.kafka, self.host.kafka_tokens)
            await connections.verify()
            yield connections

    def ambient(self) -> AbstractContextManager[None]:
        """Inside it, and in tasks started there while it lasts, `run_intent` uses this runtime."""
        return ambient.ambient(self)

    @overload
    async def run(
        self, intent: str | IntentDefinition, input: Any, *, as_type: type[T], **options: Any
    ) -> Result[T]: ...

    @overload
    async def run(
        self, intent: str | IntentDefinition, input: Any, **options: Any
    ) -> Result[Any]: ...

    async def run(  # type: ignore[misc]
        self,
        intent: str | IntentDefinition,
        input: Any,
        *,
        as_type: Any = None,
        version: str | int | None = None,
        limits: Limits | Mapping[str, Any] | None = None,
        deadline: datetime.datetime | str | None = None,
        attachments: Iterable[Attachment | Mapping[str, str]] | None = None,
        context: Any = None,
        id: str | None = None,
        key: str | bytes | None = None,
    ) -> Result[Any]:
        """A wrong answer, a provider's error or a reached limit is a failed result.

        Only a mistake in the call raises, and before any model call: IntentNotFoundError,
        IntentDisabledError, ShapeMismatchError, DefinitionError, or ValueError for `limits`.
        """
        if not self._open:
            raise WorkerError("Open the runtime first: `async with runtime:`.")
        request_id = id or uuid.uuid4().hex
        if not isinstance(key, bytes | None):
            key = strictjson.encodable(str(key))
        side = key or strictjson.encodable(str(request_id))  # of a canary
        chosen = self._choose(intent, None if version is None else str(version), side)
        wanted = chosen.shape.converter if chosen.shape.kind == "python" else None
        if as_type is not None:
            wanted = chosen.shape.converter_for(as_type, chosen.name)
        own_limits = None if limits is None else Limits.model_validate(limits)
        extras = {
            "version": version,
            "deadline": deadline,
            "attachments": attachments and list(attachments),
            "context": context,
        }
        written = {"id": request_id, "intent": chosen.name, "input": input}
        written |= {key: value for key, value in extras.items() if value is not None}
        try:
            request = read_request(strictjson.plain(written), request_id)
        except strictjson.JsonError as error:
            stop = refusal("invalid_request", f"The request is not JSON data: {error}.")
            request = InvalidRequest(stop, strictjson.encodable(request_id))
        if isinstance(request, InvalidRequest):
            result, _ = await self.engine.handle(request, Policy(Patience.NOTHING))
        else:
            result = await self.engine.run(
                chosen, request, Patience.NOTHING, None, wanted, own_limits
            )
        self.engine.events.notify(Finished(result))
        return result

    def _choose(
        self, intent: str | IntentDefinition, version: str | None, key: str | bytes
    ) -> Intent:
        if isinstance(intent, str):
            return self.catalog.snapshot.resolve(intent, version, key=key)
        chosen = Intent.from_code(intent, self.engine.scope)
        if not chosen.enabled:
            raise IntentDisabledError(f"{chosen.name} version {chosen.version} is disabled.")
        return chosen


@overload
async def run_intent(
    intent: str | IntentDefinition, input: Any, *, as_type: type[T], **options: Any
) -> Result[T]: ...


@overload
async def run_intent(intent: str | IntentDefinition, input: Any, **options: Any) -> Result[Any]: ...


async def run_intent(intent: str | IntentDefinition, input: Any, **options: Any) -> Result[Any]:
    """`Runtime.run` on the ambient runtime. Raises NoAmbientRuntimeError without one."""
    runtime: Runtime = ambient.current()
    return await runtime.run(intent, input, **options)


def _complete(
    settings: Settings | Mapping[str, Any] | None, given: Mapping[str, Provider]
) -> Settings:
    """The settings, with an entry for each provider that was given as an object."""
    if not isinstance(settings, Settings):
        written = dict(settings or {})
        providers = dict(written.get("providers") or {})
        for name in given:
            if isinstance(entry := providers.get(name) or {}, Mapping):
                providers[name] = {"model": name, **entry}
        return validate_settings(written | {"providers": providers})
    added = {name: ProviderSettings(model=name) for name in given}
    return settings.model_copy(update={"providers": added | settings.providers})


def _make_provider(
    name: str, settings: ProviderSettings, kinds: Mapping[str, ProviderFactory]
) -> Provider:
    if settings.kind not in kinds:
        cause = f"unknown kind '{settings.kind}'.{hint(settings.kind, kinds)}"
        raise ConfigError(f"providers.{name}.kind: {cause}")
    try:
        return kinds[settings.kind](settings)
    except Exception as error:  # a plugin's kind may raise anything
        raise ConfigError(f"providers.{name}: {error}") from None
