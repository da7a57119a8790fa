"""Which failures are a route's and are asked for, and what is sent for each. No I/O."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf
from re import Pattern
from typing import Any

from msgspec import UNSET

from worker.formats import strictjson
from worker.formats.globs import matcher
from worker.records.documents import forwarded
from worker.records.reading import Skip
from worker.records.record import Header, Record
from worker.records.routes import RouteSettings
from worker.runtime.request import InvalidRequest, Request, read_request
from worker.runtime.result import Origin, Result

# The header that names a resent request's origin. No `intent.` header is forwarded to a document.
MARK = "intent.redrive_of"
# Beside it on a request with a person's answer: the origin again, and a digest of that answer.
ANSWER_MARK = "intent.answer_to"


def answer_mark(origin: Origin, answer: Any) -> bytes:
    return f"{origin.label} {strictjson.digest(answer, 16)}".encode()


@dataclass(frozen=True)
class Choice:
    """What the user asked for. Times are seconds since the epoch."""

    intents: Sequence[str] = ()
    reasons: Sequence[str] = ()
    since: float = -inf
    until: float = inf
    drop_deadlines: bool = False
    unpin: bool = False
    send_unsure: bool = False
    ids: Collection[str] = ()
    skip_superseded: bool = False

    @cached_property
    def _names(self) -> Pattern[str]:
        return matcher(self.intents)

    def takes_intent(self, name: str | None) -> bool:
        return not self.intents or bool(name and self._names.match(name))

    def takes(self, failed: "Failed") -> bool:
        return (
            (not self.reasons or failed.reason in self.reasons)
            and (not self.ids or failed.id in self.ids or failed.origin.label in self.ids)
            and self.since <= failed.at < self.until
            and (self.takes_intent(failed.intent) or (not failed.intent and failed.needs_origin))
        )


@dataclass(slots=True)
class Failed:
    origin: Origin
    id: str
    reason: str
    intent: str | None
    at: float
    key: bytes | None
    headers: list[Header]
    request: bytes | None = None  # as JSON, if it is a valid one
    needs_origin: bool = False
    obstacle: str = "not_a_request"  # why there is no request
    draft: bytes = b"null"  # as JSON

    def read_request(self) -> Request:
        assert self.request
        written = strictjson.loads(self.request, 2 * strictjson.MAX_DEPTH)
        request = read_request(written, self.id)
        assert isinstance(request, Request)
        return request


class RedrivenRoute:
    """The route that is redriven, among the others."""

    def __init__(
        self, name: str, routes: Mapping[str, RouteSettings], max_request_bytes: int
    ) -> None:
        self.name = name
        self.route = route = routes[name]
        self.others = {other: settings for other, settings in routes.items() if other != name}
        self.request_topics = [t for t in route.reads if not route.has_events_on(t)]
        self.target = self.request_topics[-1] if self.request_topics else None
        self.takes_answers = bool(self.target) and route.takes_answers_on(self.target or "")
        self.max_request_bytes = route.max_request_bytes or max_request_bytes
        self._forward = matcher(route.forward_headers)

    def sharing_routes(self, topic: str) -> dict[str, RouteSettings]:
        """The routes whose failures for a record of this topic lie among this route's."""
        return {
            name: other
            for name, other in self.others.items()
            if other.failures == self.route.failures and topic in other.reads
        }

    def owns(self, failed: Failed) -> bool:
        topic, intent = failed.origin.topic, failed.intent
        if topic not in self.route.reads:
            return False
        sharing = self.sharing_routes(topic).values()
        if not intent or not sharing:
            return True
        ran = failed.reason != "not_allowed"
        fits_another = any(other.runs(intent) == ran for other in sharing)
        return self.route.runs(intent) == ran or not fits_another

    def failed(self, result: Result[Any], record: Record) -> Failed:
        assert result.origin
        named = result.request.get("intent") if isinstance(result.request, dict) else None
        failed = Failed(
            result.origin,
            result.id,
            result.outcome,
            result.intent.name if result.intent else named if isinstance(named, str) else None,
            record.timestamp,
            # A compacted failures topic made the worker give a keyless document this key.
            None if record.key == result.origin.label.encode() else record.key,
            forwarded(record.headers, self._forward),
        )
        if result.failure:
            failed.draft = strictjson.encode(result.failure.draft)
        if isinstance(read_request(result.request, result.id), Request):
            failed.request = strictjson.encode(result.request)
        elif result.request is UNSET:
            failed.needs_origin, failed.obstacle = True, "gone"
        else:  # the route's expressions may have been put right since
            failed.needs_origin = self.route.has_events_on(result.origin.topic)
        return failed

    def compare(
        self, failed: Failed, record: Record, request: Request | InvalidRequest | Skip
    ) -> bool:
        """Whether the record at its origin is the one that failed, as it need not be in a topic
        that was made anew. If so, it supplies what the document lacked."""
        if failed.request:
            if isinstance(request, Request):
                return strictjson.encode(request.written) == failed.request
            return (
                isinstance(request, InvalidRequest) and request.stop.failure.reason == "too_large"
            )
        if isinstance(request, Skip):
            failed.obstacle = "not_a_request"
            return False
        is_default_id = failed.id == failed.origin.label
        if isinstance(request, InvalidRequest):
            too_large = request.stop.failure.reason == "too_large"
            failed.obstacle = "too_large" if too_large else "not_a_request"
        elif is_default_id or request.id == failed.id:
            failed.id, failed.intent = request.id, failed.intent or request.intent
            failed.key, failed.headers = record.key, forwarded(record.headers, self._forward)
            failed.request = strictjson.encode(request.written)
        return failed.request is not None


def rewritten(request: Request, choice: Choice, now: float) -> dict[str, Any] | None:
    """The request to send, or None if it would only expire again."""
    written = dict(request.written)
    if written.get("id") in (None, ""):  # the default would name the new record
        written["id"] = request.id
    if choice.unpin:
        written.pop("version", None)
    if request.deadline is not None and request.deadline <= now:
        if not choice.drop_deadlines:
            return None
        del written["deadline"]
    return written
