"""Finds the plugins that the configuration names. No other plugin is ever imported."""

import pkgutil
import re
from importlib.metadata import entry_points
from typing import Any

from worker.errors import ConfigError, hint
from worker.plugin import CONTRACT_VERSION, Plugin

ENTRY_POINT_GROUP = "intent_worker.plugins"


def find(use: str) -> Any:
    installed = entry_points(group=ENTRY_POINT_GROUP)
    if ":" not in use and use not in installed.names:
        raise ConfigError(
            f"plugins: no installed package has the entry point '{use}', and an import path is "
            f"written package.module:Class.{hint(use, installed.names)}"
        )
    try:
        return pkgutil.resolve_name(use) if ":" in use else installed[use].load()
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
        if isinstance(error, ModuleNotFoundError):
            cause += ". Install it, or name its folder in PYTHONPATH."
        raise ConfigError(f"plugins: '{use}' cannot be imported: {cause}") from None


def instantiate(found: Any, use: str) -> Plugin:
    if not issubclass(found if isinstance(found, type) else type(found), Plugin):
        raise ConfigError(f"plugins: '{use}' is not a subclass of worker.plugin.Plugin.")
    # Before any of its code runs, which may fail in obscure ways under another contract.
    if str(found.contract).partition(".")[0] != CONTRACT_VERSION.partition(".")[0]:
        raise ConfigError(
            f"plugins: '{use}' is written for version {found.contract} of the plugin contract, "
            f"and this worker has version {CONTRACT_VERSION}."
        )
    try:
        plugin: Plugin = found() if isinstance(found, type) else found
    except Exception as error:
        raise ConfigError(f"plugins: '{use}' raised {type(error).__name__}: {error}") from None
    if not re.fullmatch(r"[A-Za-z0-9_-]+", str(getattr(plugin, "id", ""))):
        raise ConfigError(f"plugins: '{use}' needs an `id` of letters, digits, '_' and '-'.")
    return plugin
