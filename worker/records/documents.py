"""A result as the records that carry it, and what they shed to fit a topic."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from msgspec import UNSET, Struct
from msgspec.structs import replace

from worker.checks.issues import Issue
from worker.formats import strictjson
from worker.records.record import Header, Record
from worker.records.routes import RouteSettings
from worker.runtime.result import Failure, Origin, Reason, Result, read_result
from worker.runtime.withholding import withheld

_OWN = "intent."
OWN_HEADERS = [f"{_OWN}{name}" for name in ("name", "version", "source", "request_id", "outcome")]


def forwarded(headers: Iterable[Header], allowed: "re.Pattern[str]") -> list[Header]:
    return [h for h in headers if allowed.match(h[0]) and not h[0].startswith(_OWN)]


def read_document(record: Record) -> Result[Any] | None:
    """None for whatever no worker wrote."""
    try:
        result = read_result(record.value) if isinstance(record.value, bytes) else None
    except ValueError:
        return None
    if result is None or (origin := result.origin) is None:
        return None
    in_range = 0 <= origin.partition < 2**31 and 0 <= origin.offset < 2**63
    return result if in_range and result.success == (result.failure is None) else None


def unpublishable(result: Result[Any], reason: Reason, summary: str, request: Any) -> Result[Any]:
    """A success that an output cannot hold, as a failure that keeps the value as its draft."""
    issue = Issue(source="guardrail", code="output", message=summary)
    return replace(
        result,
        success=False,
        value=None,
        failure=Failure(reason, summary, result.value),
        answered_by=None,
        citations=UNSET,
        issues=(*result.issues, issue),
        request=request,
    )


def _size(headers: Iterable[Header]) -> int:
    return sum([len(name.encode()) + len(value or b"") + 4 for name, value in headers])


_OVERHEAD = 21 + _size((name, None) for name in OWN_HEADERS)  # a record's, with empty headers


class Document(Struct, eq=False):
    """The record on the results or the failures topic."""

    result: Result[Any]
    key: bytes | None
    forwarded: Sequence[Header]
    route: RouteSettings
    acknowledged: bool = False
    # These follow from the result.
    topic: str = ""
    value: bytes = b""
    headers: Sequence[Header] = ()
    size: int = 0

    def __post_init__(self) -> None:
        self._encode()

    def _place(self) -> tuple[str, Any]:
        return self.route.results if self.result.success else self.route.failures, self.result

    def _encode(self) -> None:
        result, intent = self.result, self.result.intent
        self.topic, content = self._place()
        self.value = strictjson.encode(content)
        ran = (intent.name, intent.version, intent.source) if intent else ("", "", "")
        own = list(map(str.encode, (*ran, result.id, result.outcome)))
        self.headers = [*self.forwarded, *zip(OWN_HEADERS, own, strict=True)]
        self.size = _OVERHEAD + sum(map(len, own)) + len(self.value) + len(self.key or b"")
        if self.forwarded:
            self.size += _size(self.forwarded)

    def fail(self, summary: str) -> None:
        """An output's topic has no room for its result. `redrive` finds the request by origin."""
        result = unpublishable(self.result, "too_large", summary, UNSET)
        self.result = withheld(result) if self.route.content == "none" else result
        self.acknowledged = False
        self._encode()

    @property
    def _origin(self) -> str:
        assert self.result.origin
        return self.result.origin.label

    def give_key(self) -> None:
        """For a compacted topic. No other record has this key, so compaction spares it."""
        self.key = self._origin.encode()
        self.size += len(self.key)

    def shed(self, room: int) -> bool:
        """Gives up as little as it must to fit in `room` bytes. False if it gave up nothing.

        It stops on becoming a stub for another topic, which has a room of its own.
        """
        topic, changed = self.topic, False
        while self.size > room and self.topic == topic and self._shed_one(room):
            self._encode()
            changed = True
        return changed

    def _shed_one(self, room: int) -> bool:
        result = self.result
        if any(attempt.reply for attempt in result.attempts):
            attempts = tuple(replace(attempt, reply=None) for attempt in result.attempts)
            self.result = replace(result, attempts=attempts)
        elif self._drop_request():
            pass
        elif result.failure and result.failure.draft is not None:
            self.result = replace(result, failure=replace(result.failure, draft=None))
        elif result.citations and any(citation.text for citation in result.citations):
            places = tuple(replace(citation, text=None) for citation in result.citations)
            self.result = replace(result, citations=places)
        elif (
            result.steps and result.attempts
        ):  # with `each` they are many, and `steps` sums them up
            issues = tuple(issue for issue in result.issues if issue.severity == "warn")
            self.result = replace(result, attempts=(), issues=issues)
        elif _size(self.forwarded) > room / 4:  # not worth losing a value for
            small = [header for header in self.forwarded if _size([header]) <= room / 8]
            self.forwarded = small if small != self.forwarded else []
        elif result.outcome != "too_large" or result.issues:
            summary = (
                f"The document (outcome: {result.outcome}) needs {self.size:,} bytes, more than "
                f"the topic {self.topic} takes (max.message.bytes)."
            )
            self.result = Result(
                id=result.id,
                success=False,
                failure=Failure("too_large", summary),
                intent=result.intent,
                usage=result.usage,
                duration_ms=result.duration_ms,
                tenant=result.tenant,
                origin=result.origin,
            )
        else:
            return self._shrink_stub()
        return True

    def _shrink_stub(self) -> bool:
        """Drops the largest part that the request's sender chose, and in the end the intent."""
        result, origin = self.result, self._origin
        headers = _size(self.forwarded)
        key = 0 if self.key == origin.encode() else len(self.key or b"")
        request_id = 2 * (len(result.id.encode()) - len(origin))  # in a header too
        tenant = len((result.tenant or "").encode())
        largest = max(headers, key, request_id, tenant)
        if not largest:
            self.result = replace(result, intent=None)
            return result.intent is not None
        if largest == headers:
            self.forwarded = []
        elif largest == request_id:
            self.result = replace(result, id=origin)
        elif largest == tenant:
            self.result = replace(result, tenant=UNSET)
        else:
            self.key = None
        return True

    def _drop_request(self) -> bool:
        had_one = self.result.request is not UNSET
        self.result = replace(self.result, request=UNSET)
        return had_one


class AuditRecord(Document):
    """A critical intent's request and document, together."""

    request: Any = None

    @classmethod
    def of(cls, document: Document, request: Any) -> "AuditRecord":
        parts = document.result, document.key, document.forwarded, document.route
        return cls(*parts, request=request)

    def _place(self) -> tuple[str, Any]:
        assert self.route.audit
        return self.route.audit, {"format": 1, "request": self.request, "document": self.result}

    def _drop_request(self) -> bool:
        if super()._drop_request():  # a failure's second copy of it
            return True
        had_one, self.request = self.request is not None, None
        return had_one


class OutputRecord(Struct, eq=False, gc=False):
    """The record on an output's topic: a value that has nothing to shed, or a tombstone."""

    topic: str
    key: bytes | None
    value: bytes | None
    headers: Sequence[Header]
    size: int
    origin: Origin
    acknowledged: bool = False

    @classmethod
    def of(cls, document: Document, topic: str, value: bytes) -> "OutputRecord":
        assert document.result.origin
        size = document.size - len(document.value) + len(value)
        return cls(topic, document.key, value, document.headers, size, document.result.origin)

    @classmethod
    def tombstone(
        cls, topic: str, key: bytes | None, headers: Sequence[Header], origin: Origin
    ) -> "OutputRecord":
        return cls(topic, key, None, headers, _OVERHEAD + len(key or b"") + _size(headers), origin)

    def give_key(self) -> None:
        self.key = self.origin.label.encode()
        self.size += len(self.key)

    def shed(self, room: int) -> bool:
        """A tombstone has no document that could fail in its place, so it gives up its headers."""
        if self.value is not None or not self.headers:
            return False
        self.size, self.headers = self.size - _size(self.headers), ()
        return True


Publication = Document | OutputRecord
