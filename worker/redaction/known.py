"""The values that one request has shown so far, found again where no detector would see them."""

import re
from collections.abc import Iterator
from typing import Any

import re2

from worker.formats import strictjson
from worker.redaction.scanning import Span, plain

_TELLING = 6  # characters. Fewer count only as a whole word, or beside a cut
_SHORTEST_AT_A_CUT = 3
_FEW = 32  # values; for more, one search for all is quicker than one for each
_LONG = 512  # characters; such a value would swell that one search
_CUT = re.compile(r" ?(?:…|\.\.\.) ?|\Z")
_ORDINARY = re.compile(r"(?:[^\W\d_]| )*")


def _folded(text: str) -> str:
    """In lower case, with each character in its place."""
    return text.replace("İ", "i").lower().replace("ς", "\N{GREEK SMALL LETTER SIGMA}")


class Known:
    def __init__(self) -> None:
        self._kinds: dict[str, str] = {}  # by each spelling, folded
        self._search: tuple[Any, list[str]] | None = None
        self._pieces: set[str] | None = None

    def __bool__(self) -> bool:
        return bool(self._kinds)

    def add(self, value: str, kind: str) -> None:
        if _folded(value) not in self._kinds:
            quoted = strictjson.encode(value).decode()[1:-1]
            for spelling in filter(str.strip, (value, plain(value), quoted)):
                self._kinds.setdefault(_folded(spelling), kind)
            self._search = self._pieces = None

    def find(self, text: str) -> Iterator[Span]:
        """In upper or lower case."""
        text = _folded(text)
        for start, end in self._places(text):
            around = text[max(start - 1, 0) : start + 1], text[end - 1 : end + 1]
            if end - start >= _TELLING or not any(two[1:] and two.isalnum() for two in around):
                yield Span(start, end, self._kinds[text[start:end]])

    def _places(self, text: str) -> Iterator[tuple[int, int]]:
        pattern, others = self._search = self._search or self._prepare()
        if pattern:
            yield from (found.span() for found in pattern.finditer(text))
        for value in others:
            if len(value) > len(text):
                break
            end = 0
            while (start := text.find(value, end)) >= 0:
                yield start, (end := start + len(value))

    def _prepare(self) -> tuple[Any, list[str]]:
        """One pattern for most values, if they are many, and the others with the shortest first."""
        values = sorted(self._kinds, key=len)
        short = [value for value in values if len(value) < _LONG]
        if len(short) <= _FEW:
            return None, values
        options = re2.Options()
        options.log_errors, options.longest_match, options.max_mem = False, True, 2**28
        pattern = re2.compile("|".join(map(re2.escape, sorted(short))), options)
        re2.purge()  # its cache would keep the values beyond their request
        return pattern, values[len(short) :]

    def is_part(self, text: str) -> bool:
        """Whether it is a part of a value, and not a whole one."""
        text = _folded(text)
        return text not in self._kinds and [*self._runs(text)] == [(0, len(text))]

    def without_parts(self, text: str) -> str:
        """For a message that may have cut a value short. An ordinary word stays, but at a cut."""
        folded, parts = _folded(text), list[tuple[int, int]]()
        cuts = [cut.span() for cut in _CUT.finditer(text)]
        before, after = {start for start, _ in cuts}, {end for _, end in cuts}
        for start, end in self._runs(folded):
            if end in before or start in after or not _ORDINARY.fullmatch(text, start, end):
                parts.append((start, end))
        for start, end in cuts:
            for size in range(_SHORTEST_AT_A_CUT, _TELLING):
                if size <= start and f"\0{folded[start - size : start]}" in self._all_pieces():
                    parts.append((start - size, start))
                if f"{folded[end : end + size]}\0" in self._all_pieces():
                    parts.append((end, end + size))
        kept, at = list[str](), 0
        for start, end in sorted(parts):
            kept += [text[at:start], "…"] if start > at or not kept else []
            at = max(at, end)
        return "".join(kept) + text[at:]

    def _runs(self, text: str) -> Iterator[tuple[int, int]]:
        """The stretches in which all that is long enough to tell is also in some value."""
        pieces, start, end = self._all_pieces(), 0, 0
        for at in range(len(text) - _TELLING + 1):
            if text[at : at + _TELLING] in pieces:
                if at >= end:
                    yield from [(start, end)] * bool(end)
                    start = at
                end = at + _TELLING
        yield from [(start, end)] * bool(end)

    def _all_pieces(self) -> set[str]:
        """Each run of `_TELLING` characters, and the shorter ends, which are marked with a NUL."""
        if self._pieces is None:
            self._pieces = pieces = set[str]()
            for value in self._kinds:
                pieces.update(value[at : at + _TELLING] for at in range(len(value) - _TELLING + 1))
                for size in range(_SHORTEST_AT_A_CUT, _TELLING):
                    pieces.update((f"\0{value[:size]}", f"{value[-size:]}\0"))
        return self._pieces
