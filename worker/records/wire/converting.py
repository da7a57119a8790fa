"""For formats that are JSON already: a function that converts only the leaves that need it.

It judges nothing. A value that is not of its schema's shape is passed on as it is.
"""

from collections.abc import Callable
from typing import Any

from worker.formats import strictjson
from worker.records.wire.errors import MisfitError
from worker.records.wire.kinds import (
    Array,
    Convert,
    Kind,
    Leaf,
    Map,
    Record,
    unchanged,
    without_null,
)


class Converter:
    """`of_leaf` chooses the direction. No function changes its argument."""

    def __init__(self, of_leaf: Callable[[Leaf], Convert | None]) -> None:
        self._of_leaf = of_leaf
        self._known: dict[Kind, Convert | None] = {}

    def of(self, kind: Kind) -> Convert | None:
        """None where there is nothing to do. The function is not meant for null."""
        if kind not in self._known:
            convert = self._new(kind)
            self._known[kind] = None if convert is unchanged else convert
        return self._known[kind]

    def whole(self, kind: Kind) -> Convert:
        convert = self.of(kind)
        return (lambda value: None if value is None else convert(value)) if convert else unchanged

    def _new(self, kind: Kind) -> Convert | None:
        if isinstance(kind, Leaf):
            return self._of_leaf(kind)
        if isinstance(kind, Record):
            return self._record(kind)
        if isinstance(kind, Array):
            return _array(each) if (each := self.of(kind.items)) else None
        if isinstance(kind, Map):
            if kind.keys:
                return _pairs(self.whole(kind.keys), self.whole(kind.values))
            return _map(each) if (each := self.of(kind.values)) else None
        # Which of several branches a value took cannot be told without validating it.
        others, _ = without_null(kind)
        return self.of(others[0]) if len(others) == 1 else None

    def _record(self, record: Record) -> Convert | None:
        steps: list[tuple[str, Convert]] = []

        def convert(value: Any) -> Any:
            if not isinstance(value, dict):
                return value
            value = value.copy()
            try:
                for name, step in steps:
                    if (member := value.get(name)) is not None:
                        value[name] = step(member)
            except MisfitError as misfit:
                raise misfit.under(name) from None
            return value

        self._known[record] = convert  # before its fields, which may lead back to it
        steps += [(name, to) for name, one in record.fields.items() if (to := self.of(one.kind))]
        return convert if steps else None


def _array(each: Convert) -> Convert:
    def convert(value: Any) -> Any:
        if not isinstance(value, list):
            return value
        items: list[Any] = []
        try:
            for item in value:
                items.append(None if item is None else each(item))
        except MisfitError as misfit:
            raise misfit.under(len(items)) from None
        return items

    return convert


def _map(each: Convert) -> Convert:
    def convert(value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        try:
            return {key: None if one is None else each(one) for key, one in value.items()}
        except MisfitError as misfit:
            raise misfit.under("*") from None

    return convert


def _pairs(of_key: Convert, of_value: Convert) -> Convert:
    """Connect writes a map whose keys are not text as a list of pairs."""

    def key_text(key: Any) -> str:
        key = of_key(key)
        return key if isinstance(key, str) else strictjson.dumps(key)

    def convert(value: Any) -> Any:
        if isinstance(value, list) and all(isinstance(p, list) and len(p) == 2 for p in value):
            return {key_text(key): of_value(member) for key, member in value}
        return value

    return convert
