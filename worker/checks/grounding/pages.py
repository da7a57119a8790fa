"""Finds an answer's values in the pages of a file, with only a few pages indexed at a time.

An index takes some fifty bytes for each character, and so many objects that collecting garbage
would stall the event loop. So all values are sought in each stretch, which is then let go.
"""

from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal

from worker.checks.grounding.index import Index, Match

_STRETCH = 10_000  # characters, or one page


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
        first, size = 0, 0
        for end, page in enumerate(self._pages, 1):
            if (size := size + len(page)) >= _STRETCH or end == len(self._pages):
                index = Index(self._pages[first:end])
                for value in sought:
                    if match := index.find(value):
                        self._found[value] = match._replace(field=first + match.field)
                sought = [value for value in sought if not self._found[value]]
                first, size = end, 0
                yield True
