"""Null on its way into text: it becomes no word, and a caller can learn that it was there."""

from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from decimal import Decimal
from typing import Any, NoReturn, Self

from jinja2 import Undefined

from worker.formats import strictjson

_MOST_ZEROS = 30  # beyond these, a number keeps its exponent


class Blank(str):
    """Null as empty text. `key` is where it came from; `absent`, that the data has no such key."""

    key: str
    absent: bool

    def __new__(cls, key: str = "", absent: bool = False) -> Self:
        blank = super().__new__(cls)
        blank.key, blank.absent = key, absent
        return blank

    def __eq__(self, other: object) -> bool:
        return other is None or (isinstance(other, str) and not other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = str.__hash__

    def __getitem__(self, _: Any) -> Self:
        return self

    def __iter__(self) -> Iterator[str]:
        return iter(text(self))

    def __add__(self, other: Any) -> str:
        return joined([self, other]) if isinstance(other, str) else self._refuse()

    def __radd__(self, other: Any) -> str:
        return joined([other, self]) if isinstance(other, str) else self._refuse()

    def _refuse(self, *_: Any) -> NoReturn:
        subject = f"'{self.key}'" if self.key else "a value"
        raise TypeError(f"{subject} is {'missing' if self.absent else 'null'}")

    __lt__ = __le__ = __gt__ = __ge__ = __neg__ = __sub__ = __rsub__ = _refuse
    __mul__ = __rmul__ = __mod__ = __truediv__ = __rtruediv__ = __floordiv__ = _refuse


class Reading:
    """What the templates and expressions that run inside `with Reading()` got from their data."""

    def __init__(self) -> None:
        self.found = False  # anything but null
        self.nulls: list[str] = []  # the paths that led to null
        self.gaps: list[Blank] = []  # the nulls that went into the outcome

    def __enter__(self) -> Self:
        self._token = _READING.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        _READING.reset(self._token)

    def is_hollow(self, outcome: Any) -> bool:
        """Whether null is all that the outcome was made from, with no default in its place."""
        is_blank = isinstance(outcome, str) and not outcome.strip()
        return bool(self.nulls) and (is_blank or (bool(self.gaps) and not self.found))


_READING: ContextVar[Reading | None] = ContextVar("reading", default=None)


def is_null(value: Any) -> bool:
    return value is None or isinstance(value, Blank | Undefined)


def as_blank(null: Any) -> Blank:
    return null if isinstance(null, Blank) else Blank()


def note_read(value: Any, path: str) -> Any:
    if reading := _READING.get():
        if is_null(value):
            reading.nulls.append(path)
        else:
            reading.found = True
    return value


def note_gap(null: Any) -> None:
    if reading := _READING.get():
        reading.gaps.append(as_blank(null))


def data(value: Any) -> Any:
    """One of Jinja's values as JSON data."""
    if is_null(value):
        if isinstance(value, Blank):
            note_gap(value)
        return None
    if isinstance(value, str):
        return str(value)  # `escape` gives a subclass
    if isinstance(value, dict):
        return {data(key): data(member) for key, member in value.items()}
    if callable(value):
        raise TypeError("a function was named but not called")
    return [data(item) for item in value] if isinstance(value, Iterable) else value


def text(value: Any) -> str:
    """Null is nothing, and objects and arrays are JSON."""
    if is_null(value):
        note_gap(value)
        return ""
    if isinstance(value, str):
        return value
    if isinstance(value, Decimal) and abs(value.adjusted()) < _MOST_ZEROS:
        return f"{value:f}"  # 100 / 0.5 is 2E+2
    value = data(value)
    return strictjson.dumps(value) if isinstance(value, dict | list) else str(value)


def joined(parts: Iterable[Any], separator: Any = "") -> str:
    parts = list(parts)
    if parts and all(map(is_null, parts)):
        return as_blank(parts[0])
    return text(separator).join(map(text, parts))


class _Fields(dict[str, Any]):
    """An object for a format, which may take it whole or name its keys."""

    def __getitem__(self, key: str) -> Any:
        return for_format(super().get(key, Blank(key, absent=True)))

    def get(self, key: str, _: Any = None) -> Any:
        return self[key]

    def __repr__(self) -> str:
        return text(self)


def for_format(value: Any) -> Any:
    """Numbers stay, for `%.2f`."""
    if isinstance(value, dict):
        return _Fields(value)
    return value if isinstance(value, int | Decimal) else text(value)
