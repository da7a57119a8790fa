"""The request document, and why a record is not one."""

import binascii
import contextlib
import json
import math
from collections.abc import Callable
from typing import Any

import msgspec
from pydantic import ValidationError

from worker.catalog.definition import Limits
from worker.catalog.intent import Intent
from worker.checks.python_types import Converter
from worker.documents.files import MEDIA_TYPES
from worker.documents.pointers import scheme_of
from worker.errors import hint
from worker.formats import strictjson
from worker.formats.datafiles import DataFile
from worker.formats.durations import parse_time
from worker.formats.sections import explain
from worker.providers.calls import Attachment
from worker.runtime.attached import NOTHING, Attached
from worker.runtime.policy import Policy
from worker.runtime.result import Origin, Stop, refusal

_LONGEST_ID = 1024  # it travels in a header and in the smallest document
_KEYS = frozenset(
    {"id", "intent", "input", "version", "limits", "deadline", "context", "attachments"}
    | {"answer", "tenant"}
)


class Request(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    intent: str
    input: Any
    version: str | None = None
    limits: Limits | None = None
    deadline: float | None = None  # seconds since the epoch
    context: Any = None
    tenant: str | None = None
    attachments: tuple[Attachment, ...] = ()
    answer: Any = msgspec.UNSET  # a person's, which is checked in place of a model's
    written: Any = None  # as it arrived, for the failure document
    # The rest is set by whoever submits it, and cannot be written in the document.
    origin: Origin | None = None
    key: bytes | None = None  # of its record
    definition: Intent | None = None  # runs in place of whatever `intent` and `version` name
    as_type: Converter | None = None  # the result's value is of this type, and not JSON data
    for_model: bool = False  # neither memory nor a specialist answers it
    escalated_at: int | None = None  # it starts as an unsure run would go on, at this attempt
    attached: Attached = NOTHING  # its attachments, once they are read
    step_of: tuple[str, ...] = ()  # the intents whose step it is, the outermost first

    def bare(self) -> "Request":
        """As a case: its deadline has passed, and its limits would hide what an intent can do."""
        return Request(
            id=self.id, intent=self.intent, input=self.input, attachments=self.attachments
        )

    @property
    def canary_key(self) -> bytes | str:
        return self.key or self.id


class InvalidRequest(msgspec.Struct, frozen=True):
    """Why a record is no request, with whatever could be saved for the failure document."""

    stop: Stop
    id: str
    written: Any = msgspec.UNSET
    context: Any = None
    origin: Origin | None = None
    tenant: str | None = None


def decode_request(payload: bytes, default_id: str, policy: Policy) -> Request | InvalidRequest:
    request = decode_with(payload, default_id, policy, strictjson.loads)
    if isinstance(request, InvalidRequest) and isinstance(request.written, str):
        # A NaN or half a character in the input must not hide the answer from whoever awaits it.
        with contextlib.suppress(ValueError, AttributeError, RecursionError):
            written = json.loads(payload)
            request = msgspec.structs.replace(request, tenant=tenant_if_any(written))
            found = _text(written, "id") or default_id
            return msgspec.structs.replace(request, id=strictjson.encodable(found))
    return request


def decode_with(
    payload: bytes, default_id: str, policy: Policy, read: Callable[[bytes], Any]
) -> Request | InvalidRequest:
    """`read` turns the payload into a request document, or raises JsonError or Stop."""
    if len(payload) > (limit := policy.max_request_bytes or math.inf):
        cause = f"The request has {len(payload):,} bytes; max_request_bytes is {limit:,}."
        return InvalidRequest(refusal("too_large", cause), default_id)
    try:
        return read_request(read(payload), default_id)
    except strictjson.JsonError as error:
        stop = refusal("invalid_request", f"The request is not valid JSON: {error}.")
    except Stop as refused:
        stop = refused.with_traceback(None)
    return InvalidRequest(stop, default_id, payload.decode(errors="backslashreplace"))


def read_request(written: Any, default_id: str) -> Request | InvalidRequest:
    request_id, context = default_id, None
    try:
        if not isinstance(written, dict):
            raise ValueError("A request is a JSON object with `intent` and `input`.")
        context = written.get("context")
        request_id = _text(written, "id") or default_id
        if not written.keys() <= _KEYS:
            key = next(key for key in written if key not in _KEYS)[:80]
            raise ValueError(f"The request has the unknown key '{key}'.{hint(key, _KEYS)}")
        intent = _text(written, "intent")
        if not intent or "input" not in written:
            raise ValueError(f"The request has no `{'input' if intent else 'intent'}`.")
        return Request(
            id=request_id,
            intent=intent,
            input=written["input"],
            version=_text(written, "version") if "version" in written else None,
            limits=_limits(written["limits"]) if "limits" in written else None,
            deadline=_deadline(written["deadline"]) if "deadline" in written else None,
            context=context,
            tenant=_text(written, "tenant") or None if "tenant" in written else None,
            attachments=_attachments(written["attachments"]) if "attachments" in written else (),
            answer=written.get("answer", msgspec.UNSET),
            written=written,
        )
    except ValueError as error:
        stop = refusal("invalid_request", str(error))
        return InvalidRequest(stop, request_id, written, context, tenant=tenant_if_any(written))


def tenant_if_any(written: Any) -> str | None:
    """Of what is no request."""
    with contextlib.suppress(ValueError):
        if isinstance(written, dict) and (tenant := _text(written, "tenant")):
            return strictjson.encodable(tenant)
    return None


def _text(written: dict[str, Any], key: str) -> str | None:
    given = written.get(key)
    if given is None:
        return None
    if not isinstance(given, str) and (type(given) is not int or key == "intent"):
        raise ValueError(f"`{key}` must be a string, not {strictjson.brief(given)}.")
    if len(text := str(given)) > _LONGEST_ID:
        raise ValueError(f"`{key}` is longer than the limit of {_LONGEST_ID:,} characters.")
    return text


def _limits(given: Any) -> Limits | None:
    try:
        return None if given is None else Limits.model_validate(given)
    except ValidationError as error:
        problems = explain(Limits, error.errors()[:5], DataFile("request"))
        raise ValueError(f"In `limits`, {' '.join(p.message[:200] for p in problems)}") from None


def _deadline(given: Any) -> float | None:
    if given is None:
        return None
    if (moment := parse_time(given)) is None:
        raise ValueError(
            "`deadline` must be a time with its zone, such as 2027-01-05T10:00:00Z, "
            f"not {strictjson.brief(given)}."
        )
    return moment


def _attachments(given: Any) -> tuple[Attachment, ...]:
    if given is None:
        return ()
    try:
        attachments = msgspec.convert(given, tuple[Attachment, ...])
    except msgspec.ValidationError as error:
        raise ValueError(f"In `attachments`: {str(error)[:200]}.") from None
    return tuple(_checked(f"attachments[{n}]", one) for n, one in enumerate(attachments))


def _checked(where: str, attachment: Attachment) -> Attachment:
    media_type = attachment.media_type.partition(";")[0].strip().lower()
    if media_type not in MEDIA_TYPES:
        raise ValueError(f"{where}: `media_type` must be one of {', '.join(MEDIA_TYPES)}.")
    data = "".join((attachment.data or "").split())  # base64 tools wrap their lines
    if bool(data) == bool(attachment.url):
        raise ValueError(f"{where} needs either `data` or `url`.")
    if attachment.url:
        if not scheme_of(attachment.url):
            raise ValueError(
                f"{where}: `url` must start with https:// or http://, or lie in a `storage`."
            )
        return Attachment(media_type, url=attachment.url)
    try:
        binascii.a2b_base64(data, strict_mode=True)
    except ValueError as error:
        raise ValueError(f"{where}: `data` is not base64 ({error}).") from None
    return Attachment(media_type, data)
