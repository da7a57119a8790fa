"""The worker's own providers, registered the way a plugin's are."""

from functools import partial

import httpx

from worker.plugin import Registry
from worker.providers.anthropic import AnthropicProvider
from worker.providers.local import LocalProvider
from worker.providers.openai import OpenAIProvider
from worker.providers.scripted import ScriptedProvider


def register_providers(registry: Registry, transport: httpx.AsyncBaseTransport | None) -> None:
    registry.provider("openai", partial(OpenAIProvider, transport=transport))
    registry.provider("anthropic", partial(AnthropicProvider, transport=transport))
    registry.provider("local", LocalProvider)
    registry.provider("scripted", ScriptedProvider.from_settings)
