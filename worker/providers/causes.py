"""What a provider's error response means. Vendors disagree on statuses, so the body counts too."""

import contextlib
import json
import re
import time
from collections.abc import Callable, Mapping
from email.utils import parsedate_to_datetime
from functools import cache
from typing import Any

from worker.providers.calls import Cause, ProviderError, Reply
from worker.providers.finishes import Finish
from worker.providers.vendors import VENDORS

_BAD_KEY = re.compile(
    r"api[ _-]key (is )?(not valid|invalid|expired|not found)|authentication_error"
    r"|(invalid|incorrect|expired|missing|valid)[ _](x-)?api[ _-]key|account_deactivated"
)
_PASSES_SOON = re.compile(r"rate limit reached|per min|try again in")
_NO_QUOTA = re.compile(r"\blimit:? 0(?![\d.]\d)")
_NAMES_A_SETTING = re.compile(
    r"schema|response_format|output_config|text\.format|\btools?[.\[]|tool_choice|extra.inputs"
    r"|(unknown|unsupported|unrecognized|unexpected)[ _](parameter|request|name|field|keyword)"
    r"|temperature|top_[pk]\b|reasoning.effort|max_(completion_|output_)?tokens"
)
_NAMES_THE_INPUT = re.compile(
    r"(?<![a-z-])(image|pdf|document|attachment|file|base64|media.?type|mime.?type)s?(?![a-z-])"
    r'(?! "[^"]*", line \d)'  # a traceback's
    r"|flagged|moderation|must (be non-empty|contain non-whitespace)|string_above_max_length"
)
_RATE_FIGURES = re.compile(r"limit:? (\d{1,12}), (?:used:? \d+, )?requested:? ~?(\d{1,12})")
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}\b)")
_WINDOW = re.compile(r"(?:context length (?:is|of)(?: only)?|\+ \d+ >) (\d{1,12})")
_OUTPUT = re.compile(
    r"(\d{1,12}) (?:(?:tokens )?(?:in|for) the (?:completion|output)|output tokens)"
    r"|(?:too large:|\d \+) (\d{1,12})"
)
_INPUT = re.compile(
    r"(\d{1,12}) (?:in (?:the|your) (?:messages|prompt)|input tokens|of text input|tokens from|\+)"
)
_RETRY_DELAY = re.compile(r"retryDelay\W{1,12}(\d{1,9}(?:\.\d+)?)s")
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


@cache
def _words_for(meaning: str) -> re.Pattern[str]:
    return re.compile("|".join(getattr(vendor.words, meaning) for vendor in VENDORS.values()))


def _says(meaning: str, words: str) -> bool:
    return bool(_words_for(meaning).search(words))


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
    return error, str(error.get("message") or error.get("Message") or error.get("detail") or "")


def _read(body: str) -> tuple[list[dict[str, Any]], str, str]:
    """The error and the one that a gateway wrapped in it, with their codes and their messages."""
    error, message = _error_and_message(body)
    errors, codes = [error], []
    if isinstance(metadata := error.get("metadata"), dict):
        codes += [key for key in metadata if key == "flagged_input"]
        if raw := metadata.get("raw"):
            inner, said = _error_and_message(raw if isinstance(raw, str) else json.dumps(raw))
            errors, message = [error, inner], ": ".join(filter(None, (message, said)))
    keys = ("type", "code", "status", "details")
    codes += [str(one.get(key) or "")[:2000] for one in errors for key in keys]
    return errors, " ".join(codes).lower(), message


def retry_after(headers: Mapping[str, str], body: str = "") -> float | None:
    readings = (
        lambda: float(headers["retry-after-ms"]) / 1000,
        lambda: float(headers["retry-after"]),
        lambda: parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time(),
        lambda: float(_RETRY_DELAY.findall(body[:65536])[0]),
    )
    for read in readings:
        with contextlib.suppress(LookupError, ValueError, OverflowError):
            if 0 <= (seconds := read()) < float("inf"):  # type: ignore[no-untyped-call]
                return min(float(seconds), _LONGEST_WAIT)
    return None


def _figure(pattern: re.Pattern[str], words: str) -> int:
    found = pattern.search(words)
    return int(next(filter(None, found.groups()))) if found else 0


def _rate_figures(words: str) -> tuple[int, int]:
    """The limit, and what this call alone asked for."""
    found = _RATE_FIGURES.search(words)
    return (int(found[1]), int(found[2])) if found else (0, 0)


def _cap_is_too_large(words: str, output_cap: int) -> bool:
    """Whether it is the output cap that fills the room which the call is said to overflow."""
    room, asked = _rate_figures(words)
    if room:
        output, given = output_cap, asked - output_cap
    else:
        room, output, given = (_figure(one, words) for one in (_WINDOW, _OUTPUT, _INPUT))
    return 0 <= given < room <= output * 4 / 3


def _is_too_long(status: int, words: str) -> bool:
    limit, asked = _rate_figures(words)
    if status == 429:  # as a rule it passes, but not if the call alone is over the limit
        return asked > limit or "request too large" in words
    return status == 413 or _says("too_long", words)


def _is_out_of_credit(status: int, codes: str, message: str) -> bool:
    if status == 402 or _says("no_credit", codes):
        return True
    if status == 429 and _NO_QUOTA.search(message):
        return True
    may_pass = status >= 500 or (status == 429 and _PASSES_SOON.search(message))
    return not may_pass and _says("no_credit", message)


def _lacks_capacity(status: int, words: str) -> bool:
    return status == 498 or (status == 429 and _says("no_capacity", words))


def _cause(status: int, codes: str, message: str) -> Cause:
    words = f"{codes} {message}"
    if _is_out_of_credit(status, codes, message):
        return Cause.NO_CREDIT
    if _lacks_capacity(status, words):
        return Cause.UNAVAILABLE
    if status == 429:
        return Cause.BAD_REQUEST if _is_too_long(status, words) else Cause.RATE_LIMIT
    if status in (503, 529):
        return Cause.UNAVAILABLE
    if status != 401 and any(_says(m, words) for m in ("too_long", "filtered", "bad_attachment")):
        return Cause.BAD_REQUEST
    if _says("bad_setting", words):
        return Cause.BAD_REQUEST
    if status >= 500 or status < 300 or status in (408, 409, 424, 425, 499):
        return Cause.SERVER_ERROR
    if status == 403 and re.search("flagged|moderation", words):
        return Cause.BAD_REQUEST
    if status in (401, 403, 407) or _BAD_KEY.search(words):
        return Cause.BAD_KEY
    # A redirect, 404 or 405 is a wrong address: like a wrong model, no fault of the request.
    if status < 400 or status in (404, 405) or _says("unknown_model", words):
        return Cause.UNKNOWN_MODEL
    return Cause.BAD_REQUEST


def _blames_input(status: int, codes: str, message: str, param: str) -> bool:
    """A refusal of a schema or parameter may quote any word, so loose words count only after it."""
    if _says("filtered", codes) or _says("bad_attachment", codes):
        return True
    if _NAMES_A_SETTING.search(f"{param} {message}"):
        return False
    words = f"{codes} {param} {message}"
    is_named = _says("filtered", words) or _says("bad_attachment", words)
    return is_named or status == 415 or bool(_NAMES_THE_INPUT.search(words))


def classify(
    status: int,
    headers: Mapping[str, str],
    body: str,
    hide: Callable[[str], str] = str,
    output_cap: int = 0,
) -> ProviderError:
    """`hide` takes secrets out of the message, once it is unescaped and before it is cut short."""
    errors, codes, message = _read(body)
    shown = " ".join(hide(message)[:2000].split())
    real_status = status
    if status < 300:  # some servers report a failure inside a 200
        named = next((s for name, s in _STATUS_OF_TYPE.items() if name in codes), status)
        code = str(errors[0].get("code"))
        real_status = int(code) if re.fullmatch(r"[45]\d\d", code) else named
        shown = shown or "the response holds no reply"
    message = _THOUSANDS.sub("", " ".join(message[:2000].lower().split()))
    cause = _cause(real_status, codes, message)
    if real_status != 429:  # the header goes by the status alone
        cause = _OVERRULED.get((cause, headers.get("x-should-retry", "")), cause)
    detail, blames_input = f"HTTP {status}: {shown[:300]}".removesuffix(": "), False
    if cause is Cause.BAD_REQUEST and _is_too_long(real_status, f"{codes} {message}"):
        blames_input = not _cap_is_too_large(message, output_cap)
        detail = detail if blames_input else f"{detail.rstrip('.')}; lower limits.output_tokens"
    elif cause is Cause.BAD_REQUEST:
        param = str(errors[-1].get("param") or "")[:200].lower()
        blames_input = _blames_input(real_status, codes, message, param)
    is_full = cause is Cause.UNAVAILABLE and _lacks_capacity(real_status, f"{codes} {message}")
    wait = retry_after(headers, body)
    error = ProviderError(cause, detail, wait, blames_input=blames_input, lacks_capacity=is_full)
    error.status = status
    return error


def is_queue_full(body: str) -> bool:
    """Whether a batch job was refused for the work that the account has queued already."""
    _, codes, message = _read(body)
    return _says("queue_full", f"{codes} {message[:2000].lower()}")


def failed_generation(body: str) -> Reply | None:
    """An error that is really a wrong answer, for which the model can be asked again."""
    errors, codes, message = _read(body)
    if found := _words_for("bad_generation").search(f"{codes} {message[:100].lower()}"):
        written = errors[-1].get("failed_generation")
        text = written if isinstance(written, str) else ""
        finish: Finish = "cut_off" if "max completion tokens reached" in text else "discarded"
        return Reply(text, finish, finish_reason=found[0])
    return None
