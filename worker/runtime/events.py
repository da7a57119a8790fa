"""What observers are told. They run on the event loop, so they must not block."""

from collections.abc import Callable
from typing import Any

import msgspec

from worker.runtime.result import IntentRef, Result


class ModelCalled(msgspec.Struct, frozen=True):
    intent: IntentRef
    request_id: str
    provider: str
    model: str
    status: str  # "ok", the provider's cause, or "cancelled"
    seconds: float
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None
    cache_read_tokens: int = 0
    finish_reason: str | None = None  # in the server's words


class Replayed(msgspec.Struct, frozen=True):
    """A reply came from the journal, in place of a call."""

    intent: IntentRef
    request_id: str


class Embedded(msgspec.Struct, frozen=True):
    """One request's share of a call for embeddings."""

    intent: IntentRef
    request_id: str
    provider: str
    model: str
    input_tokens: int
    cost: float | None = None


class Finished(msgspec.Struct, frozen=True):
    """Told by whoever delivers the document, once it is delivered and can no longer change."""

    result: Result[Any]
    route: str | None = None
    queue_seconds: float | None = None  # from the record's timestamp to the start of its run


class Stepped(msgspec.Struct, frozen=True):
    """One run of a step has ended. The request's own result comes later."""

    result: Result[Any]
    step: str
    of: IntentRef


class Skipped(msgspec.Struct, frozen=True):
    route: str


class Shadowed(msgspec.Struct, frozen=True):
    live: Result[Any]
    shadow: Result[Any]
    agreed: bool
    key: bytes | None = None
    is_audit: bool = False  # `live` is a specialist's answer, and `shadow` its model's


Event = ModelCalled | Replayed | Embedded | Stepped | Finished | Skipped | Shadowed
Observer = Callable[[Event], object]
