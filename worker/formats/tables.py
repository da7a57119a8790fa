"""CSV as spreadsheets save it: with any usual delimiter, and perhaps a title above the header."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from worker.errors import hint

_LINES_ABOVE_HEADER = 50


class LineError(Exception):
    """A mistake in a file, found by code that does not know the file's name."""

    def __init__(self, line: int | None, message: str) -> None:
        self.line, self.message = line, message


def _reader(text: str, delimiter: str, strict: bool) -> Any:
    lines = io.StringIO(text, newline="")
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _has_column(name: str, header: list[str], dotted: bool) -> bool:
    pattern = re.escape(name.casefold()) + (r"(\.[^,;\t|]+)?" if dotted else "")
    return any(re.fullmatch(pattern, cell.casefold()) for cell in header)


def _find_header(text: str, wanted: list[str], dotted: bool) -> tuple[str, int, list[str]]:
    """The first row that has the columns settles the delimiter, and skips a title above it."""
    text = text[:100_000]
    seen: list[str] = []
    for delimiter in ",;\t|":
        for index, row in enumerate(islice(_reader(text, delimiter, False), _LINES_ABOVE_HEADER)):
            header = [cell.strip() for cell in row]
            if all(_has_column(name, header, dotted) for name in wanted):
                return delimiter, index, header
            seen = max(seen, [cell for cell in header if cell], key=len)
    absent = next((name for name in wanted if not _has_column(name, seen, dotted)), wanted[0])
    raise LineError(1, f"no header row has the column '{absent}'.{hint(absent, seen)}")


def delimiter_of(content: bytes, wanted: list[str], dotted: bool = False) -> str:
    """Of a table that `read_table` has read."""
    return _find_header(content.decode("utf-8-sig"), wanted, dotted)[0]


def read_table(
    content: bytes, wanted: list[str], dotted: bool = False
) -> Iterator[tuple[int, list[str]]]:
    """The header, then each row at the header's width, with their lines. Raises LineError.

    With `dotted`, a column NAME.PART stands for the wanted column NAME.
    """
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise LineError(line, 'the file is not UTF-8; save it as "CSV UTF-8".') from None
    line = 1
    try:
        delimiter, above, header = _find_header(text, wanted, dotted)
        yield above + 1, header
        reader = _reader(text, delimiter, True)
        for index, row in enumerate(reader):
            cells = [cell.strip() for cell in row]
            if index > above and any(cells):
                if any(cells[len(header) :]):
                    advice = f"quote text that holds {delimiter!r}"
                    raise LineError(line, f"this row is longer than the header; {advice}.")
                yield line, (cells + [""] * len(header))[: len(header)]
            line = reader.line_num + 1
    except csv.Error as error:
        raise LineError(line, f"not valid CSV ({error}); look for a stray quote.") from None
