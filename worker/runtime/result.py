"""The result document. Its JSON form is what readers of the topics get."""

from typing import Any, Generic, Literal, TypeVar

import msgspec

from worker.checks.citations import Citation
from worker.checks.issues import Issue
from worker.formats import strictjson

T = TypeVar("T")
Reason = Literal[
    "invalid_request",
    "unknown_intent",
    "disabled",
    "not_allowed",
    "expired",
    "attempts_exhausted",
    "model_calls_exhausted",
    "timeout",
    "cost_exhausted",
    "over_budget",
    "refused",
    "abstained",
    "rejected",
    "unsure",
    "provider_error",
    "too_large",
    "internal_error",
]
Answerer = Literal["model", "memory", "specialist", "person"]


class Failure(msgspec.Struct, frozen=True):
    reason: Reason
    summary: str
    draft: Any = None  # the last value that fitted the shape. It is not an answer


class IntentRef(msgspec.Struct, frozen=True):
    name: str
    version: str
    source: str
    fingerprint: str


class Origin(msgspec.Struct, frozen=True):
    topic: str
    partition: int
    offset: int

    @property
    def label(self) -> str:
        return f"{self.topic}-{self.partition}-{self.offset}"


class ToolUse(msgspec.Struct, frozen=True):
    name: str
    arguments: Any
    ok: bool
    summary: str | None  # the tool's own words for people, or its error
    duration_ms: int


class Attempt(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    number: int
    passed: bool
    provider: str
    model: str
    input_tokens: int | None  # of all its calls; None if a provider did not say
    output_tokens: int | None
    duration_ms: int
    reply: str | None  # None once shed from a document that was too large
    repairs: tuple[str, ...]
    issues: tuple[Issue, ...]
    tools: tuple[ToolUse, ...] = ()
    step: str | msgspec.UnsetType = msgspec.UNSET  # whose attempt it is


class Usage(msgspec.Struct, frozen=True):
    model_calls: int = 0
    input_tokens: int | None = 0
    output_tokens: int | None = 0
    cost: float | None = None


class StepSummary(msgspec.Struct, frozen=True):
    id: str
    intent: IntentRef
    outcome: str  # `success`, `skipped`, or a failure's reason
    usage: Usage = Usage()


class Result(msgspec.Struct, Generic[T], frozen=True, kw_only=True):
    format: int = 1
    id: str
    success: bool
    value: T | None = None
    failure: Failure | None = None
    answered_by: Answerer | None = None
    confidence: float | None = None
    citations: tuple[Citation, ...] | msgspec.UnsetType = msgspec.UNSET
    intent: IntentRef | None = None
    steps: tuple[StepSummary, ...] | msgspec.UnsetType = msgspec.UNSET
    issues: tuple[Issue, ...] = ()
    attempts: tuple[Attempt, ...] = ()
    usage: Usage = Usage()
    from_memory: bool = False
    duration_ms: int = 0
    tags: dict[str, str] = {}
    context: Any = None
    tenant: str | msgspec.UnsetType = msgspec.UNSET
    origin: Origin | None = None
    request: Any = msgspec.UNSET  # in a failure: enough to run it again

    @property
    def outcome(self) -> str:
        return self.failure.reason if self.failure else "success"

    def to_json(self) -> bytes:
        return strictjson.encode(self)

    def to_dict(self) -> dict[str, Any]:
        document: dict[str, Any] = strictjson.loads(self.to_json(), 2 * strictjson.MAX_DEPTH)
        return document


def read_result(document: bytes) -> Result[Any]:
    """Raises ValueError for anything that is not a result document."""
    return msgspec.convert(strictjson.loads(document, 2 * strictjson.MAX_DEPTH), Result[Any])


class Stop(Exception):
    """Ends a run, from any depth, as a failed result."""

    def __init__(self, reason: Reason, summary: str, *issues: Issue) -> None:
        super().__init__(summary)
        self.failure = Failure(reason, summary)
        self.issues = issues


def refusal(reason: Reason, summary: str) -> Stop:
    """For a request that is turned down before any model call."""
    return Stop(reason, summary, Issue(source="request", code=reason, message=summary))
