"""Failures as a file of cases, in which a person fills in what was expected."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from worker.formats import strictjson
from worker.formats.spreadsheets import to_cell
from worker.providers.calls import Attachment
from worker.runtime.result import Origin

COLUMNS = ("id", "origin", "input", "draft", "attachments", "expected")
_LABEL = re.compile(r"([\w.-]+)-(\d{1,9})-(\d{1,18})", re.A)


class Row(msgspec.Struct, omit_defaults=True):
    input: Any
    id: str
    draft: Any
    origin: Origin
    attachments: tuple[Attachment, ...] = ()


def as_json_lines(rows: Iterable[Row]) -> Iterator[bytes]:
    return (strictjson.encode(row) + b"\n" for row in rows)


def as_table(rows: Iterable[Row], delimiter: str) -> Iterator[bytes]:
    """Every cell is quoted, so that none is split where another delimiter is the custom."""

    def line(*cells: str) -> bytes:
        text = io.StringIO()
        csv.writer(text, delimiter=delimiter, quoting=csv.QUOTE_ALL).writerow(cells)
        return text.getvalue().encode()

    yield "\N{BYTE ORDER MARK}".encode() + delimiter.join(COLUMNS).encode() + b"\r\n"
    for row in rows:
        draft = "" if row.draft is None else to_cell(row.draft)
        attachments = strictjson.encode(row.attachments).decode() if row.attachments else ""
        yield line(*map(to_cell, (row.id, row.origin.label, row.input)), draft, attachments, "")


def read_origin(written: Any) -> Origin | None:
    """As either form of the file has it."""
    if isinstance(written, str) and (found := _LABEL.fullmatch(written)):
        return Origin(found[1], int(found[2]), int(found[3]))
    try:
        return msgspec.convert(written, Origin)
    except msgspec.ValidationError:
        return None
