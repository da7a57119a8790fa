"""Expressions over one record's or one run's data."""

from collections.abc import Callable
from typing import Any

from worker.formats import strictjson
from worker.formats.expressions import Expression
from worker.formats.jinja.blanks import Reading

_NOT_PLAIN = object()


class Picker:
    """Its methods raise whatever the expression raises.

    Most expressions only name a field. Those are looked up without Jinja, at a tenth of the cost.
    """

    __slots__ = ("_exact", "variables")

    def __init__(self, variables: dict[str, Any]) -> None:
        self.variables = variables
        self._exact: dict[str, Any] = {}

    def set(self, name: str, value: Any) -> None:
        self.variables[name] = value
        self._exact.pop(name, None)

    def holds(self, expression: Expression) -> bool:
        found = self._look_up(expression)
        return bool(self._evaluate(expression) if found is _NOT_PLAIN else found)

    def value(self, expression: Expression) -> Any:
        """As JSON data, which may be part of a variable."""
        found = self._look_up(expression)
        return strictjson.plain(self._evaluate(expression)) if found is _NOT_PLAIN else found

    def value_unless_hollow(self, expression: Expression) -> Any:
        """`'order-' ~ event.number` is no id, and no input, where the number is null."""
        return self._value_unless(Reading.is_hollow, expression)

    def value_unless_gapped(self, expression: Expression) -> Any:
        """`'s3://in/' ~ event.key` is the address of nothing where the key is null."""
        return self._value_unless(lambda reading, _: bool(reading.gaps), expression)

    def value_or_null(self, expression: Expression) -> Any:
        """For a sink, to which the 0 of `null | int` would be a value like any other."""
        return self._value_unless(_is_made_of_null, expression)

    def _value_unless(self, is_null: Callable[[Reading, Any], bool], expression: Expression) -> Any:
        if (found := self._look_up(expression)) is not _NOT_PLAIN:
            return found
        with Reading() as reading:
            outcome = self._evaluate(expression)
        return None if is_null(reading, outcome) else strictjson.plain(outcome)

    def nulls(self, expression: Expression) -> list[str]:
        """What it read, and found nothing at."""
        with Reading() as reading:
            self._evaluate(expression)
        return list(dict.fromkeys(reading.nulls))

    def _look_up(self, expression: Expression) -> Any:
        if not expression.keys:
            return _NOT_PLAIN
        found: Any = self.variables
        for key in expression.keys:
            if not isinstance(found, dict):
                return _NOT_PLAIN
            found = found.get(key)
        return found

    def _evaluate(self, expression: Expression) -> Any:
        for name, *_ in expression.paths:
            if name not in self._exact:
                assert isinstance(name, str)
                self._exact[name] = strictjson.exact(self.variables[name])
        return expression.evaluate(self._exact)


def _is_made_of_null(reading: Reading, outcome: Any) -> bool:
    has_only_nulls = bool(reading.nulls and reading.gaps and not reading.found)
    return has_only_nulls and not isinstance(outcome, bool | dict | list)
