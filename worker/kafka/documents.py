"""A result as the records that carry it, and what it sheds to fit a topic."""

import fnmatch
import re
from collections.abc import Iterable
from typing import Any

from msgspec import UNSET
from msgspec.structs import replace

from worker import strictjson
from worker.kafka.settings import RouteSettings
from worker.runtime.result import Failure, Result

Headers = list[tuple[str, bytes | None]]
_RECORD_OVERHEAD = 21
_OWN = "intent."


def matcher(globs: Iterable[str]) -> "re.Pattern[str]":
    """Matches a whole name against any of the globs, ignoring case."""
    return re.compile("|".join(map(fnmatch.translate, globs)) or r"(?!)", re.IGNORECASE)


def forwarded(headers: Iterable[tuple[str, bytes | None]], allowed: "re.Pattern[str]") -> Headers:
    return [h for h in headers if allowed.match(h[0]) and not h[0].startswith(_OWN)]


class Document:
    """The record on the results or the failures topic."""

    __slots__ = (
        "acknowledged",
        "forwarded",
        "headers",
        "key",
        "result",
        "route",
        "size",
        "topic",
        "value",
    )

    def __init__(
        self, result: Result[Any], key: bytes | None, headers: Headers, route: RouteSettings
    ) -> None:
        self.result = result
        self.key = key
        self.forwarded = headers
        self.route = route
        self.acknowledged = False
        self._encode()

    def _place(self) -> tuple[str, Any]:
        return self.route.results if self.result.success else self.route.failures, self.result

    def _encode(self) -> None:
        result, intent = self.result, self.result.intent
        self.topic, content = self._place()
        self.value: bytes = strictjson.encode(content)
        self.headers: Headers = [
            *self.forwarded,
            ("intent.name", intent.name.encode() if intent else b""),
            ("intent.version", intent.version.encode() if intent else b""),
            ("intent.source", intent.source.encode() if intent else b""),
            ("intent.request_id", result.id.encode()),
            ("intent.outcome", result.outcome.encode()),
        ]
        self.size = _RECORD_OVERHEAD + len(self.value) + len(self.key or b"")
        for name, value in self.headers:
            self.size += len(name) + len(value or b"") + 4

    def shed(self, room: int) -> None:
        """Gives up as little as it must to fit in `room` bytes, or all that it can."""
        while self.size > room and self._shed_one(room):
            self._encode()

    def _shed_one(self, room: int) -> bool:
        result = self.result
        if any(attempt.reply for attempt in result.attempts):
            attempts = tuple(replace(attempt, reply=None) for attempt in result.attempts)
            self.result = replace(result, attempts=attempts)
        elif self._drop_request():
            pass
        elif self.forwarded and sum(len(v or b"") + len(k) for k, v in self.forwarded) > room / 4:
            self.forwarded = []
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
                origin=result.origin,
            )
        elif self.forwarded or self.key:
            self.key, self.forwarded = self.key if self.forwarded else None, []
        else:
            return False
        return True

    def _drop_request(self) -> bool:
        had_one = self.result.request is not UNSET
        self.result = replace(self.result, request=UNSET)
        return had_one


class AuditRecord(Document):
    """A critical intent's request and document, together."""

    __slots__ = ("request",)

    def __init__(self, document: Document, request: Any) -> None:
        self.request = request
        super().__init__(document.result, document.key, document.forwarded, document.route)

    def _place(self) -> tuple[str, Any]:
        assert self.route.audit
        return self.route.audit, {"format": 1, "request": self.request, "document": self.result}

    def _drop_request(self) -> bool:
        if super()._drop_request():  # a failure's second copy of it
            return True
        had_one, self.request = self.request is not None, None
        return had_one
