"""The tree that the schemas of every format are read into. It has cycles where they recurse."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from worker.formats.strictjson import MAX_DEPTH
from worker.records.wire.errors import UnreadableError, must_be
from worker.schema.plain import Json

Convert = Callable[[Any], Any]
REQUIRED: Any = object()  # as a field's default: there is none
OMITTED: Any = object()  # as a field's default: it may be absent, and nothing is written for it
MOST_VALUES = 500_000  # in the nested objects of one record, which keeps it under about 50 MB
_MOST_DESCRIBED = 20_000  # types that share types double in size at each level when spelled out


def unchanged(value: Any) -> Any:
    return value


@dataclass(eq=False, frozen=True)
class Leaf:
    """A value has two forms: the person's, which is JSON data, and the one that a codec takes."""

    schema: Json  # of the person's form
    write: Convert = unchanged  # raises MisfitError
    read: Convert | None = None  # None where the two forms are the same
    wire: Any = None  # the codec's own word for it


@dataclass(eq=False)
class Field:
    kind: "Kind"
    default: Any = REQUIRED  # in the codec's form


@dataclass(eq=False)
class Record:
    name: str = ""
    fields: dict[str, Field] = field(default_factory=dict)
    others: "Kind | None" = None  # of keys that are not listed. Only a JSON Schema allows any
    is_whole: bool = True  # whether every field is present in what is read
    build: Convert | None = None  # makes the codec's object of the fields


@dataclass(eq=False)
class Array:
    items: "Kind"


@dataclass(eq=False)
class Map:
    values: "Kind"
    keys: Leaf | None = None  # where the codec's are not text


@dataclass(eq=False)
class Union:
    branches: list["Kind"]


Kind = Leaf | Record | Array | Map | Union


def _null(value: Any) -> None:
    if value is not None:
        raise must_be("null")


NULL = Leaf({"type": "null"}, _null, wire="null")
ANY = Leaf({})


def without_null(kind: Kind) -> tuple[list[Kind], bool]:
    """Its other branches, and whether it has null as one."""
    branches = kind.branches if isinstance(kind, Union) else [kind]
    return [one for one in branches if one is not NULL], NULL in branches


def nullable(kind: Kind) -> Union:
    return Union([NULL, *without_null(kind)[0]])


def too_deep() -> UnreadableError:
    return UnreadableError(f"The record's nesting is deeper than the limit of {MAX_DEPTH}.")


def too_many() -> UnreadableError:
    return UnreadableError("The record claims more values than the worker reads for its size.")


def describe(root: Kind) -> Json:
    """The JSON Schema of what is read, with `{}` where a record would hold itself."""
    left = _MOST_DESCRIBED

    def visit(kind: Kind, above: tuple[Kind, ...]) -> Json:
        nonlocal left
        left -= 1
        if isinstance(kind, Leaf):
            return dict(kind.schema)
        if isinstance(kind, Union):
            others, has_null = without_null(kind)
            return _either([visit(one, above) for one in others], has_null)
        is_again = isinstance(kind, Record) and kind in above
        if is_again or left < 0 or len(above) >= MAX_DEPTH:
            return {}
        above = (*above, kind)
        if isinstance(kind, Array):
            return {"type": "array", "items": visit(kind.items, above)}
        if isinstance(kind, Map):
            return {"type": "object", "additionalProperties": visit(kind.values, above)}
        fields = kind.fields.items()
        return {
            "type": "object",
            "properties": {name: visit(one.kind, above) for name, one in fields},
            "required": [name for name, one in fields if kind.is_whole or one.default is REQUIRED],
            "additionalProperties": kind.others is not None and (visit(kind.others, above) or True),
        }

    return visit(root, ())


def _either(schemas: list[Json], has_null: bool) -> Json:
    if {} in schemas:
        return {}
    if len(schemas) > 1:
        return {"anyOf": schemas + [{"type": "null"}] * has_null}
    if not schemas:
        return {"type": "null"}
    (only,) = schemas
    if has_null:
        only["type"] = [only["type"], "null"]
        if "enum" in only:
            only["enum"] = [*only["enum"], None]
    return only
