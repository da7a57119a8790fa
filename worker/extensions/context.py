"""What a plugin is given to work with."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote_plus

import httpx
from cachetools import TLRUCache

from worker import plugin
from worker.extensions.settings import PluginSettings
from worker.formats import strictjson
from worker.formats.credentials import Secret

_CACHE_ENTRIES = 10_000


class PluginSecrets:
    def __init__(self, settings: PluginSettings) -> None:
        self._spellings: frozenset[str] = frozenset()
        self._secrets = {
            name: Secret(f"secrets.{name}", source.env, source.file)
            for name, source in settings.secrets.items()
        }

    def get(self, name: str) -> str:
        if name not in self._secrets:
            self._secrets[name] = Secret("secret", env=name)
        value = self._secrets[name].get() or ""
        # A tool's data is searched as JSON, and an HTTP error quotes its URL.
        self._spellings |= {strictjson.encode(value).decode()[1:-1], quote_plus(value)} - {""}
        return value

    def hide(self, text: str) -> str:
        for secret in tuple(self._secrets.values()):
            text = secret.hide(text)
        for spelling in self._spellings:
            text = text.replace(spelling, "[secret]")
        return text


class PluginCache:
    def __init__(self) -> None:
        self._entries: TLRUCache[str, tuple[Any, float]] = TLRUCache(
            _CACHE_ENTRIES, lambda _, entry, now: now + entry[1]
        )

    def get(self, key: str, default: Any = None) -> Any:
        return self._entries.get(key, (default,))[0]

    def set(self, key: str, value: Any, ttl: float = 300) -> None:
        self._entries[key] = value, ttl


@dataclass(eq=False, repr=False)
class PluginContext:
    logger: logging.Logger
    http: httpx.AsyncClient
    secrets: plugin.Secrets
    settings: Mapping[str, Any]
    _data_dir: Path
    cache: plugin.Cache = field(default_factory=PluginCache)

    @property
    def data_dir(self) -> Path:
        # Not before: most plugins keep nothing, and the file system may be read-only.
        self._data_dir.mkdir(parents=True, exist_ok=True)
        return self._data_dir
