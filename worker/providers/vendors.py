"""What each vendor accepts, returns and means. Data only: no other module knows a vendor by name.

Patterns are regular expressions, and are searched for in lower-case text.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal
from urllib.parse import urlsplit

from worker.providers.calls import StructuredOutput

ApiName = Literal["chat", "responses", "messages"]
NEVER = "(?!)"


@dataclass(frozen=True)
class Route:
    """Where a call goes, if not to `base_url` followed by the API's usual path."""

    api: ApiName
    base: str  # matches all of `base_url`, written as ORIGIN/PATH?QUERY. A group `model` names one
    url: str  # with the groups of `base`, and {model}
    body_version: str | None = None  # the body has this `anthropic_version`, and no model
    has_breakpoints: bool = True


@dataclass(frozen=True)
class Words:
    """How errors put things. All vendors' words count everywhere, since gateways pass them on."""

    too_long: str = NEVER
    filtered: str = NEVER
    bad_attachment: str = NEVER
    bad_setting: str = NEVER  # under a status that would pass for an outage
    no_credit: str = NEVER
    no_capacity: str = NEVER  # in the flex tier, under a status that would pass for a rate limit
    queue_full: str = NEVER  # of batch jobs: a rate limit, whatever the status
    unknown_model: str = NEVER
    bad_generation: str = NEVER  # the model did answer, and the server threw the answer away


@dataclass(frozen=True)
class RateLimit:
    """One that the headers of a response announce."""

    header: str  # with {} for `limit`, `remaining` or `reset`
    counts: Literal["requests", "tokens", "input", "output"]
    seconds: int = 60


@dataclass(frozen=True, kw_only=True)
class Vendor:
    name: str
    hosts: str = NEVER  # ends the HOST:PORT of `base_url`
    trace_name: str | None = None  # OpenTelemetry's, where that is not `name`

    # The defaults of a provider that says `vendor`.
    kind: str = "openai"
    base_url: str | None = None
    key_env: str | None = None
    key_header: str | None = None

    # For `init` and for messages. The user fills in what is in capitals.
    example_url: str | None = None  # where every account has an address of its own
    example_model: str = "YOUR_MODEL"
    example_auth: str | None = None  # where there are no keys

    routes: tuple[Route, ...] = ()
    dialect: str = "openai"
    structured_output: StructuredOutput = "native"
    # Many servers that enforce a format leave the model no way to call a tool, and say nothing.
    structured_output_with_tools: StructuredOutput = "prompt"
    has_json_mode: bool = True
    output_tokens_field: str = "max_tokens"
    pdf_part: Literal["file", "image_url", "document_url"] = "file"
    takes_pdfs: bool = True
    takes_user_after_tool: bool = True
    # Beside tools, added to an assistant's turn that is not as it came, and to each of its calls.
    foreign_turn: Mapping[str, Any] = field(default_factory=dict)
    foreign_call: Mapping[str, Any] = field(default_factory=dict)
    call_ids: str = r"[a-zA-Z0-9_-]{1,40}"  # matches all of an id that it takes from another server
    shares_signatures: bool = False  # under `kind: anthropic`, with the others that say so

    # Patterns of models' names.
    responses_only: str = NEVER
    reasons_by_default: str = NEVER  # chat refuses tools, unless `reasoning_effort` is none
    reasons_on_request: str = NEVER  # chat refuses tools beside a `reasoning_effort`
    cache_breakpoints: str = NEVER
    no_encrypted_reasoning: str = NEVER

    reports_incomplete: bool = True  # else Responses may call a reply that was cut off complete
    responses_takes_schema: bool = True  # else Responses ignores `text.format`
    drops_pdfs: bool = False  # and answers as if there had been none
    cuts_input: bool = False  # to fit its window, and says nothing
    counts_output_cap: bool = False
    counts_refused_calls: bool = False
    counts_cache_reads: bool = True
    rate_limits: tuple[RateLimit, ...] = ()
    # The share of a limit that one process leaves unspent. That costs nothing where the allowance
    # is refilled steadily, but what is left of a window is lost.
    rate_reserve: float = 0.3
    words: Words = Words()

    batch_kinds: tuple[str, ...] = ()  # the kinds whose batch API it has
    # Shares of the listed price.
    batch_price: float = 0.5
    flex_price: float = 0.5

    as_messages: Mapping[str, Any] = field(default_factory=dict)  # differs under `kind: anthropic`


_MESSAGES: Mapping[str, Any] = {
    "dialect": "anthropic",
    "structured_output_with_tools": "native",
    "has_json_mode": False,
    "key_header": None,
    "counts_output_cap": False,
    "counts_refused_calls": False,
}
_ONE_GRAMMAR = {"structured_output_with_tools": "prompt"}  # the same under every API
_TEXT_ONLY_MESSAGES = {"structured_output": "prompt", "drops_pdfs": True, **_ONE_GRAMMAR}
_FROM_GPT_5_6 = r"\bgpt-(5\.([6-9]|\d\d)|[6-9])(?!\d)"
_GPT: Mapping[str, Any] = {
    "structured_output_with_tools": "native",
    "output_tokens_field": "max_completion_tokens",
    "responses_only": r"\b(gpt-[\d.]+|o\d)(-[a-z]+)?-(pro|codex|deep-research|cyber|law|healthcare)"
    r"\b|\bgpt-.*(daybreak|rosalind)|^computer-use",
    "reasons_by_default": _FROM_GPT_5_6,
    "reasons_on_request": r"\bgpt-5\.[45](?!\d)",
    "cache_breakpoints": _FROM_GPT_5_6,
    "no_encrypted_reasoning": r"gpt-[34]|-chat\b",
    "counts_output_cap": True,
    "counts_refused_calls": True,
}
_GEMINI: Mapping[str, Any] = {
    "dialect": "gemini",
    "pdf_part": "image_url",
    "foreign_call": {
        "extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}
    },
}
_REQUESTS = RateLimit("x-ratelimit-{}-requests", "requests")
_TOKENS = RateLimit("x-ratelimit-{}-tokens", "tokens")
_ORIGIN = r"(https?://[^/?]+)"
# Azure's endpoints for a single model serve it at their root, and so may a user's own machine.
_RESOURCE = r"(https?://(?![^/?]*\b(?:models|inference|cloudapp)\.)[^/?]+)(?:/openai)?"
_DEPLOYMENT = r"(.*/openai)/deployments/(?P<model>[^/?]+)"
_LOCATION = r"(.*/projects/[^/]+/locations/[^/?]+)"

_TABLE = (
    Vendor(
        name="openai",
        hosts=r"\.openai\.com:\d+",
        base_url="https://api.openai.com/v1",
        key_env="OPENAI_API_KEY",
        example_model="gpt-6-luna",
        rate_limits=(_REQUESTS, _TOKENS, RateLimit("x-ratelimit-{}-project-tokens", "tokens")),
        batch_kinds=("openai",),
        **_GPT,
        words=Words(
            too_long=r"context_length_exceeded|maximum context length|exceeds the context window"
            r"|request too large|input tokens exceed|messages\S*: string too long",
            filtered=r"content_policy|invalid_prompt|(bio|cyber)_policy|policy_violation"
            r"|(was|been|is) flagged|safety system",
            bad_attachment=r"invalid_(base64_)?image|image_(too|parse|file)_|empty_image_file"
            r"|unsupported[_ ]image|failed_to_download|(error|timeout) while downloading",
            no_credit=r"insufficient_quota|credit_balance|billing_(not_active|hard_limit)"
            r"|(usage|spend)_limit_exceeded|billing (is not|hard limit)",
            no_capacity=r"resource[_ ]unavailable|flex_unavailable|flex does not have sufficient",
            queue_full=r"token_limit_exceeded|enqueued (token|request) limit",
            unknown_model=r"model_not_found",
        ),
    ),
    Vendor(
        name="azure",
        hosts=r"\.azure\.(com|us|cn):\d+",
        trace_name="azure.ai.openai",
        shares_signatures=True,
        example_url="https://YOUR_RESOURCE.openai.azure.com/openai/v1",
        key_env="AZURE_OPENAI_API_KEY",
        example_model="YOUR_DEPLOYMENT",
        key_header="api-key",
        rate_limits=(_REQUESTS, _TOKENS),
        rate_reserve=0.1,
        routes=(
            # A dated version refuses the fields that came after it.
            Route(
                "chat",
                r"(.*/deployments/[^/?]+)\?(.*)",
                r"\1/chat/completions?\2",
                has_breakpoints=False,
            ),
            Route(
                "chat",
                _RESOURCE + r"\?(api-version=\d.*)",
                r"\1/openai/deployments/{model}/chat/completions?\2",
                has_breakpoints=False,
            ),
            Route("chat", _RESOURCE + r"\?(.*)", r"\1/openai/v1/chat/completions?\2"),
            # Responses is under no deployment, and in no version before March 2025.
            Route(
                "responses",
                _DEPLOYMENT + r"\?(api-version=(?!202[0-4]|2025-0[12])\d.*)",
                r"\1/responses?\3",
                has_breakpoints=False,
            ),
            Route("responses", _DEPLOYMENT + r"\?.*", r"\1/v1/responses"),
            Route("responses", _RESOURCE + r"\?.*", r"\1/openai/v1/responses"),
        ),
        **_GPT,
        words=Words(
            filtered=r"content_filter|content management policy|responsibleaipolicyviolation",
            unknown_model=r"deploymentnotfound",
        ),
    ),
    Vendor(
        name="anthropic",
        hosts=r"\.anthropic\.com:\d+",
        kind="anthropic",
        base_url="https://api.anthropic.com/v1",
        key_env="ANTHROPIC_API_KEY",
        example_model="claude-haiku-5-5",
        batch_kinds=("anthropic",),
        shares_signatures=True,
        has_json_mode=False,
        counts_cache_reads=False,
        # Its `tokens` repeats whichever of these is tightest, and does not say which.
        rate_limits=(
            RateLimit("anthropic-ratelimit-requests-{}", "requests"),
            RateLimit("anthropic-ratelimit-input-tokens-{}", "input"),
            RateLimit("anthropic-ratelimit-output-tokens-{}", "output"),
        ),
        words=Words(
            too_long=r"prompt is too long|exceed context limit|request_too_large",
            filtered=r"content filtering policy",
            bad_attachment=r"could not process (image|pdf)|unable to download",
            no_credit=r"billing_error|spend_limit_reached|credit balance is too low"
            r"|reached your (specified )?(workspace )?(api )?usage limits?"
            r"|organization has been (disabled|suspended)",
        ),
    ),
    Vendor(
        name="bedrock",
        hosts=r"\bbedrock-(runtime|mantle)\b.*\.(amazonaws\.com(\.cn)?|api\.aws):\d+",
        trace_name="aws.bedrock",
        shares_signatures=True,
        example_url="https://bedrock-runtime.YOUR_REGION.amazonaws.com/openai/v1",
        key_env="AWS_BEARER_TOKEN_BEDROCK",
        example_model="openai.gpt-oss-120b-1:0",
        routes=(
            Route("chat", _ORIGIN + r"\?", r"\1/openai/v1/chat/completions"),
            Route("responses", _ORIGIN + r"\?", r"\1/openai/v1/responses"),
            Route("messages", r"(https://bedrock-mantle\.[^/?]+)\?", r"\1/anthropic/v1/messages"),
            Route("messages", _ORIGIN + r"\?", r"\1/model/{model}/invoke", "bedrock-2023-05-31"),
        ),
        reasons_by_default=_FROM_GPT_5_6,
        counts_output_cap=True,
        counts_cache_reads=False,
        words=Words(
            too_long=r"input is too long|too many (input tokens|total text bytes)",
            filtered=r"(blocked|intervened) by .{0,20}guardrail|guardrail_intervened",
            unknown_model=r"model identifier is invalid|on-demand throughput isn",
        ),
        as_messages={"example_url": "https://bedrock-runtime.YOUR_REGION.amazonaws.com/anthropic"},
    ),
    Vendor(
        name="vertex",
        hosts=r"\baiplatform\.(\w+\.rep\.)?googleapis\.com:\d+",
        trace_name="gcp.vertex_ai",
        shares_signatures=True,
        example_url="https://aiplatform.googleapis.com/v1/projects/YOUR_PROJECT/locations/global",
        example_model="google/YOUR_MODEL",
        example_auth="google",
        routes=(
            Route("chat", _LOCATION + r"\?(.*)", r"\1/endpoints/openapi/chat/completions?\2"),
            Route("responses", _LOCATION + r"\?(.*)", r"\1/endpoints/openapi/responses?\2"),
            Route(
                "messages",
                r"(.*?)(?:/publishers/anthropic(?:/models)?)?\?(.*)",
                r"\1/publishers/anthropic/models/{model}:rawPredict?\2",
                "vertex-2023-10-16",
            ),
        ),
        **_GEMINI,
        words=Words(
            bad_attachment=r"cannot fetch content|provided image is not valid",
            no_credit=r"billing_disabled|requires billing to be enabled",
        ),
    ),
    Vendor(
        name="gemini",
        hosts=r"^generativelanguage\.googleapis\.com:\d+",
        trace_name="gcp.gemini",
        base_url="https://generativelanguage.googleapis.com/v1beta/openai",
        key_env="GEMINI_API_KEY",
        example_model="gemini-flash-latest",
        **_GEMINI,
        words=Words(
            too_long=r"input token count|payload size exceeds",
            filtered=r"prohibited_content|blocked (due to|for|by) safety",
            bad_attachment=r"unable to process input image|document has no pages",
            no_credit=r"spend(ing)? (limit|cap)|credits are depleted",
        ),
    ),
    Vendor(
        name="openrouter",
        hosts=r"(^|\.)openrouter\.ai:\d+",
        base_url="https://openrouter.ai/api/v1",
        key_env="OPENROUTER_API_KEY",
        example_model="openai/gpt-6-luna",
        cache_breakpoints=_FROM_GPT_5_6,
        words=Words(
            filtered=r"flagged_input|requires moderation",
            bad_attachment=r"support (image|file) input",
            bad_setting=r"no endpoints found that (support tool|support the provided|can handle)",
            no_credit=r"insufficient credits?|key limit exceeded",
            unknown_model=r"not a valid model",
        ),
    ),
    Vendor(
        name="groq",
        hosts=r"\.groq\.com:\d+",
        base_url="https://api.groq.com/openai/v1",
        key_env="GROQ_API_KEY",
        example_model="openai/gpt-oss-120b",
        flex_price=1.0,
        takes_pdfs=False,
        no_encrypted_reasoning="",
        counts_cache_reads=False,
        rate_limits=(replace(_REQUESTS, seconds=86400), _TOKENS),
        words=Words(
            too_long=r"reduce the length of the messages",
            bad_attachment=r"messages\S*content\W* must be a string",
            no_credit=r"blocked_api_access",
            unknown_model=r"model_decommissioned",
            bad_generation=r"json_validate_failed|tool_use_failed|output_parse_failed",
        ),
    ),
    Vendor(
        name="deepseek",
        hosts=r"\.deepseek\.com:\d+",
        base_url="https://api.deepseek.com",
        key_env="DEEPSEEK_API_KEY",
        example_model="deepseek-v4-flash",
        structured_output="json",
        takes_pdfs=False,
        foreign_turn={"reasoning_content": ""},
        words=Words(
            filtered=r"content exists risk",
            bad_attachment=r"unknown variant .(image_url|file)",
            no_credit=r"insufficient balance",
            unknown_model=r"model not exist",
        ),
        as_messages={
            "base_url": "https://api.deepseek.com/anthropic",
            "structured_output": "prompt",
            **_ONE_GRAMMAR,
        },
    ),
    Vendor(
        name="mistral",
        hosts=r"\.mistral\.ai:\d+",
        trace_name="mistral_ai",
        base_url="https://api.mistral.ai/v1",
        key_env="MISTRAL_API_KEY",
        example_model="mistral-small-latest",
        pdf_part="document_url",
        takes_user_after_tool=False,
        call_ids=r"[a-zA-Z0-9]{9}",
        words=Words(too_long=r"too large for model with", unknown_model=r"invalid_model"),
    ),
    Vendor(
        name="vllm",
        base_url="http://127.0.0.1:8000/v1",
        dialect="vllm",
        takes_pdfs=False,
        words=Words(
            too_long=r"longer than the maximum model length|context length is only",
            bad_attachment=r"not a multimodal model|image\(s\) may be provided",
        ),
        as_messages=_ONE_GRAMMAR,
    ),
    Vendor(
        name="llamacpp",
        base_url="http://127.0.0.1:8080/v1",
        dialect="llamacpp",
        responses_takes_schema=False,
        takes_pdfs=False,
        reports_incomplete=False,
        words=Words(
            too_long=r"exceed_context_size|exceeds the available context|input is too large",
            bad_attachment=r"image input is not supported|failed to (load|download) image"
            r"|unsupported content\[\]\.type",
            bad_setting=r"requires --jinja|unsupported param: ",
        ),
        as_messages=_TEXT_ONLY_MESSAGES,
    ),
    Vendor(
        name="ollama",
        hosts=r":11434|^ollama\.com:\d+",
        base_url="http://127.0.0.1:11434/v1",
        dialect="llamacpp",
        cuts_input=True,
        example_model="llama3.2",
        takes_pdfs=False,
        reports_incomplete=False,
        words=Words(
            too_long=r"exceeds the (maximum )?context length|prompt too long",
            bad_attachment=r"invalid image input|required for image input"
            r"|(not support|unsupported) multimodal|multimodal data provided",
            bad_generation=r"error parsing tool call",
        ),
        as_messages=_TEXT_ONLY_MESSAGES,
    ),
    Vendor(
        name="compatible",
        example_url="http://YOUR_HOST:8000/v1",
        batch_kinds=("openai", "anthropic"),
        reports_incomplete=False,
        words=Words(
            too_long=r"(input|prompt|message|text)s? (is |are )?too (long|large)"
            r"|(entity|payload) too large|context.?(window|length).?exceeded"
            r"|exceed(s|ed)? (the )?(model's )?(max(imum)? )?context"
            r"|longer than the model's context|maximum prompt length|range of input length"
            r"|exceeded model token limit|context length of only|`inputs` (tokens \+|must have)",
            filtered=r"content.?(filter|policy|moderation)"
            r"|moderation_blocked|inappropriate content",
            no_credit=r"insufficient funds|no credit"
            r"|account (is|has been|was) (not active|suspended|deactivated|disabled)",
            unknown_model=r"(unknown|invalid|no such) model|\bmodel \S+ (does not exist|not found)",
        ),
    ),
)
VENDORS = {vendor.name: vendor for vendor in _TABLE}
KINDS = ("openai", "anthropic")  # those that the table describes, each named after its inventor


def vendor_for(kind: str, name: str | None, base_url: str | None) -> Vendor:
    """The one that is named, else the one at that address, as it behaves under this kind."""
    if name is None and base_url is None and kind in KINDS:
        name = kind
    if name is None:
        url = urlsplit(base_url or "")
        place = f"{url.hostname}:{url.port or 0}"
        name = next((one.name for one in _TABLE if re.search(f"(?:{one.hosts})$", place)), None)
    vendor = VENDORS[name or "compatible"]
    return replace(vendor, **{**_MESSAGES, **vendor.as_messages}) if kind == KINDS[1] else vendor
