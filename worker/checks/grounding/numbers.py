"""The notations of a number without its sign, and what each can mean."""

import unicodedata
from decimal import Decimal

import regex

_POINT = r"[.\uff0e\xb7]"
_FRACTION = r"[\xbc-\xbe\u2150-\u215e]"
_POWERS = {
    "百": 2,
    "千": 3,
    "천": 3,
    "万": 4,
    "萬": 4,
    "만": 4,
    "億": 8,
    "亿": 8,
    "억": 8,
    "兆": 12,
}
_POWER = rf"[{''.join(_POWERS)}](?![克米瓦卡帕])"  # not the "kilo" of a unit
_COMMAS = r"(?:[1-9]\d{0,2}(?:,\d{3}){1,10}|[1-9]\d?(?:,\d\d){1,10},\d{3})"
_DOTS = r"[1-9]\d{0,2}(?:\.\d{3}){1,10}"
_OTHERS = "|".join(rf"[1-9]\d{{0,2}}(?:{mark}\d{{3}}(?!\d)){{1,10}}" for mark in " '\uff0c")
_DECIMAL = (
    rf"(?>(?<!\d[/:])(?:{_OTHERS})(?:[.,\uff0e]\d++)?"
    # Commas that fit no notation from end to end separate the items of a list.
    rf"|(?<!\d,)(?:{_COMMAS}(?:{_POINT}\d++)?|{_DOTS}(?:,\d++)?|\d++,\d++)"
    r"(?!\d|[.,]\d|[\-/]\d++[\-/]\d)"
    rf"|\d++(?:{_POINT}\d++)?"
    r"|(?<![\p{L}\d.)\]/])\.\d++)"
)
NUMBER = (
    rf"(?>(?:\d{{1,9}} ?)?{_FRACTION}|\d{{1,3}} (?:1/2|[13]/4|[1357]/8)(?![\d/])"
    rf"|{_DECIMAL}(?:[eE][\-+\u2212]?\d{{1,3}}(?!\w)"
    rf"|(?:{_POWER}){{1,2}}(?: ?{_DECIMAL}(?:{_POWER}){{1,2}}){{0,4}}{_DECIMAL}?)?)"
)

_NOTATIONS = [
    regex.compile(rf"(?P<whole>\d*|{whole})(?:{point}(?P<part>\d+))?(?P<power>[eE][-+]?\d+)?")
    for whole, point in ((_COMMAS, _POINT), (_DOTS, ","), (_OTHERS, r"[.,\uff0e]"))
]
_TERM = regex.compile(rf" ?({_DECIMAL})?([{''.join(_POWERS)}]?)")
_NOT_DIGIT = regex.compile(r"\D")


def readings(number: str) -> list[Decimal]:
    """Every value that a match of NUMBER can have: `1,200` has two."""
    if number.isdecimal():
        return [Decimal(number)]
    if unicodedata.category(number[-1]) == "No":
        return [int(number[:-1] or 0) + Decimal(repr(unicodedata.numeric(number[-1])))]
    if "/" in number:
        whole, above, below = map(Decimal, _NOT_DIGIT.split(number))
        return [whole + above / below]
    if not _POWERS.keys().isdisjoint(number):
        return _in_myriads(number)
    return [
        Decimal(f"{_NOT_DIGIT.sub('', m['whole'])}.{m['part'] or 0}{m['power'] or ''}")
        for notation in _NOTATIONS
        if (m := notation.fullmatch(number.replace("\u2212", "-")))
    ]


def _in_myriads(number: str) -> list[Decimal]:
    """As in 1億2千万: hundreds and thousands add up to a factor of the next myriad."""
    if len(number) > 28:  # the digits that Decimal adds exactly
        return []
    total = factor = Decimal(0)
    for digits, power in _TERM.findall(number):
        value, exponent = next(iter(readings(digits or "0")), Decimal(0)), _POWERS.get(power, 0)
        if exponent < 4:
            factor += value.scaleb(exponent)
        else:
            total, factor = total + (factor + value).scaleb(exponent), Decimal(0)
    # In speech, 1万2 is 12,000.
    return [] if number[-1].isdigit() and number[-2] in _POWERS else [total + factor]
