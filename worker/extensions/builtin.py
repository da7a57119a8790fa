"""The worker's own providers, registered the way a plugin's are."""

from functools import partial

import httpx

from worker.plugin import Registry
from worker.providers.hosted import HostedProvider
from worker.providers.local import LocalProvider
from worker.providers.scripted import ScriptedProvider
from worker.providers.vendors import KINDS


def register_providers(registry: Registry, transport: httpx.AsyncBaseTransport | None) -> None:
    for kind in KINDS:
        registry.provider(kind, partial(HostedProvider, transport=transport))
    registry.provider("local", LocalProvider)
    registry.provider("scripted", ScriptedProvider.from_settings)
