"""What reading gives, and what writing takes."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import msgspec

from worker.records.wire.errors import CannotHoldError, MisfitError
from worker.records.wire.kinds import REQUIRED, Kind, Record, describe, without_null
from worker.schema.plain import Json


class Typed:
    """The type of the records of one schema. Equal only to itself, so it makes a cheap key."""

    def __init__(self, kind: Kind) -> None:
        self._kind = kind

    @cached_property
    def json_schema(self) -> Json:
        """Of the values that are read, with no `$ref`. It is shared: copy it to change it."""
        return describe(self._kind)


class Decoded(msgspec.Struct):
    value: Any
    type: Typed | None


Reader = Callable[[bytes], Decoded]  # of a whole payload. Raises UnreadableError
HEADER_BYTES = 5  # of Confluent's wire format: a zero, then the schema's id


def header(schema_id: int) -> bytes:
    return schema_id.to_bytes(HEADER_BYTES)


class Writer:
    """Values to the records of one schema."""

    def __init__(self, kind: Kind, encode: Callable[[Any], bytes], *, is_ours: bool) -> None:
        self._encode = encode
        self.type = Typed(kind)
        self.is_ours = is_ours  # whether some worker derived the schema
        self.required: frozenset[str] = frozenset()  # the top-level names that it cannot do without
        match without_null(kind)[0]:
            case [Record(fields=fields)]:
                self.required = frozenset(n for n, one in fields.items() if one.default is REQUIRED)

    def write(self, value: Any) -> bytes:
        """Takes JSON data, which it does not change. Raises CannotHoldError."""
        try:
            return self._encode(value)
        except MisfitError as misfit:
            raise misfit.in_words() from None
        except UnicodeError:
            raise CannotHoldError("The value holds half of a character.") from None
        except RecursionError:
            raise CannotHoldError("The value is nested too deeply.") from None
