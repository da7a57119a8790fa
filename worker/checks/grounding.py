"""Whether a string or a number of an answer really stands in the input."""

import re
import unicodedata
from collections.abc import Iterator
from decimal import Decimal
from functools import cached_property
from typing import Any

# Digits with what can join them into one token: 1,200.50 and 1'200, but also 2027-01-05.
_TOKEN = re.compile(r"\d++(?:[.,'\u2019/:-]\d++)*+(?:[eE][-+]?\d{1,3}(?!\w))?")
_SPACED = re.compile(r"(?<![\d.,])\d{1,3}(?: \d{3}(?!\d)){1,10}(?:[.,]\d++)?")
_NOTATIONS = [
    re.compile(rf"(?P<whole>\d+|{whole})(?:[{point}](?P<part>\d+))?(?P<power>[eE][-+]?\d+)?")
    for whole, point in (
        (r"(?!0)\d{1,3}(?:,\d{3})+|(?!0)\d{1,2}(?:,\d\d)+,\d{3}", "."),
        (r"(?!0)\d{1,3}(?:\.\d{3})+", ","),
        (r"(?!0)\d{1,3}(?:['\u2019 ]\d{3})+", ".,"),
    )
]
# Letters that may touch a number without making it a part of a code such as A1192.
_PREFIX = re.compile(r"(?<![a-z])(?:x|qty|no|usd|eur|gbp|chf|jpy|cad|aud|inr|rs|kr)$", re.I)
_CODE_GOES_ON = re.compile(r"(?![xX]\d)[A-Za-z]+\d{2}")


def _fold(text: str) -> str:
    return "".join(unicodedata.normalize("NFKC", text).casefold().split())


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _leaves(child)
    elif value is not None and not isinstance(value, bool):
        yield value


def _is_letter(character: str) -> bool:
    """Scripts without case, such as Chinese, also have no spaces to set a number apart."""
    return character.lower() != character.upper() or character == "_"


def _readings(token: str) -> list[Decimal]:
    parts = re.split(r"(?<=\d)[/:-]", token)
    if len(parts) > 1:  # two parts are a range or a ratio; more are a date or a code
        return [number for part in parts for number in _readings(part)] if len(parts) == 2 else []
    found = [
        Decimal(re.sub(r"\D", "", m["whole"]) + f".{m['part'] or 0}{m['power'] or ''}")
        for notation in _NOTATIONS
        if (m := notation.fullmatch(token))
    ]
    if not found and "," in token:  # a list without spaces: 3,4,5
        return [number for part in token.split(",") for number in _readings(part)]
    return found


def _numbers_at(text: str, match: re.Match[str]) -> list[Decimal]:
    before = text[max(0, match.start() - 5) : match.start()].rjust(3)
    if _CODE_GOES_ON.match(text, match.end()):
        return []
    if _is_letter(before[-1]) and not _PREFIX.search(before):
        return []
    if before[-1] == "-" and _is_letter(before[-2]):
        return []
    token = match[0]
    if before[-1] == "." and not (before[-2].isalnum() or before[-2] in ".)"):
        token, before = f"0.{token}", before[:-1]
    if unicodedata.category(before[-1]) == "Sc":  # -$5
        before = before[:-1]
    signed = before[-1] in "-\u2212" and not before[-2:-1].isalnum() and before[-2:-1] != "-"
    return [number.copy_negate() if signed else number for number in _readings(token)]


class Evidence:
    """One request's input, prepared for searching only as far as its rules need."""

    def __init__(self, given: Any) -> None:
        self._leaves = [given] if isinstance(given, str) else list(_leaves(given))

    @cached_property
    def _text(self) -> str:
        # NUL keeps a match from spanning two fields.
        return "\0".join(map(str, self._leaves))

    @cached_property
    def _folded(self) -> str:
        return _fold(self._text)

    @cached_property
    def _numbers(self) -> set[Decimal]:
        text = re.sub("[\u00a0\u202f\u2009]", " ", self._text)
        return {
            number
            for pattern in (_TOKEN, _SPACED)
            for match in pattern.finditer(text)
            for number in _numbers_at(text, match)
        }

    def has_text(self, text: str) -> bool:
        if "\0" in text:
            return any(_fold(text) in _fold(str(leaf)) for leaf in self._leaves)
        return text in self._text or _fold(text) in self._folded

    def has_number(self, number: int | float | Decimal) -> bool:
        if isinstance(number, int) and f" {number} " in self._text:
            return True
        return Decimal(str(number)) in self._numbers
