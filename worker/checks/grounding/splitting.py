"""The one pass over a clean text: its words, which no value may cut, and its numbers."""

import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import pairwise
from typing import NamedTuple

import regex

from worker.checks.grounding.characters import LINE_END, fold
from worker.checks.grounding.numbers import NUMBER, readings
from worker.checks.grounding.signs import NEGATIVE, POSITIVE, signs
from worker.checks.grounding.units import CURRENCY, PREFIX, UNIT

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
# As in "30-day" and "London-based".
_ADJECTIVE = (
    r"(?:(?<=(?<![\w\-])\d{1,3})-\p{Ll}{3,}+"
    r"|(?<=(?<![\w\-])(?:\d{4}|\p{Lu}[\p{Ll}\p{M}]{3,30}))-\p{Ll}{4,}+)(?![\p{LC}\d]|[\-_]\w)"
)
_EXTENSION = r"\.(?i:pdf|docx?|xlsx?|csv|txt|xml|png|jpe?g|zip)\b"
_JOINT = "|".join(
    (
        r"_++",
        rf"(?<!\d)-{LINE_END}|(?<![.,]\d\d)-{LINE_END}(?=\d)",
        rf"(?!{_ADJECTIVE}|(?<=[\p{{Lo}}\p{{M}}])-\d)-",
        rf"(?!{_POSSESSIVE})'",
        r"(?<=[\d\p{Lu}])[\u2013\u2212](?=\d)|(?<=\d)\u2013(?=\p{Lu}\b)",
        r"(?<=\d)[:.\uff0e](?=\d)",
        r"(?<=\d)/(?=[\d\p{Lu}])|(?<=\p{Lu})/(?=\d)",
        # Not the dot of "No.5", nor a full stop that lacks its space.
        rf"(?!{_EXTENSION})\.(?=\p{{Ll}}|\p{{Lu}}(?!\p{{Ll}}))|(?<=\d\p{{L}}{{1,9}})\.(?=\d)",
    )
)
_JOINED = rf"(?=[^\s,])(?:{_JOINT})"
_AMOUNT = (
    rf"(?P<prefix>(?:(?=\p{{L}}{{1,4}}\d){PREFIX})?)(?P<digits>{NUMBER})"
    rf"(?P<suffix>[cmk]?m[23]|(?![xX]\d){_CASED}++\p{{M}}*+|)"
)
_DATE = r"\d{1,4}[\-/.]\d\d?[\-/.]\d{1,4}"
_TIME = r"\d\d?:\d\d"
_ENDS = rf"(?!{_ALNUM}|{_JOINED}{_ALNUM})"
_TOKEN = regex.compile(
    "|".join(
        (
            # Most of most texts, in one match.
            r"(?P<prose>(?:[A-Za-z]++(?=[,.]?(?:\s|\Z))\s*+|[,;:()$]\s*+|\.\s++){1,200})",
            rf"(?=[A-Z]{{2,3}}-\d{{1,3}}(?:[,.]\d{{3}}|\d*+\.\d\d)(?![\d\-])){CURRENCY}",
            r"[A-Za-z\d][A-Za-z\d._%+'\-]{0,63}+@(?=\w)",
            rf"(?=\d)(?:{_DATE}(?=T\d|[\-\u2013/]{_DATE})|{_TIME}(?=[\-\u2013]{_TIME}))",
            rf"(?<={_DATE})T(?=\d)",
            rf"(?=\p{{L}}{{0,4}}\.?[\d\p{{No}}]){_AMOUNT}"
            rf"(?:(?P<link>[\-\u2013/:]){_AMOUNT}|(?:[xX]{_AMOUNT}){{1,3}})?{_ENDS}",
            rf"(?=['\-])(?:{_POSSESSIVE}|{_ADJECTIVE})",
            r"(?:[lLd]|qu|un|[a-z]{1,3}ll)'(?=(?i:[aeiouhy])|[^\x00-\x7f])(?!(?:ll|re)\b)",
            r"[\u0648\u0641\u0628\u0643]{1,2}(?=\u0627\u0644\p{L}{3})",  # before the article
            rf"{_RUN}(?:{_JOINED}{_RUN})*+",
            r"(?=\S)(?:\p{RI}{1,2}|(?=\p{L})\X|.\p{M}*+)",
        )
    ),
    regex.V1,
)
_PROSE_WORD = re.compile(r"[A-Za-z]+|\S")
# After `B1,` may come the next cell of a row, or the rest of an amount in an unknown currency.
_MAYBE_THOUSANDS = regex.compile(r"(?<=(?<!,\S{0,20})\p{LC}-?\d{1,3},)\d{3}(?!\d|,\D|,\d\d?\b)")
_SCALES = {"k": 3, "thousand": 3, "lakh": 5, "m": 6, "million": 6, "crore": 7, "bn": 9}
_SCALES |= {"mio": 6, "billion": 9, "b": 9, "mrd": 9}
_SCALE = re.compile(rf"(?: (?=\w\w))?((?i:{'|'.join(_SCALES)}))(?:(?<=[a-z]{{4}})s)?\b")
_AFTER_CURRENCY = regex.compile(rf"(?<=(?:\p{{Sc}}|\b{CURRENCY}) ?)")
_UNIT = regex.compile(UNIT)
_CELLS = regex.compile(r"(?<=\S,)\d++,(?!\d{3}(?!\d)|\d\d,\d{3})|\d++,(?!\d{3},)\d++,[^\s\d]")
_CODE = regex.compile(
    r"0\d.*|.*[\-\u2013/:]0\d.*"  # padded with zeros
    r"|\d\d?:[0-5]\d\D*"
    r"|\d{4,}/.*|.*/\d{4,}"
    r"|\d\d[1-9]-\d{3}[1-9]"  # a telephone number
)


class Number(NamedTuple):
    value: Decimal
    start: int
    end: int
    must_keep_sign: bool


class Split:
    def __init__(self, text: str) -> None:
        self._text = text
        self._spans: list[tuple[int, int, bool]] = []  # start, end, and whether it is prose
        self.numbers: list[Number] = []
        for token in _TOKEN.finditer(text):
            kind = token.lastgroup
            if kind is None or kind == "prose" or _is_code(token):
                self._spans.append((*token.span(), kind == "prose"))
            else:
                self._add_amounts(token)

    def words(self) -> Iterator[tuple[int, int]]:
        """Also numbers, punctuation marks, and single characters of scripts without spaces."""
        for start, end, is_prose in self._spans:
            if is_prose:
                yield from map(re.Match.span, _PROSE_WORD.finditer(self._text, start, end))
            else:
                yield start, end

    def _add_amounts(self, token: regex.Match[str]) -> None:
        text, cuts, suffixes = self._text, {*token.span()}, token.captures("suffix")
        # As text, half of `123-456` is half an id, though it reads as a range too.
        is_one_word = token["link"] in ("-", "/", ":") and not suffixes[0]
        for (start, end), suffix in zip(token.spans("digits"), suffixes, strict=True):
            spans = [(start, end)]
            # In a row of CSV, a comma may be no decimal comma.
            if (comma := text.find(",", start, end)) > 0 and _CELLS.match(text, start):
                spans += [(start, comma), (comma + 1, end)]
            for left, right in spans:
                self.numbers += _numbers(text, left, right)
                if not is_one_word:
                    cuts.update((left, right + len(suffix) if right == end else right))
                    if suffix and _UNIT.fullmatch(suffix):
                        cuts.add(right)
        self._spans += [(start, end, False) for start, end in pairwise(sorted(cuts))]


def _is_code(token: regex.Match[str]) -> bool:
    numbers = token.captures("digits")
    for digits, suffix in zip(numbers, token.captures("suffix"), strict=True):
        is_wordlike = (len(suffix) > 1 or not suffix.isascii()) and not suffix.isupper()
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


def _numbers(text: str, start: int, end: int) -> Iterator[Number]:
    if text[start - 1] == "," and _MAYBE_THOUSANDS.match(text, start):
        return
    possible, marked_start, marked_end = signs(text, start, end)
    is_signed = possible == NEGATIVE and text[marked_start] != "("
    values = readings(text[start:end])
    scale = _SCALE.match(text, end)
    # Without a currency, `4m` is a length and `5B` a flat.
    if scale and (scale[1] not in ("m", "b", "B") or _AFTER_CURRENCY.match(text, start)):
        values += [Decimal(f"{value:f}e{_SCALES[fold(scale[1])]}") for value in values]
    for value in dict.fromkeys(values):
        if POSITIVE[0] in possible:
            yield Number(value, start, end, False)
        if NEGATIVE[0] in possible:
            yield Number(value.copy_negate(), marked_start, marked_end, is_signed)
