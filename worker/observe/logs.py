"""One JSON object a line, on standard error. No input or reply unless `log.content` asks."""

import asyncio
import contextlib
import datetime
import logging
import sys
import traceback
from typing import Any

import msgspec

from worker.formats.strictjson import encodable
from worker.observe.settings import LogSettings
from worker.runtime.events import Event, Finished, ModelCalled, Replayed
from worker.runtime.withholding import content_withheld

log = logging.getLogger("worker.requests")
_STANDARD = frozenset(vars(logging.makeLogRecord({}))) | {"message", "taskName"}
_encode = msgspec.json.Encoder(enc_hook=lambda other: encodable(str(other))).encode


class JsonFormatter(logging.Formatter):
    def __init__(self, content: bool) -> None:
        super().__init__()
        self._content = content

    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, Any] = {
            "time": datetime.datetime.fromtimestamp(record.created, datetime.UTC),
            "level": record.levelname.lower(),
            "event": encodable(record.getMessage()),
        }
        if not record.name.startswith("worker."):
            line["logger"] = record.name
        line |= {key: value for key, value in vars(record).items() if key not in _STANDARD}
        if record.exc_info and (error := record.exc_info[1]):
            may_quote = self._content and not content_withheld.get()
            line["exception"] = encodable(repr(error)) if may_quote else type(error).__name__
            frames = traceback.extract_tb(error.__traceback__)
            line["traceback"] = [f"{f.filename}:{f.lineno} {f.name}" for f in frames]
        return _encode(line).decode()


def configure(settings: LogSettings) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(JsonFormatter(settings.content))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("worker").setLevel(settings.level.upper())
    # These log every retry as an error; the worker reports each trouble once, by name.
    for library in ("aiokafka", "opentelemetry"):
        quiet = logging.INFO if settings.level == "debug" else logging.CRITICAL
        logging.getLogger(library).setLevel(quiet)
    for library in ("azure", "msal", "google.auth", "botocore"):  # their lines may quote a secret
        logging.getLogger(library).setLevel(logging.CRITICAL)
    logging.getLogger("asyncio").addFilter(_is_not_reported_yet)


def _is_not_reported_yet(record: logging.LogRecord) -> bool:
    """aiokafka leaves errors that the worker has reported in futures too, which asyncio logs."""
    error = record.exc_info[1] if record.exc_info else None
    return not (type(error).__module__.startswith("aiokafka") and "never retrieved" in record.msg)


class RequestLog:
    """An observer: a line for each document, and at `debug` for each failed or replayed call.

    Through `logging`, the former would be a tenth of a request's whole cost. So where the
    worker's own handler is in place they skip it, and go out in one write per turn of the loop.
    """

    def __init__(self, settings: LogSettings) -> None:
        self._content = settings.content
        self._lines: list[bytes] = []
        handlers = logging.getLogger().handlers
        self._direct = [type(handler.formatter) for handler in handlers] == [JsonFormatter]

    def __call__(self, event: Event) -> None:
        if isinstance(event, Finished) and log.isEnabledFor(logging.INFO):
            if self._direct:
                self._add_line(event)
            else:
                log.info("request_finished", extra=self._fields(event))
        elif isinstance(event, ModelCalled) and event.status != "ok":
            fields = {"request_id": event.request_id, "intent": event.intent.name}
            call = {"provider": event.provider, "model": event.model, "status": event.status}
            log.debug("call_failed", extra=fields | call)
        elif isinstance(event, Replayed):
            fields = {"request_id": event.request_id, "intent": event.intent.name}
            log.debug("call_replayed", extra=fields)

    def _add_line(self, event: Finished) -> None:
        if not self._lines:
            asyncio.get_running_loop().call_soon(self._write)
        now = datetime.datetime.now(datetime.UTC)
        opening = {"time": now, "level": "info", "event": "request_finished"}
        self._lines.append(_encode(opening | self._fields(event)))

    def _write(self) -> None:
        lines, self._lines = self._lines, []
        with contextlib.suppress(OSError):  # as `logging` does: a full disk stops no request
            sys.stderr.write((b"\n".join(lines) + b"\n").decode())

    def _fields(self, event: Finished) -> dict[str, Any]:
        result = event.result
        intent = result.intent
        fields: dict[str, Any] = {
            "request_id": result.id,
            "intent": intent and intent.name,
            "version": intent and intent.version,
            "source": intent and intent.source,
            "outcome": result.outcome,
            "answered_by": result.answered_by,
            "attempts": len(result.attempts),
            "model_calls": result.usage.model_calls,
            "duration_ms": result.duration_ms,
            "route": event.route,
            "origin": result.origin,
        }
        if result.tenant:
            fields["tenant"] = result.tenant
        if self._content and not content_withheld.get():
            fields["value"] = result.value
            fields["summary"] = result.failure and result.failure.summary
            fields["replies"] = [attempt.reply for attempt in result.attempts]
        return fields
