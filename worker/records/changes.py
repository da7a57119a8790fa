"""Debezium's change events: which of them matter, and what the row is after each."""

from collections.abc import Sequence
from typing import Any, Literal

import msgspec

from worker.formats.strictjson import identity
from worker.records.placeholders import is_placeholder

_KINDS = {"c": "runs", "r": "runs", "u": "runs", "d": "delete", "t": "other", "m": "other"}


class NoChangeEventError(ValueError):
    pass


class Change(msgspec.Struct):
    kind: Literal["runs", "unchanged", "delete", "other"]
    row: Any = None
    missing: Sequence[str] = ()  # the columns that still hold the placeholder


def read_change(event: Any, columns: Sequence[str] | None) -> Change:
    """Without `columns`, all count. Fills placeholders in place. Raises NoChangeEventError."""
    operation = event.get("op") if isinstance(event, dict) else None
    if not isinstance(operation, str) or operation not in _KINDS:
        raise NoChangeEventError(_not_an_envelope(event))
    if _KINDS[operation] != "runs":
        return Change("delete" if operation == "d" else "other")
    row, before = event.get("after"), event.get("before")
    if not isinstance(row, dict):
        raise NoChangeEventError("The change event has no row under `after`.")
    before = before if isinstance(before, dict) else {}
    left_out = [name for name, value in row.items() if is_placeholder(value)]
    if operation == "u" and all(
        name in left_out or _is_same(name, before, row) for name in columns or row
    ):
        return Change("unchanged", row)
    # What was left out is large. An empty value before is a column outside the row's identity.
    row |= {name: before[name] for name in left_out if before.get(name)}
    return Change("runs", row, [name for name in left_out if is_placeholder(row[name])])


def _is_same(name: str, before: dict[str, Any], row: dict[str, Any]) -> bool:
    return name in before and name in row and identity(before[name]) == identity(row[name])


def _not_an_envelope(event: Any) -> str:
    if isinstance(event, dict) and event.keys() == {"schema", "payload"}:
        return "The event is in Connect's schema envelope: set `format: connect_json`."
    return (
        "The event is no change event of Debezium's, since it has no known `op`. If a transform "
        "unwraps the rows, remove that transform or the route's `cdc`."
    )
