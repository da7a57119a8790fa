"""What a provider's error response means. Vendors disagree on statuses, so the body counts too."""

import contextlib
import json
import re
import time
from collections.abc import Callable, Mapping
from email.utils import parsedate_to_datetime
from typing import Any

from worker.providers.calls import Cause, ProviderError

# Never the bare word "quota": brief rate limits use it too.
_NO_CREDIT_CODE = re.compile(
    r"insufficient_quota|credit_balance|billing_(not_active|error|hard_limit)"
    r"|(usage|spend)_limit_(exceeded|reached)"
)
_NO_CREDIT_TEXT = re.compile(
    r"credit balance is too low|insufficient (credits?|balance|funds)|no credit"
    r"|reached your (specified )?(workspace )?(api )?usage limits?|spend(ing)? (limit|cap)"
    r"|account (is|has been|was) (not active|suspended|deactivated|disabled)"
    r"|organization has been (disabled|suspended)|billing (is not|hard limit)"
)
_BAD_KEY = re.compile(
    r"api[ _-]key (is )?(not valid|invalid|expired|not found)|authentication_error"
    r"|(invalid|incorrect|expired|missing|valid)[ _](x-)?api[ _-]key|account_deactivated"
)
_UNKNOWN_MODEL = re.compile(
    r"model_not_found|deploymentnotfound|(unknown|invalid|no such) model|not a valid model"
    r"|\bmodel \S+ (does not exist|not found)"
)
_ABOUT_THE_REQUEST = re.compile(
    r"content_filter|content_policy|moderation|flagged|context_length_exceeded"
    r"|exceed_context_size|prompt is too long|maximum context length|input token count"
    r"|request too large"
)
_STATUS_OF_TYPE = {
    "rate_limit": 429,
    "overloaded": 529,
    "invalid_request": 400,
    "authentication": 401,
}
# By the header `x-should-retry`.
_OVERRULED = {
    (Cause.BAD_REQUEST, "true"): Cause.SERVER_ERROR,
    (Cause.SERVER_ERROR, "false"): Cause.BAD_REQUEST,
}
_LONGEST_WAIT = 3600.0


def _error_and_message(body: str) -> tuple[dict[str, Any], str]:
    """The error object, wherever this vendor keeps it, and its message."""
    try:
        parsed = json.loads(body)
    except (ValueError, RecursionError):
        return {}, re.sub(r"<[^<>]*>", " ", body[:65536])  # a proxy's HTML page
    if isinstance(parsed, list) and parsed:
        parsed = parsed[0]
    if isinstance(parsed, dict) and isinstance(choices := parsed.get("choices"), list):
        parsed = next((c for c in choices if isinstance(c, dict) and c.get("error")), parsed)
    error = (parsed.get("error") or parsed) if isinstance(parsed, dict) else parsed
    if not isinstance(error, dict):
        return {}, str(error)
    return error, str(error.get("message") or error.get("detail") or "")


def retry_after(headers: Mapping[str, str]) -> float | None:
    readings = (
        lambda: float(headers["retry-after-ms"]) / 1000,
        lambda: float(headers["retry-after"]),
        lambda: parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time(),
    )
    for read in readings:
        with contextlib.suppress(KeyError, ValueError, OverflowError):
            if 0 <= (seconds := read()) < float("inf"):  # type: ignore[no-untyped-call]
                return min(float(seconds), _LONGEST_WAIT)
    return None


def _cause(status: int, codes: str, message: str) -> Cause:
    words = f"{codes} {message}"
    if status == 402 or _NO_CREDIT_CODE.search(codes):
        return Cause.NO_CREDIT
    if status == 429:
        return Cause.RATE_LIMIT
    if status in (503, 529):
        return Cause.UNAVAILABLE
    if status < 500 and _NO_CREDIT_TEXT.search(message):
        return Cause.NO_CREDIT
    if status != 401 and _ABOUT_THE_REQUEST.search(words):
        return Cause.BAD_REQUEST
    if status >= 500 or status < 300 or status in (408, 409, 425):
        return Cause.SERVER_ERROR
    if status in (401, 403, 407) or _BAD_KEY.search(words):
        return Cause.BAD_KEY
    # A redirect, 404 or 405 is a wrong address: like a wrong model, no fault of the request.
    if status < 400 or status in (404, 405) or _UNKNOWN_MODEL.search(words):
        return Cause.UNKNOWN_MODEL
    return Cause.BAD_REQUEST


def classify(
    status: int, headers: Mapping[str, str], body: str, hide: Callable[[str], str] = str
) -> ProviderError:
    """`hide` takes secrets out of the message, once it is unescaped and before it is cut short."""
    error, message = _error_and_message(body)
    codes = " ".join(str(error.get(k) or "") for k in ("type", "code", "status", "details")).lower()
    if isinstance(metadata := error.get("metadata"), dict) and "flagged_input" in metadata:
        codes += " flagged"
    shown = " ".join(hide(message)[:2000].split())
    real_status = status
    if status < 300:  # some servers report a failure inside a 200
        named = next((s for name, s in _STATUS_OF_TYPE.items() if name in codes), status)
        code = str(error.get("code"))
        real_status = int(code) if re.fullmatch(r"[45]\d\d", code) else named
        shown = shown or "the response holds no reply"
    cause = _cause(real_status, codes, " ".join(message[:2000].lower().split()))
    cause = _OVERRULED.get((cause, headers.get("x-should-retry", "")), cause)
    detail = f"HTTP {status}: {shown[:300]}".removesuffix(": ")
    blames_input = status == 413 or bool(_ABOUT_THE_REQUEST.search(f"{codes} {message.lower()}"))
    return ProviderError(cause, detail, retry_after(headers), blames_input=blames_input)
