"""Debezium's placeholder for a value that an event lacks, and keeping it out of any result."""

import base64
import hashlib
import uuid
from collections.abc import Iterator, Sequence
from typing import Any

from worker.formats.expressions import Expression
from worker.formats.jinja.sandbox import Path
from worker.records.reading import PlainRefusal

# PostgreSQL leaves a large (TOASTed) value out of its log unless the update changed it. Debezium
# puts this in its place, spelled to suit the column's type.
_MARK = "__debezium_unavailable_value"
_AS_TEXT = (_MARK, base64.b64encode(_MARK.encode()).decode())
_AS_UUID = str(
    uuid.UUID(bytes=hashlib.md5(_MARK.encode(), usedforsecurity=False).digest(), version=3)
)
_AS_COLLECTION = (
    *([one] for one in (*_AS_TEXT, _AS_UUID)),
    list(_MARK.encode()),
    {_MARK: _MARK},
    f'{{"{_MARK}":"{_MARK}"}}',
)
_PLACEHOLDERS = (*_AS_TEXT, *_AS_COLLECTION)


def is_placeholder(value: Any) -> bool:
    return isinstance(value, str | list | dict) and value in _PLACEHOLDERS


def refuse_if_read(missing: Sequence[str], key: str, expression: Expression) -> None:
    for column in missing:
        if _reads(expression, column):
            raise _lacks(column, f"the route's `{key}`")


def refuse_if_passed_on(
    missing: Sequence[str], context: Expression, value: Any, of_outputs: Sequence[Expression]
) -> None:
    """A placeholder may stand in the context, as long as no output takes it from there."""
    if not (columns := [column for column in missing if _reads(context, column)]):
        return
    # An expression that does more than name a field may have put it anywhere, in any form.
    places = list(_places(value, ("context",))) if context.only_gathers else [("context",)]
    for place in (*places, *(("document", *place) for place in places)):
        if any(expression.reads(place) for expression in of_outputs):
            raise _lacks(next((one for one in columns if one in place), columns[0]), "an output")


def _reads(expression: Expression, column: str) -> bool:
    return expression.reads(("row", column)) or expression.reads(("event", "after", column))


def _places(value: Any, at: Path) -> Iterator[Path]:
    if is_placeholder(value):
        yield at
    elif isinstance(value, dict):
        for key, member in value.items():
            yield from _places(member, (*at, key))


def _lacks(column: str, reader: str) -> PlainRefusal:
    return PlainRefusal(
        f"The event lacks the value of the column `{column}`, which {reader} needs: PostgreSQL "
        "leaves out a large value that has not changed. Set REPLICA IDENTITY FULL on the table."
    )
