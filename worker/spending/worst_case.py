"""The most that a call can cost, which a budget reserves before it is made. No I/O."""

from msgspec.structs import replace

from worker.formats import strictjson
from worker.providers.calls import Call, Cause, Prefix, ProviderError, Reply
from worker.providers.settings import Price

# Input tokens. What an attachment takes is known only afterwards.
IMAGE_TOKENS = 10_000
PDF_TOKENS = 200_000
_ENVELOPE = 200  # bytes of a body beside its parts
_TOOL_PROMPT = 1000  # tokens with which a vendor explains tools to its model
_NEVER_BILLED = {
    Cause.RATE_LIMIT,
    Cause.UNAVAILABLE,
    Cause.NO_CONNECTION,
    Cause.BAD_KEY,
    Cause.NO_CREDIT,
    Cause.UNKNOWN_MODEL,
}
_GATEWAY_GAVE_UP = {502, 504, 524}  # the model behind it may well have finished


def worst_case(call: Call, price: Price) -> float:
    """A token for each byte, at the dearest kind of input, and the whole output cap."""
    tokens = _prefix_bytes(call.prefix)
    for turn in call.turns:
        kinds = [attachment.media_type for attachment in turn.attachments]
        tokens += sum(IMAGE_TOKENS if kind.startswith("image/") else PDF_TOKENS for kind in kinds)
        tokens += len(strictjson.encode(replace(turn, attachments=()) if kinds else turn))
    choices = call.prefix.params.get("n")
    output = call.output_tokens * (choices if isinstance(choices, int) and choices > 1 else 1)
    plain = Reply(input_tokens=tokens, output_tokens=output)
    ways = (
        plain,
        replace(plain, cache_write_tokens=tokens),
        replace(plain, cache_read_tokens=tokens),
    )
    return max(price.of(way) or 0 for way in ways)


def _prefix_bytes(prefix: Prefix) -> int:
    if "bytes" not in prefix.encoded:
        size = _ENVELOPE + len(prefix.spelled_out()) + _TOOL_PROMPT * bool(prefix.tools)
        prefix.encoded["bytes"] = size
    return int(prefix.encoded["bytes"])


def may_be_billed(error: ProviderError) -> bool:
    """Whether a failed call counts at its worst case. One that a server has refused is free."""
    if error.status in _GATEWAY_GAVE_UP or error.cause is Cause.TIMEOUT:
        return True
    return error.cause not in _NEVER_BILLED and (error.status or 0) < 300
