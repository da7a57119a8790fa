"""Finds a quotation among the words of some clean texts."""

from bisect import bisect_right

import regex

from worker.checks.grounding.characters import DASH, LINE_END, fold
from worker.checks.grounding.prefixes import PrefixTree
from worker.checks.grounding.splitting import Split

_SAYS_SOMETHING = regex.compile(r"[\p{L}\p{N}\p{Sc}\p{So}%]")
_BROKEN_WORD = regex.compile(rf"(?<=[\p{{L}}\p{{M}}])-{LINE_END}(?=\p{{L}})")
_DASH_BEFORE = regex.compile(rf"(?<![\p{{Cased}}\d])(?:{DASH}\s*)+", regex.REVERSE)
_DASH_AFTER = regex.compile(rf"(?:\s*{DASH})+")
_NEGATIVE = regex.compile(rf"{DASH}\p{{Sc}}?\d")
_DIGIT = regex.compile(r"\d")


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


def _dashes_agree(quote: str, source: str) -> bool:
    if quote == source:
        return True
    if _NEGATIVE.match(quote) and not _NEGATIVE.match(source):
        return False  # a bullet
    (quoted, may_quote), (written, may_write) = _dashes(quote), _dashes(source)
    return quoted <= may_write and written <= may_quote


class Words:
    """Searched as one folded string without dashes, which are compared once the rest matches."""

    def __init__(self, texts: list[str], splits: list[Split]) -> None:
        self._texts = texts
        # From offsets in the folded string to offsets in a text.
        self._starts: dict[int, int] = {}
        self._ends: dict[int, int] = {}
        self._text_starts: list[int] = []
        self._after_minus: set[tuple[int, int]] = set()
        parts, at = [], 0
        for n, (text, split) in enumerate(zip(texts, splits, strict=True)):
            self._text_starts.append(at)
            for start, end in split.words():
                if folded := fold(text[start:end]).replace("-", ""):
                    self._starts[at] = start
                    at += len(folded)
                    self._ends[at] = end
                    parts.append(folded)
            parts.append("\n")  # nothing folded holds one, so no match spans two texts
            at += 1
            for number in split.numbers:
                if number.must_keep_sign:
                    self._after_minus.update((n, i) for i in range(number.start + 1, number.end))
        self._tree = PrefixTree("".join(parts), list(self._starts))

    def find(self, quote: str) -> tuple[int, int, int] | None:
        """Which text holds the clean quotation first, from where and to where."""
        folded = fold(quote)
        if not ((key := folded.replace("-", "")) and _SAYS_SOMETHING.search(quote)):
            return None
        for at in self._tree.find(key):
            if (end := self._ends.get(at + len(key))) is None:
                continue
            n, start = bisect_right(self._text_starts, at) - 1, self._starts[at]
            text = self._texts[n]
            if folded[0] == "-" and (dash := _DASH_BEFORE.match(text, 0, start)):
                start = dash.start()
            if folded[-1] == "-" and (dash := _DASH_AFTER.match(text, end)):
                end = dash.end()
            drops_sign = (n, start) in self._after_minus and _DIGIT.search(quote)
            if not drops_sign and _dashes_agree(quote, text[start:end]):
                return n, start, end
        return None
