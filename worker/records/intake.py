"""A record of a route's topic as a request."""

from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from worker.errors import hint
from worker.formats import strictjson
from worker.formats.picking import Picker
from worker.records import placeholders
from worker.records.changes import NoChangeEventError, read_change
from worker.records.decoding import Decoder, NotLoadedError
from worker.records.reading import PlainRefusal, Read, Skip, Types
from worker.records.record import LARGEST_RECORD, Record, Unread
from worker.records.routes import RouteSettings
from worker.records.wire.errors import UnreadableError
from worker.records.wire.formats import Formats, Typed
from worker.records.wire.guessing import looks_like
from worker.runtime.request import (
    InvalidRequest,
    Request,
    decode_request,
    decode_with,
    read_request,
)

FAILS_WHEN = Skip("`when` is false")
_TOMBSTONE = Skip("it is a tombstone", deletes=True)
_CHANGES = {
    "unchanged": Skip("the update changed none of the columns in `cdc`"),
    "other": Skip("it is no change of one row"),
}


class _NotWantedError(Exception):
    def __init__(self, skip: Skip) -> None:
        self.skip = skip


class Intake:
    """Raises ConfigError where the route's formats cannot be used here."""

    def __init__(self, route: RouteSettings, max_request_bytes: int, formats: Formats) -> None:
        formats.require(route.formats)
        self.route = route
        self.policy = route.policy(max_request_bytes)
        self._expressions = route.expressions()
        self._values = Decoder(formats, "json" if route.format == "request" else route.format)
        self._keys = Decoder(formats, route.key_format)
        self._of_outputs = [one for output in route.outputs for one in output.expressions()]
        self._outputs_read_key = any(one.reads(("key",)) for one in self._of_outputs)
        self._delete = Skip("it is a delete", True, route.leaves_tombstones)

    def read(self, record: Record, before: Record | None = None) -> Read:
        """`before` is the one that was read before it in its partition. Raises NotLoadedError."""
        if (value := record.value) is None:
            return Read(self._tombstone(record, before))
        read = Read(FAILS_WHEN)
        try:
            request = self._request(record, value, read)
        except _NotWantedError as unwanted:
            read.outcome = unwanted.skip
            return read
        if isinstance(request, Request):
            read.outcome = replace(request, origin=record.origin, key=record.key)
        else:
            read.outcome = replace(self._explained(request, value), origin=record.origin)
        return read

    async def load_and_read(self, record: Record, before: Record | None = None) -> Read:
        """For commands, which do not wait for a registry. Raises RegistryError."""
        while True:
            try:
                return self.read(record, before)
            except NotLoadedError as needed:
                await needed.decoder.load(needed.schema_id, may_wait=False)

    async def meaning_of_key(self, key: bytes) -> bytes:
        """The same for one row, also once the key's schema has changed. For commands."""
        while self.route.key_format not in ("text", "json"):
            try:
                return strictjson.canonical(self._keys.decode(key).value)
            except NotLoadedError as needed:
                await self._keys.load(needed.schema_id, may_wait=False)
            except UnreadableError:
                break
        return key

    def id_of(self, read: Read) -> str | None:
        """Of an event that is skipped, the one that it would have had, if that can be said."""
        if not isinstance(read.outcome, Skip):
            return read.outcome.id
        with suppress(Exception):
            return str(Picker(read.variables).value(self._expressions["id"]))
        return None

    def explain(self, read: Read) -> str:
        """Why a record that is skipped does not run."""
        skip = read.outcome
        assert isinstance(skip, Skip)
        said = f"It does not run, since {skip.why}."
        if skip is FAILS_WHEN and (nulls := self.nulls_in_when(read)):
            said += f" These are null or missing: {', '.join(nulls)}."
        return said + " Each output gets a tombstone." * skip.leaves_tombstones

    def misspellings(self, read: Read) -> list[str]:
        """The names in `cdc.columns` that the event's row lacks, and a `tenant` that is null."""
        row, cdc = read.variables.get("row"), self.route.cdc
        found = [
            f"The row has no column `{name}`, so every update runs.{hint(name, row)}"
            for name in (cdc.columns or () if cdc and row else ())
            if row and name not in row
        ]
        request, source = read.outcome, self.route.tenant
        if source and read.types and isinstance(request, Request) and not request.tenant:
            found.append(f"The route's `tenant` ({source}) found nothing, so the request has none.")
        return found

    def nulls_in_when(self, read: Read) -> list[str]:
        return Picker(read.variables).nulls(self._expressions["when"])

    def _tombstone(self, record: Record, before: Record | None) -> Skip:
        """Debezium follows a delete with one, and compaction may leave only that."""
        if not self.route.leaves_tombstones or not self.route.has_events_on(record.origin.topic):
            return _TOMBSTONE
        place = record.key, record.origin.offset - 1
        is_next = before and (before.key, before.origin.offset) == place
        if before and is_next and self.read(before).outcome is self._delete:
            return _TOMBSTONE
        return replace(_TOMBSTONE, leaves_tombstones=True)

    def _request(
        self, record: Record, value: bytes | Unread, read: Read
    ) -> Request | InvalidRequest:
        default_id, limit = record.origin.label, self.policy.max_request_bytes
        if isinstance(value, Unread):
            cause = (
                f"The record unpacks to {len(value):,} bytes; max_request_bytes is "
                f"{limit:,}, and no record beyond {LARGEST_RECORD:,} is read."
            )
            return InvalidRequest(PlainRefusal(cause, "too_large"), default_id)
        if not self.route.has_events_on(record.origin.topic):
            request = decode_request(value, default_id, self.policy)
            try:
                if self._outputs_read_key and isinstance(request, Request):
                    read.variables["key"], _ = self._key(record)
            except PlainRefusal as stop:
                saved = request.id, request.written, request.context
                return InvalidRequest(stop, *saved, tenant=request.tenant)
            return request
        picked: dict[str, Any] = {}
        request = decode_with(
            value, default_id, self.policy, lambda value: self._pick(record, value, read, picked)
        )
        if isinstance(request, InvalidRequest):  # whoever awaits the answer knows it by these
            found = read_request(picked, default_id)
            return replace(request, id=found.id, context=found.context, tenant=found.tenant)
        return request

    def _explained(self, request: InvalidRequest, value: bytes | Unread) -> InvalidRequest:
        """Says of what is no JSON at all what it looks like."""
        summary = request.stop.failure.summary
        is_no_json = summary.startswith("The request is not valid JSON")
        if (
            is_no_json
            and isinstance(value, bytes)
            and (guess := looks_like(value, "json", "connect_json"))
        ):
            return replace(request, stop=PlainRefusal(f"{summary} {guess}"))
        return request

    def _pick(
        self, record: Record, value: bytes, read: Read, picked: dict[str, Any]
    ) -> dict[str, Any]:
        """`picked` keeps what was found before a refusal."""
        event, event_type = self._event(value)
        variables = read.variables = {"event": event}
        variables["key"], key_type = self._key(record)
        read.types = Types(event_type, key_type)
        missing = self._take_change(variables) if self.route.cdc else []
        picker, picked["input"] = Picker(variables), event
        for name, expression in self._expressions.items():
            if missing and name != "context":
                placeholders.refuse_if_read(missing, name, expression)
            try:
                if name == "when":
                    is_wanted = picker.holds(expression)
                elif name == "attachments":
                    picked[name] = picker.value_unless_gapped(expression)
                elif name == "context":
                    picked[name] = picker.value(expression)
                else:
                    picked[name] = picker.value_unless_hollow(expression)
            except Exception as error:
                cause = f"The route's `{name}` ({expression.source}) raised {type(error).__name__}."
                raise PlainRefusal(cause) from None
            if name == "when" and not is_wanted:
                raise _NotWantedError(FAILS_WHEN)
        if missing and (context := self._expressions.get("context")):
            placeholders.refuse_if_passed_on(missing, context, picked["context"], self._of_outputs)
        if picked["input"] is None:
            raise PlainRefusal(
                f"The route's `input` ({self.route.input or 'event'}) found nothing."
            )
        if picked.get("attachments", ()) is None:  # the model would answer without the file
            raise PlainRefusal(
                f"The route's `attachments` ({self.route.attachments}) found nothing, "
                "or a part of it did. Where an event may have none, end it with `or []`."
            )
        named = b"" if self.route.intent else dict(record.headers).get("intent") or b""
        if not (intent := self.route.intent or named.decode(errors="backslashreplace")):
            raise PlainRefusal("The route names no intent, and the record has no `intent` header.")
        return {"intent": intent, **picked}

    def _event(self, value: bytes) -> tuple[Any, Typed | None]:
        if self.route.format == "json":
            return strictjson.loads(value), None
        try:
            decoded = self._values.decode(value)
        except UnreadableError as error:
            raise PlainRefusal(str(error).replace("The record", "The event", 1)) from None
        if decoded.value is None and self.route.format == "connect_json":
            raise _NotWantedError(
                replace(_TOMBSTONE, leaves_tombstones=self.route.leaves_tombstones)
            )
        return decoded.value, decoded.type

    def _key(self, record: Record) -> tuple[Any, Typed | None]:
        if record.key is None:
            return None, None
        if self.route.key_format == "text":
            return record.key.decode(errors="backslashreplace"), None
        try:
            decoded = self._keys.decode(record.key)
        except UnreadableError as error:
            cause = str(error).replace("The record", "The key", 1)
            raise PlainRefusal(cause.replace("`format:", "`key_format:")) from None
        return decoded.value, decoded.type

    def _take_change(self, variables: dict[str, Any]) -> list[str]:
        """Sets `row`, and returns its columns whose values the event lacks."""
        assert self.route.cdc
        try:
            change = read_change(variables["event"], self.route.cdc.columns)
        except NoChangeEventError as error:
            raise PlainRefusal(str(error)) from None
        variables["row"] = change.row
        if change.kind != "runs":
            raise _NotWantedError(_CHANGES.get(change.kind, self._delete))
        return list(change.missing)
