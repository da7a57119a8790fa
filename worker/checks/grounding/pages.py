"""Finds an answer's values in the pages of a file, with only a few pages indexed at a time.

An index takes some fifty bytes for each character, and so many objects that collecting garbage
would stall the event loop. So all values are sought in each stretch, which is then let go.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal

from worker.checks.grounding.glancing import GAP
from worker.checks.grounding.index import Index, Match

_STRETCH = 10_000  # characters
_CUT = re.compile(rf"{GAP.pattern}|(?<=[\w.。])\r?\n(?=\w)")


class Pages:
    """It reads no further than to the last value that it is asked for."""

    def __init__(self, pages: Sequence[str], expected: Iterable[str | Decimal]) -> None:
        self._pages = pages
        self._found: dict[str | Decimal, Match | None] = dict.fromkeys(expected)
        self._search = self._searching(list(self._found))

    def find(self, value: str | Decimal) -> Match | None:
        if value not in self._found:
            return Pages(self._pages, [value]).find(value)
        while not self._found[value] and next(self._search, False):
            pass
        return self._found[value]

    def _searching(self, sought: list[str | Decimal]) -> Iterator[bool]:
        longest = max((len(value) for value in sought if isinstance(value, str)), default=0)
        for stretch in _stretches(self._pages, overlap=2 * longest + 100):
            index = Index([text for _, _, text in stretch])
            for value in sought:
                if match := index.find(value):
                    page, at, _ = stretch[match.field]
                    self._found[value] = Match(page, at + match.start, at + match.end)
            sought = [value for value in sought if not self._found[value]]
            yield True


def _stretches(pages: Sequence[str], overlap: int) -> Iterator[list[tuple[int, int, str]]]:
    """Each part with its page and offset. Those of a long page overlap, so none cuts a value."""
    stretch, size = [], 0
    for number, page in enumerate(pages):
        start = 0
        while start < len(page):
            following = _cut_from(page, start + _STRETCH + overlap)
            end = _cut_from(page, following + overlap)
            stretch.append((number, start, page[start:end]))
            size, start = size + end - start, following if end < len(page) else end
            if size >= _STRETCH:
                yield stretch
                stretch, size = [], 0
    yield stretch


def _cut_from(text: str, at: int) -> int:
    return found.end() if (found := _CUT.search(text, at)) else len(text)
