"""The filter `chunks`: a text in pieces that end with a paragraph, a sentence or else a word."""

from typing import Any

import regex

from worker.errors import needs_extra

LIBRARY = "semantic_text_splitter"
_WRAPPED = regex.compile(r"(?<=[^\r\n])\r?\n(?=\p{Ll})")  # a line break within a sentence
_WINDOW = 4  # chunks. On a whole text without line breaks, the library takes quadratic time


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
    while window := value[start : (end := start + _WINDOW * size)]:
        parts = splitter.chunk_indices(_WRAPPED.sub(lambda wrap: " " * len(wrap[0]), window))
        if end < len(value) and parts and parts[-1][0]:  # the last may go on beyond the window
            end = start + parts.pop()[0]
        found += [window[at : at + len(part)] for at, part in parts]
        start = end
    return found
