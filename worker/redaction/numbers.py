"""Finds phone numbers, cards and IBANs. It needs the extra.

Other digits may stand right beside a number, so each way of ending it at a gap is tried.
"""

import re
from collections.abc import Iterator
from functools import cache

import phonenumbers
from stdnum import iban as ibans
from stdnum import luhn, numdb

_DIGITS = re.compile(r"[0-9]+")
_GAP = r"[\s-]{1,3}"
_CARD = re.compile(
    # Not the decimals of a fraction, nor a Unix time, which starts with 1.
    rf"(?<![0-9])(?!(?<=[0-9]\.)[0-9]{{13}})(?=([2-9][0-9]{{3,18}}+"
    rf"(?:{_GAP}[0-9]{{3,15}}+){{0,4}}(?:{_GAP}[0-9]{{1,2}})?)(?![0-9]))"
)
_CARD_LENGTHS = (16, 15, 19, 14, 13, 18, 17)  # the commonest first
_IBAN_START = re.compile(r"([A-Za-z]{2}) ?(?=[0-9]{2})")
# It ends with its sentence, at a bracket that holds more than digits, and before `9am` or `9:30`.
_GROUP = r"[0-9]{1,12}+(?![^\W\d_]|:[0-9])"
_GROUPS = (
    rf"(?:(?:[ ./-]?\([0-9]{{1,5}}\)[ ./-]?|\)[ ./-]{{0,2}}|(?!\. )[ ./-]{{1,3}}){_GROUP}){{0,14}}"
)
_INTERNATIONAL = re.compile(rf"(?<![0-9])(?=((?:\+ ?\(?|00 ?)[1-9][0-9]{{0,15}}+{_GROUPS}))")
_NATIONAL = re.compile(
    rf"(?<![0-9A-Za-z])(?<![0-9][.:-])(?=((?:\(0[1-9][0-9]{{0,4}}(?=\))|0[1-9][0-9]{{0,10}}+){_GROUPS}))"
)
_NORTH_AMERICAN = re.compile(
    r"(?<![0-9])(?:1[ .-])?"
    r"(?:\([2-9][0-9]{2}\)[ -]?[0-9]{3}[ .-]?|[2-9][0-9]{2}[ .-][0-9]{3}[ .-])[0-9]{4}(?![0-9])"
)
_DATE_OR_ZIP = re.compile(
    r"0[1-9]([ ./-])[0-9]{1,2}\1(?:19|20)[0-9]{2}(?![0-9])|0[1-9]([./-])[0-9]{2}\2[0-9]{2} "
    r"|[0-9]{5}-[0-9]{4}(?![0-9-])|0[1-9]\.[0-9]{2}\. ?-"
)
_COUNTED = re.compile(r" [^\W\d_]")
# Where numbers vary in length, as in Germany, a postcode could pass for more of one.
_AFTER_A_LONG_GROUP = re.compile(r"[0-9]{7}(?= [0-9])")


def _endings(text: str, start: int, end: int) -> dict[int, tuple[str, int]]:
    """For each group of digits, by their count so far: those digits, and where the group ends."""
    digits, found = "", {}
    for group in _DIGITS.finditer(text, start, end):
        digits += group[0]
        found[len(digits)] = digits, group.end()
    return found


def card(text: str) -> Iterator[tuple[int, int]]:
    for found in _CARD.finditer(text):
        endings = _endings(text, *found.span(1))
        for digits, end in (endings[length] for length in _CARD_LENGTHS if length in endings):
            if luhn.is_valid(digits):
                yield found.start(), end
                break


def iban(text: str) -> Iterator[tuple[int, int]]:
    for start in _IBAN_START.finditer(text):
        pattern = _after_country(start[1].upper())
        if rest := pattern and pattern.match(text, start.end()):
            compact = "".join(filter(str.isalnum, start[1] + rest[0]))
            if ibans.is_valid(compact, check_country=False):
                yield start.start(), rest.end()


@cache
def _after_country(country: str) -> re.Pattern[str] | None:
    structure = numdb.get("iban").info(country)[0][1].get("bban", "")
    length = sum(map(int, _DIGITS.findall(structure)))
    return re.compile(rf"(?:[\s.-]{{0,3}}[0-9A-Za-z]){{{length + 2}}}") if length else None


def phone(text: str) -> Iterator[tuple[int, int]]:
    for found in _INTERNATIONAL.finditer(text):
        if end := _end_of_international(text, *found.span(1)):
            yield found.start(), end
    # Without a country there is no plan to check against, so the next two go by their looks.
    for found in _NORTH_AMERICAN.finditer(text):
        yield found.span()
    for found in _NATIONAL.finditer(text):
        endings = {} if _DATE_OR_ZIP.match(found[1]) else _endings(text, *found.span(1))
        lengths: tuple[int, ...] = (11, 10, 12) if found[1].isdigit() else (11, 10, 12, 9)
        if (
            12 in endings
            and 11 not in endings
            and 10 in endings
            and _ends_there(text, endings[12][1])
        ):
            lengths = (12,)
        if length := next((length for length in lengths if length in endings), None):
            yield found.start(), endings[length][1]


def _ends_there(text: str, end: int) -> bool:
    """Unlike the 40 of `40 units`."""
    return not _COUNTED.match(text, end)


def _end_of_international(text: str, start: int, end: int) -> int | None:
    """Of the longest number that is in use. After a `+`, else of the longest that could be."""
    has_plus, possible = text[start] == "+", None
    if whole := _AFTER_A_LONG_GROUP.search(text, start, end):
        shorter = _end_of_international(text, start, whole.end())
        if shorter and shorter == whole.end():
            return shorter
    for digits, group_end in reversed(_endings(text, start, end).values()):
        if not 8 <= len(digits := digits.removeprefix("00")) <= 16:
            continue
        try:
            number = phonenumbers.parse(f"+{digits}")
        except phonenumbers.NumberParseException:
            continue
        if phonenumbers.is_possible_number(number):
            if phonenumbers.is_valid_number(number):
                return group_end
            if has_plus and len(digits) >= 10:
                possible = possible or group_end
    return possible
