"""Whether a result is what its case expects, whole and field by field."""

import unicodedata
from collections.abc import Hashable, Iterator
from typing import Any

from worker.evaluation.cases import Case
from worker.formats.strictjson import identity
from worker.runtime.result import Result
from worker.schema.places import Place

Field = tuple[str, ...]
# These say nothing about the input.
_NO_VERDICT = {"provider_error", "internal_error", "timeout", "over_budget"}


def meaning(value: Any) -> Hashable:
    """Equal for equal JSON values, where a null field is the same as an absent one."""
    if isinstance(value, str):  # editors differ in how they store an accent
        return unicodedata.normalize("NFC", value)
    if isinstance(value, dict):
        return frozenset((key, meaning(one)) for key, one in value.items() if one is not None)
    return ("array", *map(meaning, value)) if isinstance(value, list) else identity(value)


def scored_part(value: Any, expected: Any, place: Place) -> Any:
    """Without the fields that the case leaves out although every answer must have them."""
    if isinstance(value, list) and isinstance(expected, list) and len(value) == len(expected):
        return [scored_part(*pair, place.at([0])) for pair in zip(value, expected, strict=True)]
    if not (isinstance(value, dict) and isinstance(expected, dict)):
        return value
    return {
        key: scored_part(one, expected.get(key), place.at([key]))
        for key, one in value.items()
        if key in expected or not place.always_has(key)
    }


def is_right(case: Case, result: Result[Any], place: Place) -> bool | None:
    """None for a case that expects nothing."""
    if not case.is_scored:
        return None
    if result.success:
        value = scored_part(result.value, case.expected, place)
        return not case.fails and meaning(value) == meaning(case.expected)
    return result.outcome not in _NO_VERDICT if case.fails is True else result.outcome == case.fails


def fields(value: Any, above: Field = ()) -> Iterator[Field]:
    """The leaves of nested objects. A list is one field."""
    if isinstance(value, dict):
        for key, member in value.items():
            yield from fields(member, (*above, key))
    elif above:
        yield above


def field_is_right(field: Field, case: Case, result: Result[Any], place: Place) -> bool | None:
    """None where the case says nothing about the field."""
    if not isinstance(case.expected, dict):
        return None
    value: Any = result.value
    expected: Any = case.expected
    for key in field:
        if isinstance(expected, dict) and key not in expected and place.always_has(key):
            return None
        value, expected = (v.get(key) if isinstance(v, dict) else None for v in (value, expected))
        place = place.at([key])
    return result.success and meaning(scored_part(value, expected, place)) == meaning(expected)
