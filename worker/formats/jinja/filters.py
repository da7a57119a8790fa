"""Jinja's filters and tests, fitted to JSON data: decimals, and null that is no word."""

import decimal
from collections.abc import Callable, Iterator
from decimal import Decimal
from functools import wraps
from types import SimpleNamespace
from typing import Any

import msgspec
from jinja2 import Environment, Undefined, filters, pass_context, pass_environment, tests
from jinja2.runtime import Context

from worker.formats import strictjson
from worker.formats.jinja.blanks import (
    Blank,
    as_blank,
    data,
    for_format,
    is_null,
    joined,
    note_gap,
    text,
)
from worker.formats.jinja.chunks import chunks
from worker.formats.strictjson import exact

_Function = Callable[..., Any]
_JINJA: dict[str, Any] = filters.FILTERS
ROUNDING = {
    "common": decimal.ROUND_HALF_UP,
    "ceil": decimal.ROUND_CEILING,
    "floor": decimal.ROUND_FLOOR,
}
_OF_TEXT = {
    *("capitalize", "center", "e", "escape", "forceescape", "format", "indent", "lower"),
    *("replace", "safe", "string", "striptags", "title", "trim", "truncate", "upper"),
    *("urlize", "wordcount", "wordwrap"),
}
_GIVING_TEXT = _OF_TEXT | {"join", "pprint", "urlencode"}
_COUNTING = {"count", "length", "sum", "wordcount"}
_TAKING_NULL = {"d", "default", "float", "int", "tojson"}


def _default(value: Any, default_value: Any = "", boolean: bool = False) -> Any:
    return default_value if is_null(value) or (boolean and not value) else value


def _round(value: Any, precision: int = 0, method: str = "common") -> Decimal:
    return Decimal(exact(value)).quantize(Decimal(1).scaleb(-precision), ROUNDING[method])


def _number(convert: _Function) -> _Function:
    @wraps(convert)
    def number(value: Any, *args: Any, **kwargs: Any) -> Any:
        if is_null(value) and not (args or kwargs):  # the 0 is not the author's
            note_gap(value)
        return exact(convert(None if is_null(value) else value, *args, **kwargs))

    return number


def _tojson(value: Any, indent: int | str | None = None) -> str:
    if value is None:
        note_gap(value)
    width = len(indent.expandtabs(4)) if isinstance(indent, str) else indent or 0
    return msgspec.json.format(strictjson.encode(data(value)), indent=width).decode()


def _format(value: str, *args: Any, **kwargs: Any) -> str:
    named = {name: for_format(one) for name, one in kwargs.items()}
    return filters.do_format(value, *map(for_format, args), **named)


def _replace(value: str, old: Any, new: Any, count: int | None = None) -> str:
    if is_null(old):
        return value
    return value.replace(text(old), text(new), -1 if count is None else count)


def _urlencode(value: Any) -> str:
    if not isinstance(value, dict | list | tuple):
        return filters.do_urlencode(text(value))
    pairs = value.items() if isinstance(value, dict) else value
    return filters.do_urlencode([(key, text(member)) for key, member in pairs])


@pass_environment
def _join(environment: Environment, value: Any, d: Any = "", attribute: Any = None) -> str:
    if attribute is not None:
        value = map(filters.make_attrgetter(environment, attribute), value)
    return joined(value, d)


@pass_context
def _map(context: Context, value: Any, *args: Any, **kwargs: Any) -> Any:
    items = _JINJA["map"](context, value, *args, **kwargs)
    if args or kwargs.get("default") is None:
        return items
    return [_default(item, kwargs["default"]) for item in items]


@pass_environment
def _groupby(
    environment: Environment,
    value: Any,
    attribute: Any,
    default: Any = None,
    case_sensitive: bool = False,
) -> Any:
    def getitem(item: Any, key: Any) -> Any:  # Jinja puts `default` in place of Undefined alone
        return _default(environment.getitem(item, key), Undefined())

    finder = environment if default is None else SimpleNamespace(getitem=getitem, is_async=False)
    return _JINJA["groupby"](finder, value, attribute, default, case_sensitive)


_OWN: dict[str, _Function] = {
    "attr": pass_environment(lambda environment, value, name: environment.getattr(value, name)),
    "chunks": chunks,
    "d": _default,
    "default": _default,
    "float": _number(_JINJA["float"]),
    "format": _format,
    "groupby": _groupby,
    "int": _number(_JINJA["int"]),
    "join": _join,
    "map": _map,
    "pprint": lambda value: _tojson(value, 2),
    "replace": _replace,
    "round": _round,
    "tojson": _tojson,
    "urlencode": _urlencode,
}


def value_position(function: _Function) -> int:
    """Jinja hands some functions its context first, and marks those."""
    return int(hasattr(function, "jinja_pass_arg"))


def _fitted(name: str, function: _Function) -> _Function:
    at = value_position(function)

    @wraps(function)
    def fitted(*args: Any, **kwargs: Any) -> Any:
        value = args[at]
        # Elsewhere a bare null stays the error that it is, so a rule cannot pass by it.
        if isinstance(value, Blank) or (name in _GIVING_TEXT and is_null(value)):
            if name not in _COUNTING:
                return as_blank(value)
            note_gap(value)
            return 0
        if name in _OF_TEXT:
            args = (*args[:at], text(value), *args[at + 1 :])
        outcome = function(*args, **kwargs)
        # A lazy `select` is always true, and has no length.
        return list(outcome) if isinstance(outcome, Iterator) else outcome

    return fitted


def _seeing_null(test: _Function) -> _Function:
    @wraps(test)
    def seeing_null(*args: Any, **kwargs: Any) -> Any:
        return test(*(None if is_null(one) else one for one in args), **kwargs)

    return seeing_null


def _is_in(value: Any, seq: Any) -> bool:
    """Empty text is inside any text, and null is inside none."""
    return not (isinstance(value, Blank) and isinstance(seq, str)) and value in seq


FILTERS = {
    name: function if name in _TAKING_NULL else _fitted(name, function)
    for name, function in (_JINJA | _OWN).items()
}
_JINJA_TESTS: dict[str, Any] = tests.TESTS
TESTS: dict[str, Any] = _JINJA_TESTS | {
    "defined": lambda value: not is_null(value),
    "undefined": is_null,
    "in": _is_in,
    "float": lambda value: isinstance(value, float | Decimal),
    **{
        name: _seeing_null(_JINJA_TESTS[name])
        for name in ("iterable", "none", "sameas", "sequence", "string")
    },
}
