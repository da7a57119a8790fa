"""How sure a model was of the value in a reply, by the log-probabilities of its tokens."""

import math
import re
from collections.abc import Iterator, Sequence

from worker.checks.reasoning import UnreadableReplyError, answer_in
from worker.providers.calls import Token

_JSON = re.compile(
    rb'''"(?P<key>(?:[^"\\]|\\.)*+)"\s*+:|"(?P<text>(?:[^"\\]|\\.)++)"'''
    rb"""|(?P<other>""|\[\s*+]|\{\s*+}|-?\d[\d.eE+-]*+|\b(?:true|false|null)\b)""",
    re.S | re.I,
)


def of_value(reply: str, tokens: Sequence[Token], is_json: bool) -> float:
    """The chance that the model would write this value again, from 0 to 1.

    Reasoning, keys and punctuation do not count. Under a schema the server forces the last two,
    and reports how unlikely the model found them, which says nothing about the answer.
    """
    written = b"".join(token.text for token in tokens)
    try:
        answer = answer_in(reply, is_prose=False).strip().encode()
    except UnreadableReplyError:
        answer = reply.strip().encode()
    start = written.rfind(answer)
    start, end = (start, start + len(answer)) if start >= 0 else (0, len(written))
    spans = [*_values(written, start, end)] if is_json else []
    ahead, total, at = (spans or [(start, end)])[::-1], 0.0, 0
    for token in tokens:
        while ahead and ahead[-1][1] <= at:
            ahead.pop()
        at += len(token.text)
        if ahead and ahead[-1][0] < at:
            total += min(token.logprob, 0)
    return round(math.exp(total), 6)


def _values(written: bytes, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Where each string, number, literal and empty container lies."""
    if b'"' not in written[start:end] and re.search(
        rb"[A-Za-z']", _JSON.sub(b"", written[start:end])
    ):
        return  # a bare word, or single quotes: all of it counts
    for found in _JSON.finditer(written, start, end):
        if found.lastgroup != "key":
            yield found.span(found.lastgroup or 0)
