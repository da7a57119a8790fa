"""A configuration with its plugins and catalog, read and checked. It starts nothing."""

from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import httpx

from worker.app.settings import Settings, load_settings, validate_settings
from worker.catalog.base import CheckedCatalog
from worker.catalog.definition import DEFAULT_LIMITS
from worker.catalog.files import FileCatalog
from worker.catalog.in_memory import InMemoryCatalog
from worker.catalog.intent import Intent
from worker.catalog.scope import Scope
from worker.catalog.snapshot import Catalog
from worker.checks.registries import TypeRegistry, ValidatorRegistry
from worker.errors import ConfigError, hint
from worker.extensions import loading
from worker.extensions.builtin import register_providers
from worker.extensions.host import Host, Installed
from worker.extensions.settings import PluginSettings
from worker.plugin import AgentFilter, Plugin
from worker.providers.gateway import Gateway
from worker.providers.provider import Provider
from worker.providers.settings import ProviderSettings
from worker.records.intake import Intake
from worker.records.routes import RouteSettings
from worker.records.wire.formats import Formats
from worker.runtime.events import Observer
from worker.runtime.plan import Plan
from worker.sources.registry import Sources

if TYPE_CHECKING:
    from worker.kafka.client.cluster import Cluster


class Project:
    """Making one reads no secret, and needs no network.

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
        self.settings = _with_entries_for(settings, given)
        if catalog is None and (isinstance(settings, Settings) or "catalog" in (settings or ())):
            folder = self.settings.catalog
            catalog = FileCatalog(
                folder.path,
                recursive=folder.recursive,
                debounce=folder.debounce,
                learned=folder.learned,
            )
        self.catalog: Catalog = InMemoryCatalog() if catalog is None else catalog
        self._register(types, validators)
        self.sources = Sources(self.settings.agents.data_source_items)
        self.host = host = Host(self.types, self.validators, self.sources, transport)
        host.observers += observers
        self._install(plugins, agent_filter)
        configured = self.settings.providers
        self.providers = {
            name: given.get(name) or _make_provider(name, configured[name], host.kinds)
            for name in configured
        }
        limits = DEFAULT_LIMITS.overridden_by(self.settings.limits)
        self.scope = Scope(
            self.types,
            self.validators,
            configured,
            limits,
            host.tools,
            self.sources,
            self.settings.embeddings,
            host.detectors,
            self.settings.budgets,
        )
        if isinstance(self.catalog, CheckedCatalog):
            self.catalog = self.catalog.checked_against(self.scope)

    def _register(
        self,
        types: TypeRegistry | Iterable[type] | None,
        validators: ValidatorRegistry | Mapping[str, Any] | None,
    ) -> None:
        """Into the registries that were given, else into the catalog's."""
        inherited = self.catalog.scope if isinstance(self.catalog, CheckedCatalog) else Scope()
        self.types, self.validators = inherited.types, inherited.validators
        if inherited.providers is not None:  # another project has the catalog, and these
            self.types, self.validators = self.types.overlay(), self.validators.overlay()
        if isinstance(types, TypeRegistry):
            self.types = types
        else:
            for kind in types or ():
                self.types.register(kind)
        if isinstance(validators, ValidatorRegistry):
            self.validators = validators
        else:
            for name, validator in (validators or {}).items():
                self.validators.register(name, validator)

    def _install(self, plugins: Iterable[Plugin], agent_filter: AgentFilter | None) -> None:
        host = self.host
        register_providers(Installed(host, Plugin(), PluginSettings(use="")), host.transport)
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

    @classmethod
    def from_config(cls, path: str | Path | None = None, **parts: Any) -> Self:
        """Raises ConfigError. `parts` are the constructor's keyword arguments."""
        return cls(load_settings(path), **parts)

    def preview(self, intent: Intent) -> Plan:
        """How a runtime would run it."""
        return Plan(intent, self.scope, Gateway(self.providers, self.settings.providers))

    @cached_property
    def formats(self) -> Formats:
        """Whoever has it ask the registry closes it, as the end of `kafka` does."""
        return Formats(self.settings.schema_registry)

    def intake(self, route: RouteSettings) -> Intake:
        """Raises ConfigError where an extra or a secret of its formats is missing."""
        return Intake(route, self.settings.max_request_bytes, self.formats)

    async def load_sources(self) -> None:
        """Starts the plugins alone, for a moment: no provider's key is needed to read a list."""
        async with AsyncExitStack() as stack:
            await self.host.start(stack, self.settings.data_dir)

    @asynccontextmanager
    async def kafka(self) -> AsyncIterator["Cluster"]:
        """The Kafka cluster. Raises ConfigError if the brokers refuse the worker's login or TLS.

        It starts no plugin but the one that supplies the token, so no other secret is needed.
        """
        from worker.kafka.client.cluster import Cluster  # slow to import

        oauth = self.settings.kafka.security.oauth
        async with AsyncExitStack() as stack:
            for installed in self.host.plugins:
                if oauth and oauth.function in installed.kafka_tokens and not installed.is_started:
                    await installed.start(stack, self.settings.data_dir)
            stack.push_async_callback(self.formats.close)
            cluster = Cluster(self.settings.kafka, self.host.kafka_tokens)
            await cluster.verify()
            yield cluster


def _with_entries_for(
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
    name: str,
    settings: ProviderSettings,
    kinds: Mapping[str, Callable[[ProviderSettings], Provider]],
) -> Provider:
    if settings.kind not in kinds:
        cause = f"unknown kind '{settings.kind}'.{hint(settings.kind, kinds)}"
        raise ConfigError(f"providers.{name}.kind: {cause}")
    try:
        return kinds[settings.kind](settings)
    except Exception as error:  # a plugin's kind may raise anything
        raise ConfigError(f"providers.{name}: {error}") from None
