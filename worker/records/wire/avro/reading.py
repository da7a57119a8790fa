"""Reading with fastavro, within bounds.

By itself it would loop for as long as an array of nulls claims, recurse until the C stack ends,
and count a negative index from the end. So it gets a schema of the same bytes that prevents each:
- Recursion is unrolled to the deepest nesting allowed, below which a type raises.
- Whatever can take more memory than bytes is counted, by a logical type of our own.
- A union is a list that refuses a bad index, and an enum is read as its index.
"""

from io import BytesIO
from typing import Any, NoReturn

import fastavro
from fastavro.read import LOGICAL_READERS

from worker.formats.strictjson import MAX_DEPTH
from worker.records.wire.errors import UnreadableError
from worker.records.wire.kinds import (
    MOST_VALUES,
    Array,
    Convert,
    Kind,
    Leaf,
    Map,
    Union,
    too_deep,
    too_many,
)
from worker.records.wire.typed import HEADER_BYTES, Decoded, Typed
from worker.schema.plain import Json

_HOOK = "intent-worker"
# Only nulls and records take no byte of their own, so honest data stays far below this.
_FREE_VALUES, _VALUES_PER_BYTE = 10_000, 8


def _call_hook(data: Any, schema: Any, _: Any) -> Any:
    return schema["then"](data)


for _type in ("null", "int", "long", "float", "double", "bytes", "fixed", "array", "map", "record"):
    LOGICAL_READERS[f"{_type}-{_HOOK}"] = _call_hook


def as_parsed(schema: Any) -> Any:
    """A record whose one field, `value`, has this schema, and so the same bytes.

    fastavro does not look into what it has parsed, so the schema may share parts without names.
    """
    parsed: Any = fastavro.parse_schema({"type": "record", "name": "Whole", "fields": []})
    parsed["fields"].append({"name": "value", "type": schema})
    return parsed


class _Branches(list[Any]):
    def __len__(self) -> int:
        """Compiled code adds the length to a negative index before it asks for the item."""
        return 0

    def __getitem__(self, index: Any) -> Any:
        if 0 <= index < list.__len__(self):
            return list.__getitem__(self, index)
        raise UnreadableError("The record has a union's index that its Avro schema does not have.")


def _raise_too_deep(_: None) -> NoReturn:
    raise too_deep()


def _then(schema: Any, hook: Convert) -> Json:
    whole = schema if isinstance(schema, dict) else {"type": schema}
    return whole | {"logicalType": _HOOK, "then": hook}


class AvroReader:
    def __init__(self, kind: Kind) -> None:
        self._typed = Typed(kind)
        self._left = 0
        self._schema = as_parsed(self._bounded(kind, 0, {}))

    def read(self, payload: bytes) -> Decoded:
        stream = BytesIO(payload)
        stream.seek(HEADER_BYTES)
        self._left = min(_FREE_VALUES + _VALUES_PER_BYTE * len(payload), MOST_VALUES)
        try:
            whole: Any = fastavro.schemaless_reader(stream, self._schema)
        except UnreadableError:
            raise
        except UnicodeDecodeError:
            raise UnreadableError("The record has an Avro string that is not UTF-8.") from None
        except (EOFError, IndexError, OverflowError, ValueError):
            raise UnreadableError(
                "The record ends before its Avro schema does: it is cut short, or was written "
                "with another schema."
            ) from None
        if stream.tell() != len(payload):
            raise UnreadableError(
                "The record goes on after its Avro schema ends: it was written with another schema."
            )
        return Decoded(whole["value"], self._typed)

    def _bounded(self, kind: Kind, depth: int, made: dict[tuple[Kind, int], Any]) -> Any:
        if isinstance(kind, Leaf):
            wire = "int" if "enum" in kind.schema else kind.wire
            return _then(wire, kind.read) if kind.read else wire
        if isinstance(kind, Union):
            return _Branches(self._bounded(one, depth, made) for one in kind.branches)
        if depth == MAX_DEPTH:
            return _then("null", _raise_too_deep)
        if (kind, depth) not in made:
            schema: Json
            if isinstance(kind, Array):
                items = self._bounded(kind.items, depth + 1, made)
                if isinstance(kind.items, Leaf) and _takes_no_bytes(kind.items.wire):
                    items = _then(items, self._counting(1, kind.items.read))
                schema = {"type": "array", "items": items}
            elif isinstance(kind, Map):
                schema = {"type": "map", "values": self._bounded(kind.values, depth + 1, made)}
            else:
                fields = [
                    {"name": name, "type": self._bounded(one.kind, depth + 1, made)}
                    for name, one in kind.fields.items()
                ]
                schema = {"type": "record", "name": kind.name, "fields": fields}
            values = 1 + len(schema.get("fields", ()))
            made[kind, depth] = _then(schema, self._counting(values)) if depth else schema
        return made[kind, depth]

    def _counting(self, values: int, read: Convert | None = None) -> Convert:
        def count(data: Any) -> Any:
            self._left -= values
            if self._left < 0:
                raise too_many()
            return read(data) if read else data

        return count


def _takes_no_bytes(wire: Any) -> bool:
    return bool(wire.get("size") == 0 if isinstance(wire, dict) else wire == "null")
