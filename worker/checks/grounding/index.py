"""The words and numbers of some fields, arranged so that a look-up does not read them all."""

from collections.abc import Sequence
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

from worker.checks.grounding.characters import CleanText
from worker.checks.grounding.quotations import Words
from worker.checks.grounding.splitting import Split

Field = str | int | float | Decimal


class Match(NamedTuple):
    field: int
    start: int
    end: int


class Index:
    def __init__(self, fields: Sequence[Field]) -> None:
        self._texts = [CleanText(str(field)) for field in fields]
        self._splits = [Split(clean.text) for clean in self._texts]
        self._found: dict[str, Match | None] = {}
        self.numbers: dict[Decimal, tuple[int, int, int]] = {}
        for n, (field, split) in enumerate(zip(fields, self._splits, strict=True)):
            if isinstance(field, str):
                for number in split.numbers:
                    self.numbers.setdefault(number.value, (n, number.start, number.end))
            else:  # JSON has one notation: its 1.234 is never 1234
                self.numbers.setdefault(Decimal(str(field)), (n, 0, len(str(field))))

    @cached_property
    def _words(self) -> Words:
        return Words([clean.text for clean in self._texts], self._splits)

    def find(self, value: str | Decimal) -> Match | None:
        return self.find_text(value) if isinstance(value, str) else self.find_number(value)

    def find_number(self, number: Decimal) -> Match | None:
        return self._in_original(*found) if (found := self.numbers.get(number)) else None

    def find_text(self, text: str) -> Match | None:
        if text not in self._found:
            found = self._words.find(CleanText(text).text.strip())
            self._found[text] = self._in_original(*found) if found else None
        return self._found[text]

    def _in_original(self, field: int, start: int, end: int) -> Match:
        return Match(field, *self._texts[field].original_span(start, end))
