"""A record of a route's topic as a request."""

from typing import Any

from msgspec.structs import replace

from worker.formats import strictjson
from worker.formats.blanks import Reading
from worker.formats.expressions import Expression
from worker.formats.strictjson import exact
from worker.records.record import LARGEST_RECORD, Record, Unread
from worker.records.routes import EVENT_NAMES, RouteSettings
from worker.runtime.request import (
    InvalidRequest,
    Request,
    decode_request,
    decode_with,
    read_request,
)
from worker.runtime.result import refusal


class _NotWantedError(Exception):
    pass


class Intake:
    def __init__(self, route: RouteSettings, max_request_bytes: int) -> None:
        self._route = route
        self.policy = route.policy(max_request_bytes)
        self._expressions = {
            key: Expression(source, EVENT_NAMES)
            for key in ("when", "id", "context", "input")
            if (source := getattr(route, key)) is not None
        }

    def request(self, record: Record) -> Request | InvalidRequest | None:
        """None for a tombstone, and for an event that fails `when`."""
        request = None if record.value is None else self._decode(record, record.value)
        if isinstance(request, Request):
            return replace(request, origin=record.origin, key=record.key)
        return None if request is None else replace(request, origin=record.origin)

    def _decode(self, record: Record, value: bytes | Unread) -> Request | InvalidRequest | None:
        default_id, limit = record.origin.label, self.policy.max_request_bytes
        if isinstance(value, Unread):
            cause = (
                f"The record unpacks to {len(value):,} bytes; max_request_bytes is "
                f"{limit:,}, and no record beyond {LARGEST_RECORD:,} is read."
            )
            return InvalidRequest(refusal("too_large", cause), default_id)
        if self._route.format == "request" or record.origin.topic == self._route.retry:
            return decode_request(value, default_id, self.policy)
        picked: dict[str, Any] = {}
        try:
            request = decode_with(
                value,
                default_id,
                self.policy,
                lambda value: self._pick(record, self._event(value), picked),
            )
        except _NotWantedError:
            return None
        if isinstance(request, InvalidRequest):  # whoever awaits the answer knows it by these
            found = read_request(picked, default_id)
            return replace(request, id=found.id, context=found.context)
        return request

    def _pick(self, record: Record, event: Any, picked: dict[str, Any]) -> dict[str, Any]:
        """`picked` keeps what was found before a refusal."""
        key = None if record.key is None else record.key.decode(errors="backslashreplace")
        variables = {"event": exact(event), "key": key}
        picked["input"] = event
        for name, expression in self._expressions.items():
            try:
                with Reading() as reading:
                    outcome = expression.evaluate(variables)
                # 'order-' ~ event.number is no id, and no input, where the number is null.
                if name in ("id", "input") and reading.is_hollow(outcome):
                    outcome = None
                picked[name] = bool(outcome) if name == "when" else strictjson.plain(outcome)
            except Exception as error:
                cause = f"The route's `{name}` ({expression.source}) raised {type(error).__name__}."
                raise refusal("invalid_request", cause) from None
            if not picked.pop("when", True):
                raise _NotWantedError
        if picked["input"] is None:
            source = self._route.input or "event"
            raise refusal("invalid_request", f"The route's `input` ({source}) found nothing.")
        named = dict(record.headers).get("intent") or b""
        if not (intent := self._route.intent or named.decode(errors="backslashreplace")):
            cause = "The route names no intent, and the record has no `intent` header."
            raise refusal("invalid_request", cause)
        return {"intent": intent, **picked}

    def _event(self, value: bytes) -> Any:
        if self._route.format == "json":
            return strictjson.loads(value)
        try:
            return value.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            cause = f"The event is not UTF-8 text (see byte {error.start})."
            raise refusal("invalid_request", cause) from None
