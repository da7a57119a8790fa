"""The filter `chunks`: a text in pieces that end with a paragraph, a sentence or else a word."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import regex

from worker.errors import needs_extra

LIBRARY = "semantic_text_splitter"
_WRAPPED = regex.compile(r"(?<=[^\r\n])\r?\n(?=\p{Ll})")  # a line break within a sentence
_WINDOW = 4  # chunks. On a whole text without line breaks, the library takes quadratic time


Spans = Callable[[str], Iterable[tuple[int, int]]]
_kept_whole: ContextVar[Spans] = ContextVar("kept_whole", default=lambda _: ())


@contextmanager
def keeping_whole(spans: Spans) -> Iterator[None]:
    """Inside it, each of these places in a text counts as one word."""
    token = _kept_whole.set(spans)
    try:
        yield
    finally:
        _kept_whole.reset(token)


def _as_split(text: str) -> str:
    """Of the same length, without the breaks that are not to be cut at."""
    parts, at = [], 0
    for start, end in sorted(_kept_whole.get()(text)):
        parts += [text[at:start], "x" * (end - max(start, at))]
        at = max(at, end)
    return _WRAPPED.sub(lambda wrap: " " * len(wrap[0]), "".join(parts) + text[at:])


def chunks(value: Any, size: int) -> list[str]:
    try:
        from semantic_text_splitter import TextSplitter
    except ImportError:
        raise ValueError(f"chunks {needs_extra('documents')}") from None

    if not isinstance(value, str):
        raise TypeError("chunks takes text")
    if type(size) is not int or size < 1:
        raise ValueError("the size of chunks is a whole number of characters, above 0")
    splitter, found, start = TextSplitter(size), list[str](), 0
    text = _as_split(value)
    while window := text[start : (end := start + _WINDOW * size)]:
        parts = splitter.chunk_indices(window)
        if end < len(value) and parts and parts[-1][0]:  # the last may go on beyond the window
            end = start + parts.pop()[0]
        found += [value[start + at : start + at + len(part)] for at, part in parts]
        start = end
    return found
