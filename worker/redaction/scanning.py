"""Searches a text both as it is written and as it reads, and settles matches that overlap."""

import html
import re
import unicodedata
from bisect import bisect_right
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import NamedTuple


class Span(NamedTuple):
    start: int
    end: int
    kind: str  # as a placeholder has it


_DISGUISED = re.compile(
    r"""(?=[^ -$'-\[\]-~])(?:(?<!\\)\\++(?:[nrtbf"/]|u(?![dD][89a-fA-F])[0-9a-fA-F]{4})"""
    r"|%(?:[2-7][0-9a-fA-F]|0[9aAdD])|&(?:nbsp|\#[0-9]{2,4}|\#x[0-9a-fA-F]{2,4});"
    # Odd spaces and hyphens, invisible characters, full-width forms, and other scripts' digits.
    r"|[\xa0\xad\u2000-\u2015\u202a-\u202f\u2060\u2212\u3000\ufeff\uff01-\uff5e]|(?![0-9])\d)"
)
_ESCAPED = dict(zip("nrtbf", "\n\r\t\b\f", strict=True))


@lru_cache(maxsize=1024)
def _meaning(piece: str) -> str:
    """One character, or none."""
    if piece[0] == "\\":  # however many times the text was encoded
        name = piece.lstrip("\\")
        piece = chr(int(name[1:], 16)) if name[0] == "u" else _ESCAPED.get(name, name)
    elif piece[0] == "%":
        piece = chr(int(piece[1:], 16))
    elif piece[0] == "&":
        piece = html.unescape(piece)[:1] or " "
    if piece.isdecimal():
        return str(int(piece))
    if "\uff01" <= piece <= "\uff5e":
        return unicodedata.normalize("NFKC", piece)
    category = "Pd" if piece == "\u2212" else unicodedata.category(piece)
    return {"Zs": " ", "Pd": "-", "Cf": ""}.get(category, piece)


def plain(text: str) -> str:
    """As it reads."""
    return _DISGUISED.sub(lambda found: _meaning(found[0]), text)


def unescaped(text: str) -> str:
    """Without the escapes of JSON, URLs and HTML."""
    return _DISGUISED.sub(lambda found: _meaning(found[0]) if found[0][1:] else found[0], text)


def scan(text: str, find: Callable[[str], Iterable[Span]]) -> list[Span]:
    """Places in `text`, which may overlap."""
    written = list(find(text))
    if not (pieces := list(_DISGUISED.finditer(text))):
        return written
    # From each of `reads_at` on, the text as written is further along by that one of `shifts`.
    reads_at, shifts = [0], [0]
    for piece in pieces:
        shifts.append(shifts[-1] + len(piece[0]) - len(_meaning(piece[0])))
        reads_at.append(piece.end() - shifts[-1])
    ends = {piece.start(): piece.end() for piece in pieces if _meaning(piece[0])}

    def place(at: int) -> int:
        return at + shifts[bisect_right(reads_at, at) - 1]

    read = [
        Span(place(start), ends.get(last := place(end - 1), last + 1), kind)
        for start, end, kind in find(plain(text))
    ]
    # In `\njane@x.org` the n is no part of the address, and nor is `to%3A` in a URL.
    starts, stops = {span.start for span in read}, {span.end for span in read}
    inside = {at for p in pieces if p.end() in starts for at in range(p.start(), p.end())}
    return read + [
        span
        for span in written
        if span.start not in inside and not (span.end in stops and "%" in text[slice(*span[:2])])
    ]


def apart(text: str, spans: list[Span]) -> list[Span]:
    """In order, and covering the same. The first and longest stays whole; others keep the rest."""
    if len(spans) < 2:
        return spans
    whole, overlapping, is_covered = list[Span](), list[Span](), bytearray(len(text))
    for span in sorted(dict.fromkeys(spans), key=lambda span: (span.start, -span.end)):
        if whole and span.start < whole[-1].end:
            overlapping.append(span)
        else:
            whole.append(span)
            is_covered[span.start : span.end] = b"\1" * (span.end - span.start)
    for start, end, kind in overlapping:
        while (start := is_covered.find(0, start, end)) >= 0:
            stop = end if (covered := is_covered.find(1, start, end)) < 0 else covered
            is_covered[start:stop] = b"\1" * (stop - start)
            if rest := text[start:stop].strip():
                whole.append(Span(first := text.index(rest, start), first + len(rest), kind))
    return sorted(whole)
