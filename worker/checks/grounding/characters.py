"""The many ways to write one character, brought to one."""

import html
import unicodedata
from bisect import bisect_right
from functools import lru_cache
from html.entities import html5

import regex

# An en dash, an em dash and a minus join and sign differently, so only `fold` makes them hyphens.
DASH = r"[\-\u2013\u2014\u2212]"
LINE_END = r"[ \t]*+\r?\n[ \t]*+"

_PLAIN = {
    variant: plain
    for variants, plain in {
        "\u2018\u2019\u201a\u201b\u2032\u2039\u203a\u02b9\u02bb\u02bc\u00b4`\u05f3": "'",
        "\u201c\u201d\u201e\u201f\u2033\u00ab\u00bb\u02ba\u05f4\u300c\u300d": '"',
        "\u02d7\u2796\u207b\u208b": "\u2212",
        "\u2015": "\u2014",
        "\u060c": ",",
        "\u2044\u2215": "/",
        "\u2800": " ",
        "\r\x85\u2028\u2029": "\n",
        # These separators have one reading each, where `,` and `.` have two.
        "\uff0c\u066c": "\uff0c",
        "\uff0e\u066b": "\uff0e",
    }.items()
    for variant in variants
}
_ANY_DASH = regex.compile(r"\p{Dash}")
_NOT_ASCII = regex.compile(r"[^\x00-\x0c\x0e-\x5f\x61-\x7f]")
_INVISIBLE = r"[\p{Default_Ignorable_Code_Point}\u0640]"
_RESIZED = regex.compile(
    rf"(?:\xad|&shy;){LINE_END}|{_INVISIBLE}++|\r(?=\n)"
    r"|&(?:amp;){0,3}(?P<entity>#[0-9]{1,7};|#[xX][0-9a-fA-F]{1,6};|[A-Za-z][A-Za-z0-9]{1,31};)"
    r"|(?<=\d)(?P<power>[\u00b2\u00b3\u00b9\u2070\u2074-\u2079])"
)
_IS_INVISIBLE = regex.compile(_INVISIBLE)
# The last three differ by keyboard: Persian yeh and kaf, and the comma under a Romanian letter.
_FOLDED = str.maketrans(
    "\u2013\u2014\u2212\u0131\u00d7\u06cc\u06a9\u0326", "---ix\u064a\u0643\u0327"
)
# Marks that change with case: the dot of Turkish İ, and the accent that Greek capitals drop.
_CASE_MARKS = regex.compile(r"(?<=i)\u0307|(?<=\p{Greek}\u0308?)\u0301")


@lru_cache(maxsize=8192)
def _plain(character: str) -> str:
    if character in _PLAIN:
        return _PLAIN[character]
    if character.isdecimal():
        return str(int(character))
    if character.isspace():
        return " "
    if _ANY_DASH.match(character):
        return character if character in "\u2013\u2014\u2212" else "-"
    if unicodedata.decomposition(character).startswith(("<wide>", "<small>")):
        narrow = unicodedata.normalize("NFKC", character)
        return narrow if len(narrow) == 1 else character
    return character


def _replacement(match: regex.Match[str]) -> str:
    if match["power"]:
        return f"^{match[0]}"  # or ten squared would fold to 102
    if not (name := match["entity"]):
        return ""
    if name[0] != "#" and name not in html5:
        return match[0]
    return _IS_INVISIBLE.sub("", html.unescape(f"&{name}"))


class CleanText:
    """A text with entities decoded, nothing invisible, and plain digits, spaces and quotes."""

    __slots__ = ("_changes", "text")

    def __init__(self, original: str) -> None:
        # Each change of length: its start and end here, then its start and end in the original.
        self._changes: list[tuple[int, int, int, int]] = []
        self.text = original
        if original.isascii() and not ("&" in original or "\r" in original or "`" in original):
            return
        resized = _RESIZED.sub(self._resize, original)
        self.text = _NOT_ASCII.sub(lambda match: _plain(match[0]), resized)

    def _resize(self, match: regex.Match[str]) -> str:
        new = _replacement(match)
        if new != match[0]:
            _, end, _, original_end = self._changes[-1] if self._changes else (0, 0, 0, 0)
            start = match.start() + end - original_end
            self._changes.append((start, start + len(new), match.start(), match.end()))
        return new

    def original_span(self, start: int, end: int) -> tuple[int, int]:
        return self._origin(start)[0], self._origin(end - 1)[1]

    def _origin(self, at: int) -> tuple[int, int]:
        if earlier := bisect_right(self._changes, at, key=lambda change: change[0]):
            _, end, original_start, original_end = self._changes[earlier - 1]
            if at < end:
                return original_start, original_end
            at += original_end - end
        return at, at + 1


def fold(clean: str) -> str:
    """What two spellings share if they differ only in case, spacing, composition or dashes."""
    if clean.isascii():
        return "".join(clean.lower().split())
    folded = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", clean).casefold())
    return "".join(_CASE_MARKS.sub("", folded.translate(_FOLDED)).replace("\u2044", "/").split())
