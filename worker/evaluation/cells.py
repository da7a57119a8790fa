"""Cases from a table. A cell is text until the intent's schemas say what else it is."""

import contextlib
import re
from collections.abc import Iterator, Mapping
from typing import Any

from worker.formats import strictjson
from worker.formats.tables import LineError, read_table
from worker.schema.places import Place
from worker.schema.plain import JSON_TYPES, json_type

_BOOLEANS = {"true": True, "yes": True, "false": False, "no": False}
# Not with three digits after it: 1,200 has two readings.
_DECIMAL_COMMA = re.compile(r"(-?[0-9]+),([0-9]{1,2}|[0-9]{4,})")
_GROUPED_BY_POINT = re.compile(r"-?[1-9][0-9]{0,2}\.[0-9]{3}")


def table_rows(content: bytes, places: Mapping[str, Place]) -> Iterator[tuple[int, Any]]:
    """Each row as an object without its empty cells. `places` types the columns that it names."""
    (line, header), *rows = read_table(content, ["input"], dotted=True)
    columns = [_steps(name, places) for name in header]
    if not any(steps[0] == "expected" for steps in columns):  # then fields may go by bare names
        for index, name in enumerate(header):
            steps = _steps(f"expected.{name}", places)
            if columns[index][0] not in (*places, "id") and steps[1] in places["expected"].keys:
                columns[index] = steps
    kinds = [places[s[0]].at(s[1:]).types if s[0] in places else JSON_TYPES for s in columns]
    has_decimal_commas = any(
        "string" not in types and _DECIMAL_COMMA.fullmatch(cell)
        for _, cells in rows
        for types, cell in zip(kinds, cells, strict=True)
    )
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
            if has_decimal_commas and "string" not in types and _GROUPED_BY_POINT.fullmatch(cell):
                raise LineError(line, f"{name}: beside decimal commas, {cell} has two readings.")
            try:
                is_text = types == JSON_TYPES and steps[0] != "expected"
                parent[steps[-1]] = cell if is_text else _typed(cell, types)
            except ValueError as error:
                raise LineError(line, f"{name}: {error}.") from None
        yield line, row


def _steps(name: str, places: Mapping[str, Place]) -> list[str]:
    first, *parts = name.split(".")
    if (first := first.casefold()) not in places:
        return [name.casefold()]
    steps = [first]
    for part in parts:
        keys = places[first].at(steps[1:]).keys
        in_other_case = (key for key in keys if key.casefold() == part.casefold())
        steps.append(part if part in keys else next(in_other_case, part))
    return steps


def _typed(cell: str, types: frozenset[str]) -> Any:
    if "boolean" in types and "string" not in types and cell.casefold() in _BOOLEANS:
        return _BOOLEANS[cell.casefold()]
    if "string" not in types and (number := _DECIMAL_COMMA.fullmatch(cell)):
        cell = f"{number[1]}.{number[2]}"
    with contextlib.suppress(strictjson.JsonError):
        value = strictjson.loads(cell)
        kind = json_type(value)
        is_number = kind in ("integer", "number") and types & {"integer", "number"}
        if kind != "string" and (kind in types or is_number):
            return value
    if "string" in types:
        return cell
    form = ", written as JSON" if types & {"object", "array"} else ""
    raise ValueError(f"{strictjson.brief(cell)} is not of type {' or '.join(sorted(types))}{form}")
