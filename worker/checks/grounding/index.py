"""The words and numbers of some fields, arranged so that a look-up does not read them all."""

from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from typing import NamedTuple

import regex

from worker.checks.grounding.characters import DASH, LINE_END, CleanText, fold
from worker.checks.grounding.prefixes import PrefixTree
from worker.checks.grounding.splitting import Word, split

Field = str | int | float | Decimal

_SAYS_SOMETHING = regex.compile(r"[\p{L}\p{N}\p{Sc}\p{So}%]")
_BROKEN_WORD = regex.compile(rf"(?<=[\p{{L}}\p{{M}}])-{LINE_END}(?=\p{{L}})")
_DASH_BEFORE = regex.compile(rf"(?<![\p{{Cased}}\d])(?:{DASH}\s*)+", regex.REVERSE)
_DASH_AFTER = regex.compile(rf"(?:\s*{DASH})+")
_NEGATIVE = regex.compile(rf"{DASH}\p{{Sc}}?\d")
_DIGIT = regex.compile(r"\d")


class Match(NamedTuple):
    field: int
    start: int
    end: int


def _dashes(clean: str) -> tuple[set[int], set[int]]:
    """Where dashes stand among the folded characters, and where one may: at a line's end."""
    certain, possible, at = set(), set(), 0
    for line in _BROKEN_WORD.split(clean):
        if at:
            possible.add(at)
        *closed, last = fold(line).split("-")
        for part in closed:
            certain.add(at := at + len(part))
        at += len(last)
    return certain, certain | possible


class Index:
    """Words are searched as one folded string without dashes, which each match then checks."""

    def __init__(self, fields: Sequence[Field]) -> None:
        self._texts = [CleanText(str(field)) for field in fields]
        self._numbers: dict[Decimal, Match] = {}
        self._signed: set[tuple[int, int]] = set()  # fields and offsets that a minus governs
        self._starts: dict[int, tuple[int, int]] = {}  # folded offset: field, clean offset
        self._ends: dict[int, int] = {}
        self._found: dict[str, Match | None] = {}
        self._folded = "".join(self._read(fields))
        self._tree = PrefixTree(self._folded, list(self._starts))

    def _read(self, fields: Iterable[Field]) -> Iterator[str]:
        at = 0
        for n, field in enumerate(fields):
            text = self._texts[n].text
            if not isinstance(field, str):  # JSON has one notation: its 1.234 is never 1234
                self._numbers.setdefault(Decimal(text), Match(n, 0, len(text)))
            for token in split(text):
                if isinstance(token, Word):
                    if folded := fold(text[token.start : token.end]).replace("-", ""):
                        self._starts[at] = n, token.start
                        at += len(folded)
                        self._ends[at] = token.end
                        yield folded
                    continue
                if isinstance(field, str) and token.value not in self._numbers:
                    self._numbers[token.value] = Match(n, token.start, token.end)
                if token.must_keep_sign:
                    self._signed.update((n, i) for i in range(token.start + 1, token.end))
            at += 1
            yield "\n"  # nothing folded holds one, so no match spans two fields

    @property
    def numbers(self) -> Iterable[Decimal]:
        return self._numbers

    def find_number(self, number: Decimal) -> Match | None:
        return self._in_original(self._numbers.get(number))

    def find_text(self, text: str) -> Match | None:
        if text not in self._found:
            self._found[text] = self._in_original(self._search(CleanText(text).text.strip()))
        return self._found[text]

    def _in_original(self, match: Match | None) -> Match | None:
        if match is None:
            return None
        return Match(match.field, *self._texts[match.field].original_span(match.start, match.end))

    def _search(self, quote: str) -> Match | None:
        key = fold(quote).replace("-", "")
        if not (key and _SAYS_SOMETHING.search(quote)):
            return None
        for at in self._tree.find(key):
            if (end := self._ends.get(at + len(key))) is not None and (
                match := self._with_dashes(quote, *self._starts[at], end)
            ):
                return match
        return None

    def _with_dashes(self, quote: str, field: int, start: int, end: int) -> Match | None:
        text, folded = self._texts[field].text, fold(quote)
        if folded[0] == "-" and (dash := _DASH_BEFORE.match(text, 0, start)):
            start = dash.start()
        if folded[-1] == "-" and (dash := _DASH_AFTER.match(text, end)):
            end = dash.end()
        if (field, start) in self._signed and _DIGIT.search(quote):
            return None
        if (source := text[start:end]) != quote:
            if _NEGATIVE.match(quote) and not _NEGATIVE.match(source):
                return None  # a bullet
            (quoted, may_quote), (written, may_write) = _dashes(quote), _dashes(source)
            if not (quoted <= may_write and written <= may_quote):
                return None
        return Match(field, start, end)
