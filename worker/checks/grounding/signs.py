"""Whether a number is negative, from what stands around it."""

import regex

from worker.checks.grounding.characters import DASH
from worker.checks.grounding.units import CURRENCY

_MONEY = rf"(?:[A-Z]{{0,3}}\p{{Sc}}|{CURRENCY}\.?|[RNKPQLE]|S/\.?)"
_LEAD = rf"(?:{_MONEY} ?)?"
_TAIL = rf"(?: ?(?:{_MONEY}|%))?"
_EAST_ASIAN = r"[\p{Han}\p{Hiragana}\p{Katakana}\xa5]"
_SPACED_LETTER = r"(?![\p{scx=Han}\p{scx=Kana}\p{scx=Hira}\p{Hangul}])[\p{L}\p{M}]"


def _before(pattern: str) -> regex.Pattern[str]:
    """Matched backwards, so a look costs the same however long the text is."""
    return regex.compile(pattern, regex.REVERSE)


_MINUS = _before(
    # After a word, an amount or another dash, a dash separates.
    rf"(?<!{_SPACED_LETTER}|[\d)\]]|\d ?[\p{{Sc}}%\xb0]|\+/?|\d[\p{{Lo}}]|(?<!\d){DASH})"
    rf"{DASH}{_LEAD}"
    rf"|(?<=\p{{L}})\u2212{_LEAD}|(?<=\b{CURRENCY})-"
    # Not the `:-` that ends a label, as in "Qty:- 4".
    rf"|(?<=: {{1,3}}|[=(] {{0,3}}|(?<!\d ?)\p{{Sc}} ?){DASH} {_LEAD}"
    rf"|(?<=[^\d\s)] ?)\u2212 {_LEAD}"
    rf"|(?<={_EAST_ASIAN} ?)[\u25b2\u25b3]{_LEAD}"
)
_TRIANGLE = _before(r"[\u25b2\u25b3]\xa5?")
_IN_YEN = regex.compile(_EAST_ASIAN)
_BULLET = regex.compile(
    rf"(?<=(?::|^[ \t]*{DASH}.{{0,300}})[ \t]*\n\n?[ \t]*)[^\u2212]"
    rf"|(?<=^[ \t]*)[^\u2212](?=.{{0,300}}\n\n?[ \t]*{DASH})",
    regex.MULTILINE,
)
_COUNTED = regex.compile(rf" ?(?!{CURRENCY}\b|[Dd]eg)\p{{L}}")
_TRAILING_MINUS = regex.compile(
    rf"{_TAIL}(?:[\-\u2212]|(?<=[.,]\d\d)\u2013)(?![^\s|;,.)]| \d)(?P<last>[ \t]*(?:\n|$))?"
)
_CREDIT = regex.compile(rf"{_TAIL} ?(?:CR|Cr|DR|Dr)\b")
_OPENING = _before(rf"(?P<column>:[ \t]*|\t|  |\| ?|{_MONEY} ?)?(?P<bracket>\() ?{_LEAD}")
_CLOSING = regex.compile(rf"{_TAIL} ?\)")
# A footnote's number, a year, or an area code.
_ASIDE = regex.compile(r"\((?:\d\)|(?:19|20)\d\d\)|\d{2,5}\)[ \-]?\d{3}[ \-]?\d)")
_CENTS = regex.compile(r"[.,]\d\d$")
_MARK_BEFORE = regex.compile(r"[\-\u2013\u2014\u2212(\u25b2\u25b3][^\d\n]{0,7}", regex.REVERSE)
_MARK_AFTER = regex.compile(r"[^\d\n]{0,6}?(?:[\-\u2013\u2212]|[CD][Rr])")

POSITIVE, NEGATIVE, EITHER = (1,), (-1,), (1, -1)


def signs(text: str, start: int, end: int) -> tuple[tuple[int, ...], int, int]:
    """The signs that the digits in this span can have, and the span with its marks."""
    if _MARK_BEFORE.match(text, 0, start) and (found := _leading(text, start, end)):
        return found
    if _MARK_AFTER.match(text, end):
        minus = _TRAILING_MINUS.match(text, end)
        # A whole number within a line may be the first half of "10- and 20-year".
        may_be_hyphen = minus and minus[0] == "-" and text[start:end].isdigit()
        if minus and (minus["last"] is not None or not may_be_hyphen):
            return NEGATIVE, start, minus.end() - len(minus["last"] or "")
        if _CREDIT.match(text, end):  # which side is negative depends on whose books these are
            return EITHER, start, end
    return POSITIVE, start, end


def _leading(text: str, start: int, end: int) -> tuple[tuple[int, ...], int, int] | None:
    digits = text[start:end]
    if minus := _MINUS.match(text, 0, start):
        is_item = (
            minus.start() == start - 1
            and not _CENTS.search(digits)
            and _COUNTED.match(text, end)
            and _BULLET.match(text, minus.start())
        )
        return EITHER if is_item else NEGATIVE, minus.start(), end
    if (triangle := _TRIANGLE.match(text, 0, start)) and _IN_YEN.match(text, end):
        return NEGATIVE, triangle.start(), end
    if (closing := _CLOSING.match(text, end)) and (opening := _OPENING.match(text, 0, start)):
        if _ASIDE.match(text, bracket := opening.start("bracket")):
            return None
        # In running text, brackets may just as well hold a remark: "the fee ($25.00)".
        is_entry = opening["column"] and not digits.isdigit()
        return NEGATIVE if is_entry else EITHER, bracket, closing.end()
    return None
