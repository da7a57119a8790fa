"""The `providers` section of the configuration."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from worker.formats.durations import Duration, PositiveDuration
from worker.formats.sections import Lowered, RelativePath, Section, WebAddress
from worker.providers.calls import Reply, StructuredOutput
from worker.providers.identity import AuthSettings
from worker.providers.vendors import KINDS, VENDORS, Vendor, vendor_for

_SET_BY_THE_WORKER = {"model", "messages", "system", "stream", "response_format", "tools"}
_TOKEN_LIMITS = {"max_tokens", "max_completion_tokens"}
_CACHE_WRITE_FACTOR = 1.25  # of every vendor that reports writes, at the default lifetime
_FLEX_TIMEOUT = 16 * 60.0  # vendors advise allowing such a call 15 minutes

if TYPE_CHECKING:
    VendorName = str
else:
    VendorName = Literal[*VENDORS]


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
    """Default: 1.25 times the price of input."""

    def of(self, reply: Reply) -> float | None:
        if reply.input_tokens is None or reply.output_tokens is None:
            return None
        total = reply.input_tokens * self.input + reply.output_tokens * self.output
        write = self.input * _CACHE_WRITE_FACTOR if self.cache_write is None else self.cache_write
        for tokens, price in (
            (reply.cache_read_tokens, self.cache_read),
            (reply.cache_write_tokens, write),
        ):
            if tokens and price is not None:
                total += min(tokens, reply.input_tokens) * (price - self.input)
        return max(total, 0) * reply.price_factor / 1e6


class Rate(Section):
    """Over all models of the provider."""

    requests_per_minute: PositiveFloat | None = None
    tokens_per_minute: PositiveFloat | None = None
    shared: bool = False
    """For all processes that use the store together, and not for each. So is a learnt rate."""


class Fallback(Section):
    provider: str | None = None
    """Default: the same provider."""
    model: str | None = None
    """Default: that provider's model."""
    params: Params | None = None
    """In place of the intent's. Default: the intent's, unless this is another vendor."""


class BatchSettings(Section):
    gather: Duration = 60.0
    """How long calls are gathered for one job."""


def _switched(given: Any) -> Any:
    return ({} if given else None) if isinstance(given, bool) else given


_OrBoolean = BeforeValidator(_switched, json_schema_input_type=BatchSettings | bool | None)


class ProviderSettings(Section):
    kind: Annotated[str, Lowered] = "openai"
    """openai (and compatible servers), anthropic, local, scripted, or a plugin's."""
    vendor: Annotated[VendorName, Lowered] | None = None
    """Default: by the host. If written, it supplies kind, base_url and api_key_env."""
    api: Annotated[Literal["chat", "responses"], Lowered] | None = None
    """For `kind: openai`. Default: chat, except for calls that the vendor refuses there."""
    base_url: WebAddress | None = None
    api_key_env: str | None = None
    api_key_file: RelativePath | None = None
    auth: AuthSettings | None = None
    """Log in as the pod or machine, with no API key."""
    model: str | None = None
    """For intents that name none. For `local`: a Hugging Face model id or a folder."""
    params: Params = Field(default_factory=dict)
    """Added to each call as they are."""
    structured_output: Annotated[StructuredOutput, Lowered] = "native"
    """Default: the most that the vendor takes."""
    schema_dialect: Literal["openai", "anthropic", "gemini", "vllm", "llamacpp"] | None = None
    """Which schema keywords the server accepts. Default: the vendor's."""
    output_tokens_field: Literal["max_tokens", "max_completion_tokens"] | None = None
    """The name of the output cap in a chat call. Default: the vendor's."""
    api_key_header: str | None = None
    """Sends the bare key in this header, in place of the kind's own."""
    headers: dict[str, str] = Field(default_factory=dict)
    prompt_cache: bool = True
    """Mark the stable part of the prompt for caching, where the model takes a mark."""
    ca_file: RelativePath | None = None
    proxy: WebAddress | None = None
    """Default: HTTPS_PROXY, HTTP_PROXY and NO_PROXY."""
    max_concurrency: PositiveInt = 1024
    rate: Rate = Field(default_factory=Rate)
    request_timeout: PositiveDuration = 300.0
    """For the whole call, not each read. Default under `service_tier: flex`: 16m."""
    max_wait: Duration = 3600.0
    """How long a request may be turned away while the provider serves others."""
    fallback: Fallback | None = None
    batch: Annotated[BatchSettings | None, _OrBoolean] = None
    """Under `serve`, calls go through the vendor's batch API."""
    prices: dict[str, Price] = Field(default_factory=dict)
    options: dict[str, Any] = Field(default_factory=dict)
    """For `scripted` and for kinds that plugins add."""

    def about_vendor(self) -> Vendor:
        return vendor_for(self.kind, self.vendor, self.base_url)

    def timeout_for(self, params: Mapping[str, Any]) -> float:
        """`request_timeout`, for a call with these parameters."""
        if params.get("service_tier") == "flex" and "request_timeout" not in self.model_fields_set:
            return _FLEX_TIMEOUT
        return self.request_timeout

    @model_validator(mode="after")
    def _defaults_of_vendor(self) -> Self:
        """Only of one that is written: a host alone must not change the kind, or send a key."""
        if self.vendor and "kind" not in self.model_fields_set:
            self.kind = VENDORS[self.vendor].kind
        if self.api and self.kind != "openai":
            raise ValueError(f"api is for kind: openai, but the kind is {self.kind}")
        if not self.vendor or self.kind not in KINDS:
            return self
        vendor = self.about_vendor()
        if not self.auth:
            self.api_key_header = self.api_key_header or vendor.key_header
        if not self.base_url:
            if not vendor.base_url:
                raise ValueError(f"vendor: {vendor.name} needs a base_url, as {vendor.example_url}")
            self.base_url = vendor.base_url
            if not (self.api_key_file or self.auth) and "api_key_env" not in self.model_fields_set:
                self.api_key_env = vendor.key_env
        return self

    @model_validator(mode="after")
    def _one_key_source(self) -> Self:
        has_key = self.api_key_env or self.api_key_file
        user = urlsplit(self.base_url or "").username
        if self.auth and (has_key or self.api_key_header or user):
            raise ValueError("give auth or an API key or user, not both")
        if self.auth and not (self.kind in KINDS and self.base_url):
            raise ValueError("auth needs a base_url, and kind: openai or kind: anthropic")
        if has_key and user:
            raise ValueError("give a user in base_url or an API key, not both")
        if self.api_key_env and self.api_key_file:
            raise ValueError("give api_key_env or api_key_file, not both")
        if self.api_key_env and not self.api_key_env.isidentifier():
            raise ValueError("api_key_env takes the name of an environment variable, not the key")
        return self

    @model_validator(mode="after")
    def _has_batch_api(self) -> Self:
        if not self.batch:
            return self
        if self.kind not in KINDS:
            raise ValueError(f"batch is for kind: {' or '.join(KINDS)}, not {self.kind}")
        if self.kind not in (vendor := self.about_vendor()).batch_kinds:
            able = " and ".join(n for n, one in VENDORS.items() if self.kind in one.batch_kinds)
            raise ValueError(
                f"batch: under kind: {self.kind} the worker speaks the batch API of the vendors "
                f"{able}, but the vendor is {vendor.name}"
            )
        if self.auth:
            raise ValueError("batch takes an API key, not auth")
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
