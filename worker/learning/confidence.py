"""How sure a model was of the value in a reply, by the log-probabilities of its tokens."""

import json
import math
import re
from collections.abc import Iterator, Sequence

from worker.checks.reasoning import UnreadableReplyError, answer_in
from worker.checks.reply import unfenced
from worker.providers.calls import Token

_JSON = re.compile(
    rb'''"(?P<key>(?:[^"\\]|\\.)*+)"\s*+:|"(?P<text>(?:[^"\\]|\\.)++)"'''
    rb"""|(?P<other>""|\[\s*+]|\{\s*+}|-?\d[\d.eE+-]*+|\b(?:true|false|null)\b)""",
    re.S,
)


def of_value(reply: str, tokens: Sequence[Token], is_json: bool) -> float:
    """The chance that the model would write this value again, from 0 to 1.

    Reasoning, keys and punctuation do not count. Under a schema the server forces the last two,
    and reports how unlikely the model found them, which says nothing about the answer. In a reply
    that had to be repaired all counts, and tokens that leave out part of it prove nothing.
    """
    written = b"".join(token.text for token in tokens)
    try:
        answer = answer_in(reply, is_prose=False).strip().encode()
    except UnreadableReplyError:
        answer = reply.strip().encode()
    if (start := written.rfind(answer)) >= 0:
        spans = [*_values(answer, start)] if is_json else []
        ahead = (spans or [(start, start + len(answer))])[::-1]
    elif _holds_in_order(written, answer):  # some servers spell half a character in their own way
        ahead = [(0, len(written))]
    else:
        return 0
    total, at = 0.0, 0
    for token in tokens:
        while ahead and ahead[-1][1] <= at:
            ahead.pop()
        at += len(token.text)
        if ahead and ahead[-1][0] < at:
            total += min(token.logprob, 0)
    return round(math.exp(total), 6)


def _holds_in_order(written: bytes, answer: bytes) -> bool:
    left = iter(written)
    return bool(written) and all(byte in left for byte in answer if 32 < byte < 127)


def _values(answer: bytes, offset: int) -> Iterator[tuple[int, int]]:
    """Where each string, number, literal and empty container lies. Nowhere, unless it is JSON."""
    document = unfenced(answer.decode()).encode()
    try:
        json.loads(document)
    except (ValueError, RecursionError):
        return
    offset += max(answer.rfind(document), 0)
    for found in _JSON.finditer(document):
        if found.lastgroup != "key":
            start, end = found.span(found.lastgroup or 0)
            yield offset + start, offset + end
