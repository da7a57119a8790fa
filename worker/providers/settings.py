"""The `providers` section of the configuration."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from worker.formats.durations import Duration, PositiveDuration
from worker.formats.sections import Lowered, RelativePath, Section, WebAddress
from worker.providers.calls import Reply, StructuredOutput

_SET_BY_THE_WORKER = {"model", "messages", "system", "stream", "response_format", "tools"}
_TOKEN_LIMITS = {"max_tokens", "max_completion_tokens"}


def _check_params(params: dict[str, Any]) -> dict[str, Any]:
    for key in params:
        if key in _TOKEN_LIMITS:
            raise ValueError(f"set limits.output_tokens in place of '{key}'")
        if key in _SET_BY_THE_WORKER:
            raise ValueError(f"'{key}' is set by the worker")
    return params


Params = Annotated[dict[str, Any], AfterValidator(_check_params)]


class Price(Section):
    """Per million tokens."""

    input: NonNegativeFloat
    output: NonNegativeFloat
    cache_read: NonNegativeFloat | None = None
    """Default: the price of input."""
    cache_write: NonNegativeFloat | None = None
    """Default: the price of input."""

    def of(self, reply: Reply) -> float | None:
        if reply.input_tokens is None or reply.output_tokens is None:
            return None
        total = reply.input_tokens * self.input + reply.output_tokens * self.output
        for tokens, price in (
            (reply.cache_read_tokens, self.cache_read),
            (reply.cache_write_tokens, self.cache_write),
        ):
            if price is not None:
                total += min(tokens, reply.input_tokens) * (price - self.input)
        return max(total, 0) / 1e6


class Rate(Section):
    """For this process, over all models of the provider."""

    requests_per_minute: PositiveFloat | None = None
    tokens_per_minute: PositiveFloat | None = None


class Fallback(Section):
    provider: str | None = None
    """Default: the same provider."""
    model: str | None = None
    """Default: that provider's model."""
    params: Params | None = None
    """In place of the intent's. Default: the intent's, unless this is another vendor."""


class ProviderSettings(Section):
    kind: Annotated[str, Lowered] = "openai"
    """openai (and compatible servers), anthropic, local, scripted, or a plugin's."""
    base_url: WebAddress | None = None
    api_key_env: str | None = None
    api_key_file: RelativePath | None = None
    model: str | None = None
    """For intents that name none. For `local`: a Hugging Face model id or a folder."""
    params: Params = Field(default_factory=dict)
    """Added to each call as they are."""
    structured_output: Annotated[StructuredOutput, Lowered] = "native"
    """Default: the most that the vendor takes."""
    schema_dialect: Literal["openai", "anthropic", "gemini", "vllm"] | None = None
    """Which schema keywords the server accepts. Default: those of the kind."""
    output_tokens_field: Literal["max_tokens", "max_completion_tokens"] | None = None
    """Default: max_completion_tokens for OpenAI and Azure, max_tokens for other hosts."""
    api_key_header: str | None = None
    """Sends the bare key in this header, in place of the kind's own."""
    headers: dict[str, str] = Field(default_factory=dict)
    prompt_cache: bool = True
    """For `anthropic`: mark the stable part of the prompt for caching."""
    ca_file: RelativePath | None = None
    proxy: WebAddress | None = None
    """Default: HTTPS_PROXY, HTTP_PROXY and NO_PROXY."""
    max_concurrency: PositiveInt = 1024
    rate: Rate = Field(default_factory=Rate)
    request_timeout: PositiveDuration = 300.0
    """For the whole call, not each read."""
    max_wait: Duration = 3600.0
    """How long a request may be turned away while the provider serves others."""
    fallback: Fallback | None = None
    prices: dict[str, Price] = Field(default_factory=dict)
    options: dict[str, Any] = Field(default_factory=dict)
    """For `scripted` and for kinds that plugins add."""

    @model_validator(mode="after")
    def _one_key_source(self) -> Self:
        if (self.api_key_env or self.api_key_file) and urlsplit(self.base_url or "").username:
            raise ValueError("give a user in base_url or an API key, not both")
        if self.api_key_env and self.api_key_file:
            raise ValueError("give api_key_env or api_key_file, not both")
        if self.api_key_env and not self.api_key_env.isidentifier():
            raise ValueError("api_key_env takes the name of an environment variable, not the key")
        return self


def fallback_chain(
    settings: Mapping[str, ProviderSettings], provider: str, model: str
) -> list[tuple[str, str]]:
    """The provider and model, then those that stand in for it, each once."""
    chain = [(provider, model)]
    while fallback := settings[provider].fallback:
        provider = fallback.provider or provider
        model = fallback.model or settings[provider].model or model
        if (provider, model) in chain:
            break
        chain.append((provider, model))
    return chain
