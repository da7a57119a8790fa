"""Cases from a table. A cell is text until the intent's schemas say what else it is."""

import contextlib
import re
from collections.abc import Container, Iterable, Iterator, Mapping
from itertools import compress
from typing import Any

from worker.formats import strictjson
from worker.formats.spelling import folded
from worker.formats.spreadsheets import marked_text
from worker.formats.tables import LineError, delimiter_of, read_table
from worker.records.corrections import read_origin
from worker.runtime.result import Origin
from worker.schema.places import Place
from worker.schema.plain import JSON_TYPES, json_type

_BOOLEANS = {"true": True, "yes": True, "false": False, "no": False}
_NUMBERS = {"integer", "number"}
_FRACTION = re.compile(r"-?[0-9]+([.,])[0-9]+")
TWO_READINGS = re.compile(r"-?[1-9][0-9]{0,2}[.,][0-9]{3}")  # a fraction, or thousands


def table_rows(
    content: bytes, places: Mapping[str, Place], origins: Container[Origin] | None = None
) -> Iterator[tuple[int, Any]]:
    """Each row as an object without its empty cells. `places` types the columns that it names.

    With `origins`, only the rows of those failures.
    """
    wanted = ["origin"] if origins is not None else _asked_in(content)
    (line, header), *rows = read_table(content, wanted, dotted=True)
    names = [name.casefold() for name in header]
    is_redriven = origins is not None or {"origin", "draft", "expected"} <= {
        name.partition(".")[0] for name in names
    }
    if origins is not None:
        rows = [row for row in rows if _origin(names, row[1]) in origins]
    columns = [_steps(name, places) for name in header]
    if not any(steps[0] == "expected" for steps in columns):  # then fields may go by bare names
        for index, name in enumerate(header):
            steps = _steps(f"expected.{name}", places)
            if columns[index][0] not in (*places, "id") and steps[1] in places["expected"].keys:
                columns[index] = steps
    kinds = [places[s[0]].at(s[1:]).types if s[0] in places else JSON_TYPES for s in columns]
    numeric = [
        bool(types & _NUMBERS) and (types != JSON_TYPES or steps[0] == "expected")
        for steps, types in zip(columns, kinds, strict=True)
    ]
    numbers = (cell for _, cells in rows for cell in compress(cells, numeric))
    doubt = _doubt_about_points(numbers, delimiter_of(content, wanted, dotted=True))
    for index, steps in enumerate(columns):
        for earlier, other in enumerate(columns[:index] if steps[0] else ()):
            if steps[: len(other)] == other[: len(steps)]:
                cause = f"the columns '{header[earlier]}' and '{header[index]}' fill one place."
                raise LineError(line, cause)
    for line, cells in rows:
        if cells == header:  # as on a second page
            continue
        row: dict[str, Any] = {}
        for name, steps, types, cell in zip(header, columns, kinds, cells, strict=True):
            if cell and not name:
                raise LineError(line, f"the cell {strictjson.brief(cell)} has no column name.")
            if not cell:
                continue
            parent = row
            for step in steps[:-1]:
                parent = parent.setdefault(step, {})
            try:
                is_text = types == JSON_TYPES and steps[0] != "expected"
                if is_redriven and (text := marked_text(cell)) is not None:
                    cell, is_text = text, "string" in types
                elif is_redriven and is_text and steps == ["input"]:
                    is_text = False  # `redrive` has marked whatever text could pass for JSON
                parent[steps[-1]] = cell if is_text else _typed(cell, types, doubt)
            except ValueError as error:
                raise LineError(line, f"{name}: {error}.") from None
        yield line, row


def _asked_in(content: bytes) -> list[str]:
    """Cases that are only files need no column for an input."""
    for column in ("input", "attachments"):
        with contextlib.suppress(LineError):
            next(read_table(content, [column], dotted=True))
            return [column]
    return ["input"]


def table_origins(content: bytes) -> Iterator[tuple[int, Origin | None]]:
    """Of the rows in which something is expected."""
    (_, header), *rows = read_table(content, ["origin"], dotted=True)
    names = [name.casefold() for name in header]
    expected = [name.partition(".")[0] == "expected" for name in names]
    for line, cells in rows:
        if cells != header and any(compress(cells, expected)):
            yield line, _origin(names, cells)


def _origin(names: list[str], cells: list[str]) -> Origin | None:
    cell = dict(zip(names, cells, strict=True)).get("origin", "")
    return read_origin(marked_text(cell) or cell)


def _steps(name: str, places: Mapping[str, Place]) -> list[str]:
    first, *parts = name.split(".")
    if (first := first.casefold()) not in places:
        return [name.casefold()]
    steps = [first]
    for part in parts:
        keys = places[first].at(steps[1:]).keys
        respelled = (key for key in keys if folded(key) == folded(part) != "")
        steps.append(part if part in keys else next(respelled, part))
    return steps


def _doubt_about_points(numbers: Iterable[str], delimiter: str) -> str | None:
    """Why a point may separate thousands in this file, if it may."""
    sure = (cell for cell in numbers if not TWO_READINGS.fullmatch(cell))
    marks = {fraction[1] for cell in sure if (fraction := _FRACTION.fullmatch(cell))}
    if "," in marks:
        return "beside decimal commas"
    # Where commas are decimal, spreadsheets choose another delimiter.
    return None if marks or delimiter == "," else f"with {delimiter!r} between cells"


def two_readings(number: str) -> str:
    whole, rest = re.split("[.,]", number)
    fraction = f"{whole}.{rest.rstrip('0')}".rstrip(".") + "0" * (rest[-1] != "0")
    return f"{number} has two readings; write {whole}{rest} or {fraction}"


def _typed(cell: str, types: frozenset[str], doubt: str | None) -> Any:
    if "boolean" in types and "string" not in types and cell.casefold() in _BOOLEANS:
        return _BOOLEANS[cell.casefold()]
    if types & _NUMBERS and TWO_READINGS.fullmatch(cell):
        doubt = doubt if "number" in types else "as an integer"
        if "." in cell and doubt:
            raise ValueError(f"{doubt}, {two_readings(cell)}")
    elif "string" not in types and _FRACTION.fullmatch(cell):
        cell = cell.replace(",", ".")
    with contextlib.suppress(strictjson.JsonError):
        value = strictjson.loads(cell)
        kind = json_type(value)
        is_number = kind in _NUMBERS and types & _NUMBERS
        if kind != "string" and (kind in types or is_number):
            return value
    if "string" in types:
        return cell
    form = ", written as JSON" if types & {"object", "array"} else ""
    if types & _NUMBERS and TWO_READINGS.fullmatch(cell):
        form = f", since {two_readings(cell)}"
    raise ValueError(f"{strictjson.brief(cell)} is not of type {' or '.join(sorted(types))}{form}")
