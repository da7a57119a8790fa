"""Most answers copy a value or two as they stand. That is seen without splitting the input."""

import re

from worker.checks.grounding.index import Index

_TRIES = 8
_REACH = 200
_PLAIN_VALUE = re.compile(r"[A-Za-z]+(?: [A-Za-z]+)*|[A-Z]+-?[0-9]+|[1-9][0-9]*")
_PLAIN_BEFORE = re.compile(r"(?:\A|(?:\A|\n|[\w,.:;!?] )[A-Za-z]+[:,.!?]?(?: |\n+))\Z")
_PLAIN_AFTER = re.compile(r"[.,;!?]?(?:\n*\Z|[ \n]+[A-Za-z]{2,}[.,;:!?]?(?:\s|\Z))")
# No word, number or sign reaches across this space, so a text can be cut there.
GAP = re.compile(r"(?<=[a-z]{3}) (?=[a-z]{3}[a-z]* )")


def glance(text: str, value: str | int) -> bool:
    """A plain value between plain words. True only where an index of the text would find it."""
    written = str(value)
    start = text.find(written)
    if start >= 0 and _PLAIN_VALUE.fullmatch(written):
        for _ in range(_TRIES):
            is_apart = _PLAIN_AFTER.match(text, start + len(written))
            if is_apart and _PLAIN_BEFORE.search(text, max(0, start - 24), start):
                return True
            if (start := text.find(written, start + 1)) < 0:
                break
    return False


def look_closer(text: str, value: str) -> bool:
    """As `glance`, for any value in a long text: it indexes what stands around the value."""
    if len(text) < 4 * _REACH:
        return False
    if (first := text.find(value)) < 0:
        first = text.lower().find(value.lower())
    return first >= 0 and Index([_around(text, first, len(value))]).find_text(value) is not None


def _around(text: str, start: int, length: int) -> str:
    """The span with enough around it to judge it, or nothing if no gap is near."""
    end = start + length
    before = [gap.end() for gap in GAP.finditer(text, max(0, start - _REACH), start)]
    after = GAP.search(text, end, end + _REACH)
    if (not before and start > _REACH) or (not after and end + _REACH < len(text)):
        return ""
    return text[before[-1] if before else 0 : after.start() if after else None]
