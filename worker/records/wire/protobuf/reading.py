"""A parsed message as JSON data, within bounds: two bytes may stand for many defaults."""

from collections.abc import Callable
from typing import Any

from worker.formats.strictjson import MAX_DEPTH
from worker.records.wire import numbers
from worker.records.wire.kinds import (
    MOST_VALUES,
    Array,
    Convert,
    Kind,
    Leaf,
    Map,
    Record,
    Union,
    too_deep,
    too_many,
    unchanged,
)
from worker.records.wire.protobuf.parsing import DYNAMIC

_Read = Callable[[Any, int], Any]  # takes the depth of what holds the value


class Reading:
    def __init__(self) -> None:
        self._records: dict[Record, _Read] = {}
        self._left = 0

    def of(self, record: Record) -> Convert:
        read = self._records.get(record) or self._record(record)

        def whole(message: Any) -> Any:
            self._left = MOST_VALUES
            return read(message, 0)

        return whole

    def _enter(self, depth: int, values: int) -> int:
        self._left -= values
        if depth >= MAX_DEPTH:
            raise too_deep()
        if self._left < 0:
            raise too_many()
        return depth + 1

    def _of(self, kind: Kind) -> _Read | None:
        """None where the library's value will do."""
        if isinstance(kind, Leaf):
            if kind.wire == DYNAMIC:
                return self._dynamic
            read = kind.read
            return (lambda value, _: read(value)) if read else None
        if isinstance(kind, Union):
            return self._of(kind.branches[-1])
        if isinstance(kind, Record):
            return self._records.get(kind) or self._record(kind)
        return self._array(kind) if isinstance(kind, Array) else self._map(kind)

    def _record(self, record: Record) -> _Read:
        steps: list[tuple[str, bool, _Read | None]] = []

        def read(message: Any, depth: int) -> Any:
            depth = self._enter(depth, 1 + len(steps))
            value: dict[str, Any] = {}
            for name, may_be_unset, step in steps:
                if may_be_unset and not message.HasField(name):
                    value[name] = None
                else:
                    member = getattr(message, name)
                    value[name] = step(member, depth) if step else member
            return value

        self._records[record] = read  # before its fields, which may lead back to it
        for name, field in record.fields.items():
            steps.append((name, isinstance(field.kind, Union), self._of(field.kind)))
        return read

    def _array(self, array: Array) -> _Read:
        each = self._of(array.items)

        def read(items: Any, depth: int) -> Any:
            depth = self._enter(depth, 0)
            return [each(item, depth) for item in items] if each else list(items)

        return read

    def _map(self, map: Map) -> _Read:
        each = self._of(map.values) or (lambda value, _: value)
        text = (map.keys and map.keys.read) or unchanged

        def read(members: Any, depth: int) -> Any:
            """Sorted, since the library's order differs between processes, and so would prompts."""
            depth = self._enter(depth, 0)
            keys = sorted((text(key), key) for key in members)
            return {name: each(members[key], depth) for name, key in keys}

        return read

    def _dynamic(self, message: Any, depth: int) -> Any:
        if message.DESCRIPTOR.name == "Struct":
            depth, fields = self._enter(depth, 1), message.fields
            return {key: self._dynamic(fields[key], depth) for key in sorted(fields)}
        if message.DESCRIPTOR.name == "ListValue":
            depth = self._enter(depth, 1)
            return [self._dynamic(item, depth) for item in message.values]
        match which := message.WhichOneof("kind"):
            case "struct_value" | "list_value":
                return self._dynamic(getattr(message, which), depth)
            case "string_value" | "bool_value":
                return getattr(message, which)
            case "number_value":
                number = (numbers.DOUBLE.read or unchanged)(message.number_value)
                is_whole = number is not None and number.is_integer() and abs(number) <= 2**53
                return int(number) if is_whole else number
        return None
