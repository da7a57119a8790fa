"""One model call and its reply, in no vendor's terms."""

from dataclasses import dataclass, field, fields
from enum import StrEnum
from typing import Any, Literal, NamedTuple, Protocol

import msgspec

from worker.formats.strictjson import encodable, encode
from worker.plugin import ToolSpec
from worker.providers.finishes import Finish, finish_of


class Attachment(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    media_type: str
    data: str | None = None  # base64
    url: str | None = None  # one that reaches a provider is passed on, and never fetched


class ToolCall(msgspec.Struct, frozen=True):
    id: str
    name: str
    arguments: str  # as the model wrote them, which may not be JSON


class ToolOutput(msgspec.Struct, frozen=True):
    call_id: str
    text: str
    is_error: bool = False


class Turn(msgspec.Struct, frozen=True):
    role: Literal["user", "assistant", "tool"]
    text: str
    attachments: tuple[Attachment, ...] = ()
    tool_calls: tuple[ToolCall, ...] = ()
    tool_outputs: tuple[ToolOutput, ...] = ()
    signed: Any = None  # as in `Reply`


@dataclass(frozen=True, eq=False)
class Prefix:
    """The part of a call that is the same for every request of a definition.

    It goes first, where providers cache it, and is encoded once.
    """

    model: str
    system: str
    examples: tuple[Turn, ...] = ()
    wants_json: bool = False
    schema: dict[str, Any] | None = None  # already reduced to what the provider accepts
    name: str = "answer"
    params: dict[str, Any] = field(default_factory=dict)
    tools: tuple[ToolSpec, ...] = ()
    encoded: dict[str, Any] = field(default_factory=dict, repr=False)  # the provider's to fill
    wants_logprobs: bool = False

    def spelled_out(self) -> bytes:
        """All that it puts into a call's body."""
        return encode([getattr(self, one.name) for one in fields(self) if one.name != "encoded"])


class Call(msgspec.Struct, frozen=True):
    prefix: Prefix
    turns: tuple[Turn, ...]
    output_tokens: int
    question_at: int = 0  # the turns before it are examples that were chosen for this request

    @property
    def messages(self) -> list[dict[str, str]]:
        """The whole conversation as plain chat messages."""
        turns = (*self.prefix.examples, *self.turns)
        return [
            {"role": "system", "content": self.prefix.system},
            *({"role": turn.role, "content": turn.text} for turn in turns),
        ]

    def estimate_input_tokens(self) -> int:
        outputs = sum(len(output.text) for turn in self.turns for output in turn.tool_outputs)
        return (outputs + sum(len(message["content"]) for message in self.messages)) // 4 + 1


class Token(NamedTuple):
    text: bytes  # UTF-8, and perhaps only part of a character
    logprob: float


class Reply(msgspec.Struct, frozen=True):
    text: str = ""
    finish: Finish = "stop"  # a server's own word, such as `length`, is turned into one of these
    input_tokens: int | None = None  # cached ones included; None where the provider did not say
    output_tokens: int | None = None
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    has_reasoning: bool = False
    tool_calls: tuple[ToolCall, ...] = ()
    signed: Any = None  # what the provider wants back, unchanged, with the tools' output
    finish_reason: str | None = None  # in the server's words
    logprobs: tuple[Token, ...] = ()  # of `text`, where the prefix wants them
    price_factor: float = 1.0  # the share of the listed price at which it is billed

    def __post_init__(self) -> None:
        if self.finish != "stop" and (finish := finish_of(self.finish)) != self.finish:
            if self.finish and not self.finish_reason:
                msgspec.structs.force_setattr(self, "finish_reason", str(self.finish))
            msgspec.structs.force_setattr(self, "finish", finish)


class Cause(StrEnum):
    RATE_LIMIT = "rate_limit"
    UNAVAILABLE = "unavailable"
    NO_CONNECTION = "no_connection"
    BAD_KEY = "bad_key"
    NO_CREDIT = "no_credit"
    UNKNOWN_MODEL = "unknown_model"
    BAD_REQUEST = "bad_request"
    SERVER_ERROR = "server_error"
    TIMEOUT = "timeout"


NEEDS_A_PERSON = frozenset({Cause.BAD_KEY, Cause.NO_CREDIT, Cause.UNKNOWN_MODEL})


class ProviderError(Exception):
    """A call that gave no reply. The detail is free of secrets, but may quote the input.

    `blames_input` marks a bad request that no setting would mend, such as one that is too long.
    `lacks_capacity` marks an unbilled refusal by a tier that serves only when the vendor has room.
    """

    def __init__(
        self,
        cause: Cause | str,
        detail: str = "",
        retry_after: float | None = None,
        *,
        blames_input: bool = False,
        lacks_capacity: bool = False,
    ) -> None:
        self.cause = Cause(cause)
        self.status: int | None = None  # of the HTTP response, if there was one
        self.detail = detail
        self.blames_input = blames_input
        self.lacks_capacity = lacks_capacity
        self.retry_after = retry_after
        words = self.cause.replace("_", " ")
        super().__init__(f"{words} ({encodable(detail).rstrip('.')})" if detail else words)


MAX_REPLY_BYTES = 8 * 1024 * 1024


def reply_too_large() -> ProviderError:
    return ProviderError(
        Cause.BAD_REQUEST, "the reply passed the limit of 8 MiB", blames_input=True
    )


StructuredOutput = Literal["native", "json", "prompt"]


class Traits(msgspec.Struct, frozen=True, kw_only=True):
    """What the runtime has to know of a provider's server."""

    vendor: str = "compatible"
    # The most that it can be asked to enforce: without tools, and in a call that offers some.
    structured_output: StructuredOutput = "native"
    structured_output_with_tools: StructuredOutput = "native"
    has_json_mode: bool = False  # asked for where a schema cannot be sent
    # What counts against its limit of tokens a minute, beside the tokens that a call used.
    counts_output_cap: bool = False
    counts_refused_calls: bool = False
    counts_cache_reads: bool = True

    def counted(self, used: "Tokens", output_cap: int) -> tuple[int, int]:
        """A served call's input and output, as that limit counts them."""
        read = (used.input_tokens or 0) - (0 if self.counts_cache_reads else used.cache_read_tokens)
        return read, output_cap if self.counts_output_cap else used.output_tokens or 0


class Tokens(Protocol):
    @property
    def input_tokens(self) -> int | None: ...
    @property
    def output_tokens(self) -> int | None: ...
    @property
    def cache_read_tokens(self) -> int: ...
