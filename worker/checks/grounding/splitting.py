"""The one pass over a clean text: its words, which no value may cut, and its numbers."""

from collections.abc import Iterator
from decimal import Decimal
from itertools import pairwise
from typing import NamedTuple

import regex

from worker.checks.grounding.characters import LINE_END
from worker.checks.grounding.numbers import NUMBER, readings
from worker.checks.grounding.signs import NEGATIVE, POSITIVE, signs
from worker.checks.grounding.units import PREFIX, UNIT

# Korean has spaces, but writes particles and titles onto the word before them.
_UNSPACED = (
    r"[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Hangul}\p{Yi}\p{Tibetan}\p{Line_Break=SA}]"
)
_LETTER = rf"[\p{{L}}--{_UNSPACED}]"
_CASED = r"[\p{LC}\xaa\xba]"
_ALNUM = rf"[{_CASED}\d]"
# Arabic and Hebrew write prepositions onto a number, so only letters with case make ids.
_RUN = rf"(?:{_ALNUM}[{_ALNUM}\p{{M}}]*+|{_LETTER}[{_LETTER}\p{{M}}]*+)"
_POSSESSIVE = r"(?<=[\p{L}\p{M}\d]{2})'(?:[sS]|(?!t\b)\p{Ll}++)(?![\p{LC}\d'])"
_ADJECTIVE = r"(?<=\d|\b\p{Lu}[\p{Ll}\p{M}]{3,30})-\p{Ll}{3,}+(?![\p{LC}\d]|[\-_]\w)"
_JOINT = "|".join(
    (
        r"_++",
        rf"(?<!\d)-{LINE_END}|-{LINE_END}(?=\d)",
        rf"(?!{_ADJECTIVE})-",
        rf"(?!{_POSSESSIVE})'",
        r"(?<=[\d\p{Lu}])[\u2013\u2212](?=\d)|(?<=\d)\u2013(?=\p{Lu}\b)",
        r"(?<=\d)[:.\uff0e](?=\d)",
        r"(?<=\d)/(?=[\d\p{Lu}])|(?<=\p{Lu})/(?=\d)",
        # Not the dot of "No.5", nor a full stop that lacks its space.
        r"(?<!\d)\.(?=\p{Ll}|\p{Lu}(?!\p{Ll}))|(?<=\d\p{L}*)\.(?=\d|\p{Ll}|\p{Lu}(?!\p{Ll}))",
    )
)
_AMOUNT = (
    rf"(?P<prefix>(?:(?=\p{{L}}{{1,4}}\d){PREFIX})?)(?P<digits>{NUMBER})"
    rf"(?P<suffix>[cmk]?m[23]|(?![xX]\d){_CASED}++\p{{M}}*+|)"
)
_DATE = r"\d{1,4}[\-/.]\d\d?[\-/.]\d{1,4}"
_TIME = r"\d\d?:\d\d"
_ENDS = rf"(?!{_ALNUM}|(?:{_JOINT}){_ALNUM})"
_TOKEN = regex.compile(
    "|".join(
        (
            r"[A-Za-z]++(?=\s)|[,;:()]",  # most of most texts
            r"[A-Za-z\d][A-Za-z\d._%+'\-]{0,63}+@(?=\w)",
            rf"(?=\d)(?:{_DATE}(?=T\d|[\-\u2013/]{_DATE})|{_TIME}(?=[\-\u2013]{_TIME}))",
            rf"(?<={_DATE})T(?=\d)",
            rf"(?=\p{{L}}{{0,4}}\.?[\d\p{{No}}]){_AMOUNT}"
            rf"(?:(?P<link>[\-\u2013/:]){_AMOUNT}|(?:[xX]{_AMOUNT}){{1,3}})?{_ENDS}",
            rf"(?=['\-])(?:{_POSSESSIVE}|{_ADJECTIVE})",
            r"(?:[lLd]|qu|un|[a-z]{1,3}ll)'(?=(?i:[aeiouhy])|[^\x00-\x7f])(?!(?:ll|re)\b)",
            r"[\u0648\u0641\u0628\u0643]{1,2}(?=\u0627\u0644\p{L}{3})",  # before the article
            rf"{_RUN}(?:(?:{_JOINT}){_RUN})*+",
            r"(?=\S)(?:\p{RI}{1,2}|(?=\p{L})\X|.\p{M}*+)",
        )
    ),
    regex.V1,
)
_UNIT = regex.compile(UNIT)
_CELL = regex.compile(r"(?<=[^\s,],)\d++,(?!\d{3}(?!\d))\d++|\d++,(?!\d{3},)\d++(?=,\S)")
_CODE = regex.compile(
    r"0\d.*|.*[\-\u2013/:]0\d.*"  # padded with zeros
    r"|\d\d?:[0-5]\d\D*"
    r"|\d{4,}/.*|.*/\d{4,}"
    r"|\d\d[1-9]-\d{3}[1-9]"  # a telephone number
)


class Word(NamedTuple):
    """Also a number, a punctuation mark, or one character of a script without spaces."""

    start: int
    end: int


class Number(NamedTuple):
    value: Decimal
    start: int
    end: int
    must_keep_sign: bool


def split(text: str) -> Iterator[Word | Number]:
    for token in _TOKEN.finditer(text):
        if token.lastindex is None or _is_code(token):
            yield Word(*token.span())
        else:
            yield from _amounts(text, token)


def _is_code(token: regex.Match[str]) -> bool:
    numbers = token.captures("digits")
    for digits, suffix in zip(numbers, token.captures("suffix"), strict=True):
        is_wordlike = len(suffix) > 1 and not suffix.isupper()
        is_long = len(digits) > 3 and digits.isdigit()
        if suffix and is_long and not is_wordlike and not _UNIT.fullmatch(suffix):
            return True
    if not token["link"]:
        return False
    if _CODE.fullmatch(token[0]):
        return True
    # A range rises. A score may fall, but is small.
    first, second = numbers
    is_bare = token["link"] in "-\u2013" and first.isdigit() and second.isdigit()
    return is_bare and len(first) > 2 and Decimal(first) > Decimal(second)


def _amounts(text: str, token: regex.Match[str]) -> Iterator[Word | Number]:
    cuts = {*token.span()}
    suffixes = token.captures("suffix")
    # As text, half of `123-456` is half an id, though it reads as a range too.
    is_one_word = token["link"] in ("-", "/", ":") and not suffixes[0]
    for (start, end), suffix in zip(token.spans("digits"), suffixes, strict=True):
        spans = [(start, end)]
        if (cells := _CELL.match(text, start)) and cells.end() == end:
            comma = text.index(",", start)  # in a row of CSV, it may be no decimal comma
            spans += [(start, comma), (comma + 1, end)]
        for left, right in spans:
            yield from _numbers(text, left, right)
            if not is_one_word:
                cuts.add(left)
                cuts.add(right + len(suffix) if right == end else right)
                if not suffix or _UNIT.fullmatch(suffix):
                    cuts.add(right)
    yield from map(Word._make, pairwise(sorted(cuts)))


def _numbers(text: str, start: int, end: int) -> Iterator[Number]:
    possible, marked_start, marked_end = signs(text, start, end)
    is_signed = possible == NEGATIVE and text[marked_start] != "("
    for value in readings(text[start:end]):
        if POSITIVE[0] in possible:
            yield Number(value, start, end, False)
        if NEGATIVE[0] in possible:
            yield Number(value.copy_negate(), marked_start, marked_end, is_signed)
