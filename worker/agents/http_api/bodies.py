"""An HTTP body as a request, within bounds of size and time."""

import asyncio
import uuid
import zlib
from typing import Any

from aiohttp import HttpVersion11, web
from aiohttp.http import HttpProcessingError

from worker.agents.http_api.refusals import Refusal
from worker.formats import strictjson
from worker.runtime.policy import Policy
from worker.runtime.request import InvalidRequest, Request, decode_with

GRACE_SECONDS = 10.0
SLOWEST_RATE = 100_000  # bytes a second, beyond the grace
_GZIP = 16 + zlib.MAX_WBITS


async def read_body(call: web.BaseRequest, limit: int) -> bytes:
    """Raises Refusal, where it can before the caller has sent anything."""
    # A web page may send a form or plain text anywhere. For JSON its browser would ask first.
    if call.content_type != "application/json":
        raise Refusal(415, "Send the header `Content-Type: application/json`.")
    encoding = call.headers.get("Content-Encoding", "identity").lower()
    if encoding not in ("identity", "gzip"):
        raise Refusal(415, "The only Content-Encoding that is read is gzip.")
    _check_size(call.content_length or 0, limit)
    if call.version >= HttpVersion11 and call.headers.get("Expect", "").lower() == "100-continue":
        await call.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
    body = await _receive(call, limit)
    return _unpack(body, limit) if encoding == "gzip" else body


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise Refusal(413, f"The body is larger than max_request_bytes, which is {limit:,}.")


async def _receive(call: web.BaseRequest, limit: int) -> bytes:
    body, due = bytearray(), asyncio.get_running_loop().time() + GRACE_SECONDS
    try:
        async with asyncio.timeout_at(due) as timer:
            while chunk := await call.content.readany():
                body += chunk
                _check_size(len(body), limit)
                timer.reschedule(due + len(body) / SLOWEST_RATE)
    except TimeoutError:
        raise Refusal(408) from None
    except (web.RequestPayloadError, HttpProcessingError):
        raise Refusal(400, "The body's chunks are malformed.") from None
    return bytes(body)


def _unpack(packed: bytes, limit: int) -> bytes:
    """Here and not in aiohttp, which would also unpack the bodies that it only throws away."""
    stream = zlib.decompressobj(_GZIP)
    try:
        body = stream.decompress(packed, limit + 1)
    except zlib.error:
        raise Refusal(400, "The body is not gzip, as Content-Encoding says it is.") from None
    _check_size(len(body), limit)
    if not stream.eof or stream.unused_data:
        raise Refusal(400, "The body is not one whole gzip stream.")
    return body


def as_request(body: bytes, intent: str, policy: Policy) -> Request:
    """Raises Refusal."""

    def with_intent(payload: bytes) -> dict[str, Any]:
        written = strictjson.loads(payload)
        if not isinstance(written, dict):
            raise Refusal(400, "A request is a JSON object with `input`.")
        named = written.get("intent")
        if named is not None and not (isinstance(named, str) and named.lower() == intent.lower()):
            cause = f"The path names {intent}, but `intent` is {strictjson.brief(named)}."
            raise Refusal(400, f"{cause} Leave it out.")
        return written | {"intent": intent}

    request = decode_with(body, uuid.uuid4().hex, policy, with_intent)
    if isinstance(request, InvalidRequest):
        raise Refusal(400, request.stop.failure.summary)
    return request
