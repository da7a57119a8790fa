"""The worker's own providers, registered the way a plugin's are."""

from functools import partial

import httpx

from worker.plugin import Plugin, Registry
from worker.providers.anthropic import AnthropicProvider
from worker.providers.local import LocalProvider
from worker.providers.openai import OpenAIProvider
from worker.providers.scripted import ScriptedProvider


class BuiltIn(Plugin):
    id = "builtin"

    def __init__(self, transport: httpx.AsyncBaseTransport | None) -> None:
        self._transport = transport

    def register(self, registry: Registry) -> None:
        registry.provider("openai", partial(OpenAIProvider, transport=self._transport))
        registry.provider("anthropic", partial(AnthropicProvider, transport=self._transport))
        registry.provider("local", LocalProvider)
        registry.provider("scripted", ScriptedProvider.from_settings)
