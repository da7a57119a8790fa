"""A PDF page's text, with its numbers kept apart, and together, as a reader sees them.

PDFium puts one space wherever there is a gap. So the columns 2 and 100.00 would read as 2 100.00,
and 250 with a footnote's 1 as 2501. Only the parser's process imports this.
"""

import re
from ctypes import c_double
from functools import cached_property
from typing import Any, NamedTuple

import pypdfium2.raw as pdfium

_SPACE_BY_NUMBER = re.compile(r"(?<=[\d)]) (?=\S)|(?<=\S) (?=[\d(-])")
_GROUPS_DIGITS = re.compile(r"(?<=\d) \d{3}(?!\d)")
_BETWEEN_WORDS = re.compile(r"(?<=[^\W\d]) (?=[^\W\d])")
_DIGITS = re.compile(r"\d[\d.,]*\d")
# As shares of a line's height:
_NO_SPACE = 0.6  # is as wide, unless it is written, or stretched to justify a line
_USUALLY_STRETCHED = 1.5
_RAISED = 0.15
# As multiples of a space:
_WIDER, _ALIKE = 1.6, 0.05


class _Gap(NamedTuple):
    width: float  # as a share of the line's height
    space: float  # the same for the space that is written in it. 0 where PDFium inferred one


def spaced_text(textpage: Any) -> str:
    """Columns are set apart by a tab, and raised digits by `^`."""
    return _Page(textpage).text()


class _Page:
    def __init__(self, textpage: Any) -> None:
        self._found = textpage
        text = textpage.get_text_range(errors="replace")
        units = memoryview(text.encode("utf-16-le", "surrogatepass")).cast("H")
        self._text: str = text if text.isascii() else "".join(map(chr, units))  # as PDFium counts

    def text(self) -> str:
        parts = list(self._text)
        for space in _SPACE_BY_NUMBER.finditer(self._text):
            if self._is_between_columns(space.start()):
                parts[space.start()] = "\t"
        for run in _DIGITS.finditer(self._text):
            if self._is_raised(run.start(), run.end() - 1):
                for at in range(run.start() + 1, run.end()):
                    parts[at] = "^" * self._is_raised(at - 1, at) + parts[at]
        return "".join(parts).encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")

    def _is_between_columns(self, at: int) -> bool:
        width, space = self._gap(at)
        if space:
            return width > _WIDER * space and width > _WIDER * self._stretched(at)
        if width > _NO_SPACE:
            return True
        # A narrow one matters only before three digits. LibreOffice leaves a gap of one space for
        # a no-break space, and TeX writes no spaces at all.
        widths = self._spaces if _GROUPS_DIGITS.match(self._text, at) else ()
        return bool(widths) and all(abs(width - one) > _ALIKE * one for one in widths)

    def _stretched(self, at: int) -> float:
        """The narrowest gap between two words of its line, unless those are columns too."""
        start, end = self._text.rfind("\n", 0, at) + 1, self._text.find("\n", at)
        spaces = _BETWEEN_WORDS.finditer(self._text, start, end if end >= 0 else len(self._text))
        widths = sorted(self._gap(space.start()).width for space in spaces) or [0]
        is_even = len(widths) > 1 and widths[-1] < (1 + _ALIKE) * widths[0]
        return widths[0] if is_even or widths[0] < _USUALLY_STRETCHED else 0

    @cached_property
    def _spaces(self) -> set[float]:
        """The widths of those that are written on this page."""
        return {
            self._gap(space.start()).space for space in re.finditer(r"(?<=\S) (?=\S)", self._text)
        } - {0}

    def _place(self, at: int) -> int:
        return int(pdfium.FPDFText_GetCharIndexFromTextIndex(self._found, at))

    def _gap(self, at: int) -> _Gap:
        """In whichever direction the text runs."""
        places = [self._place(at + step) for step in (-1, 0, 1)]
        if min(places) < 0:
            return _Gap(0, 0)
        one, space, other = (self._found.get_charbox(place, loose=True) for place in places)
        across, up = (max(other[n] - one[n + 2], one[n] - other[n + 2]) for n in (0, 1))
        along = int(up > across)
        height = (one[3 - along] - one[1 - along]) or 1
        is_written = pdfium.FPDFText_IsGenerated(self._found, places[1]) == 0
        return _Gap(
            max(across, up) / height, is_written * (space[along + 2] - space[along]) / height
        )

    def _is_raised(self, first: int, second: int) -> bool:
        """Or lowered: whether the two stand on different lines."""
        places = self._place(first), self._place(second)
        if min(places) < 0:
            return False
        (x, y), (other_x, other_y) = map(self._origin, places)
        if not (offset := min(abs(x - other_x), abs(y - other_y))):
            return False
        left, bottom, right, top = self._found.get_charbox(places[0], loose=True)
        is_upright = not pdfium.FPDFText_GetCharAngle(self._found, places[0])
        return bool(is_upright and offset > _RAISED * max(top - bottom, right - left))

    def _origin(self, place: int) -> tuple[float, float]:
        x, y = c_double(), c_double()
        pdfium.FPDFText_GetCharOrigin(self._found, place, x, y)
        return x.value, y.value
