"""The configuration file, with the environment laid over it."""

import os
from contextlib import suppress
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any, Self

from pydantic import Field, PositiveInt, model_validator
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsError

from worker.agents.http_api.settings import HttpApiSettings
from worker.catalog.definition import Limits
from worker.catalog.files import CatalogSettings
from worker.documents.settings import StorageSettings
from worker.errors import ConfigError, DefinitionError, hint
from worker.extensions.settings import AgentSettings, PluginSettings
from worker.formats import datafiles, strictjson
from worker.formats.durations import Duration
from worker.formats.sections import RelativePath, Section, validate
from worker.kafka.settings import KafkaSettings
from worker.learning.settings import EmbeddingSettings
from worker.observe.settings import HttpSettings, LogSettings, TracingSettings
from worker.providers.settings import ProviderSettings
from worker.records.routes import RouteSettings, check_routes
from worker.records.wire.settings import REGISTERED, RegistrySettings
from worker.runtime.memory import MemorySettings
from worker.sources.files import SourceSettings
from worker.spending.settings import BudgetSettings, StoreSettings

DEFAULT_PATH = Path("config/worker.yaml")
_PREFIX = "INTENT_WORKER_"


class Settings(Section):
    catalog: CatalogSettings = Field(default_factory=CatalogSettings)
    providers: dict[str, ProviderSettings] = Field(min_length=1)
    limits: Limits = Field(default_factory=Limits)
    """Defaults for intents that set none."""
    kafka: KafkaSettings = Field(default_factory=KafkaSettings)
    routes: dict[str, RouteSettings] = Field(
        default_factory=lambda: {"default": RouteSettings()}, min_length=1
    )
    schema_registry: RegistrySettings | None = None
    max_request_bytes: PositiveInt = 1024 * 1024
    storage: dict[str, StorageSettings] = Field(default_factory=dict)
    """The only places from which the worker itself reads attachments."""
    memory: MemorySettings | None = None
    store: StoreSettings = Field(default_factory=StoreSettings)
    """Holds budgets, the journal and shared rates."""
    budgets: dict[str, BudgetSettings] = Field(default_factory=dict)
    journal: bool = False
    """Keeps each reply until its record is committed, so that a crash does not pay for it again."""
    embeddings: EmbeddingSettings = Field(default_factory=EmbeddingSettings)
    """For intents that learn."""
    plugins: list[PluginSettings] = Field(default_factory=list)
    data_dir: RelativePath = Field(Path("../data"), validate_default=True)
    """Holds the SQLite store, and a folder for each plugin."""
    data_sources: dict[str, SourceSettings] = Field(default_factory=dict)
    agents: AgentSettings = Field(default_factory=AgentSettings)
    http: HttpSettings = Field(default_factory=HttpSettings)
    http_api: HttpApiSettings | None = None
    log: LogSettings = Field(default_factory=LogSettings)
    tracing: TracingSettings | None = None
    shutdown_timeout: Duration = 60.0

    @property
    def concurrency(self) -> int:
        """The requests that `serve` runs at once, at most."""
        over_http = self.http_api.concurrency if self.http_api else 0
        return over_http + sum(route.concurrency for route in self.routes.values())

    @property
    def uses_store(self) -> bool:
        for_provider = any(one.batch or one.rate.shared for one in self.providers.values())
        return bool(self.budgets or self.journal or for_provider)

    @model_validator(mode="after")
    def _sections_agree(self) -> Self:
        named = {"embeddings.provider": self.embeddings.provider}
        for name, provider in self.providers.items():
            if provider.fallback:
                named[f"providers.{name}.fallback"] = provider.fallback.provider
        for key, other in named.items():
            if other and other not in self.providers:
                raise ValueError(f"{key}: unknown provider '{other}'.{hint(other, self.providers)}")
        for name, route in self.routes.items():
            if not self.schema_registry and (needy := REGISTERED.intersection(route.formats)):
                raise ValueError(f"routes.{name}: the format {min(needy)} needs `schema_registry`")
        check_routes(self.routes, self.kafka.group_id)
        return self


class _Variables(EnvSettingsSource):
    def explode_env_vars(self, field_name: str, field: Any, env_vars: Any) -> dict[str, Any]:
        exploded = super().explode_env_vars(field_name, field, env_vars)
        # No model types these keys, and a provider refuses a temperature of "0".
        for name, text in env_vars.items():
            match name.removeprefix(_PREFIX.lower()).split("__"):
                case [section, provider, "params" | "options" as group, *inner, key] if (
                    section == field_name == "providers" and name.startswith(_PREFIX.lower())
                ):
                    with suppress(ValueError, TypeError):
                        holder = reduce(getitem, (provider, group, *inner), exploded)
                        holder[key] = strictjson.loads(text)
        return exploded

    def decode_complex_value(self, field_name: str, field: Any, value: Any) -> Any:
        try:
            return super().decode_complex_value(field_name, field, value)
        except ValueError:
            return value  # one name where a list may stand; the model refuses anything else


def _from_environment() -> dict[str, Any]:
    class Environment(Settings, BaseSettings):  # type: ignore[misc]
        pass

    try:
        return _Variables(Environment, env_prefix=_PREFIX, env_nested_delimiter="__")()
    except SettingsError as error:
        raise ConfigError(f"An {_PREFIX} variable cannot be read: {error}.") from None


def _overlay(file: datafiles.DataFile, base: Any, over: Any, at: datafiles.Location) -> Any:
    if not isinstance(over, dict):
        file.lines[at] = 0  # a mistake here is not on any line of the file
        file.spellings.pop(at, None)
        return over
    merged = dict(base) if isinstance(base, dict) else {}
    # A variable's name can hold neither lower case nor a hyphen.
    spelled = {key.lower().replace("-", "_"): key for key in merged}
    for key, value in over.items():
        key = spelled.get(key) or key
        merged[key] = _overlay(file, merged.get(key), value, (*at, key))
    return merged


def load_settings(path: str | Path | None = None) -> Settings:
    """Raises ConfigError."""
    chosen = Path(path or os.environ.get(f"{_PREFIX}CONFIG") or DEFAULT_PATH)
    try:
        file = datafiles.parse(datafiles.read_limited(chosen), str(chosen))
        if isinstance(file.data, dict | None):
            file.data = _overlay(file, file.data, _from_environment(), ())
            if file.data.get("catalog") is None:
                file.data["catalog"] = {}  # so that its default path is relative too
        return validate(Settings, file, chosen.absolute().parent)
    except OSError as error:
        raise ConfigError(
            f"The configuration {chosen} cannot be read: {error.strerror}. "
            "Name one with --config, or make one with `intent-worker init DIR`."
        ) from None
    except DefinitionError as error:
        notes = [f"{p}{' (set in the environment)' * (p.line == 0)}" for p in error.problems]
        raise ConfigError("\n".join(notes)) from None


def validate_settings(written: dict[str, Any]) -> Settings:
    """Settings made in code: the environment is not read. Raises ConfigError."""
    try:
        return validate(Settings, datafiles.DataFile("settings", written))
    except DefinitionError as error:
        raise ConfigError(str(error)) from None
