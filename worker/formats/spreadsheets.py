"""JSON values as the cells of a CSV file, which a spreadsheet opens and saves unchanged.

Text that a spreadsheet would run as a formula, or turn into a number or a date, gets an apostrophe
in front. So does text that would be read back as JSON.
"""

import re
import unicodedata
from typing import Any

from worker.formats import strictjson

_MARK = "'"
_WORD = re.compile(r"[^\W\d_]+")
_IN_NUMBERS_AND_DATES = re.compile(
    r"[etz]|[ap]m?|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}", re.I
)


def _needs_mark(text: str) -> bool:
    first = unicodedata.normalize("NFKC", text[:1])
    if not first or first in "=+-@'\"[{#" or first.isspace() or not first.isprintable():
        return True
    is_figure = any(map(str.isdigit, text)) and all(
        map(_IN_NUMBERS_AND_DATES.fullmatch, _WORD.findall(text))
    )
    return is_figure or text.strip().lower() in ("true", "false", "null")


def to_cell(value: Any) -> str:
    if isinstance(value, str):
        return _MARK * _needs_mark(value) + value
    return strictjson.dumps(value)


def marked_text(cell: str) -> str | None:
    """The text of a cell that `to_cell` has marked."""
    return cell[1:] if cell.startswith(_MARK) and _needs_mark(cell[1:]) else None
