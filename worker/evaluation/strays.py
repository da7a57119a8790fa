"""Keys that a file of cases may hold as notes, but that look meant for scoring."""

import re
from collections.abc import Collection, Iterator
from typing import Any

from worker.formats.spelling import meant
from worker.schema.places import Place

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W_A-Za-z]+")
_ANSWER_WORDS = {
    *("answer", "answers", "correct", "exp", "gold", "golden", "ground", "gt", "ideal", "label"),
    *("labels", "output", "outputs", "reference", "result", "target", "true", "truth", "want"),
}


def intended_place(key: str, shape: Place, filled: Collection[str]) -> str | None:
    """Where the value of an unknown key belongs, if it is no note.

    `filled` has what the file does give: `fails`, `expected`, and `expected.FIELD` for each.
    """
    words = [word.casefold() for word in _WORD.findall(key)]
    rest = [word for word in words if not meant(word, ["expected"])]
    says_expected = len(rest) < len(words)
    plain = [word for word in rest if word not in _ANSWER_WORDS]
    names = ("".join(rest), "".join(plain), key.partition(".")[0])
    field = next(filter(None, (meant(name, shape.keys) for name in names if name)), None)
    if field and (says_expected or f"expected.{field}" not in filled):
        return f"expected.{field}"
    if "fails" not in filled and (
        {"fail", "fails"} & set(words) or (says_expected and {"failure", "error"} & set(words))
    ):
        return "fails"
    if "expected" not in filled:
        return "expected" if says_expected or (words and not plain) else None
    is_whole = all(f"expected.{one}" in filled for one in shape.keys)
    return "expected.FIELD" if says_expected and not is_whole else None


def unlisted_fields(value: Any, place: Place) -> Iterator[tuple[str, Any, list[str]]]:
    """Each key that the shape does not list, its value, and the fields left out beside it."""
    for item in value if isinstance(value, list) else ():
        yield from unlisted_fields(item, place.at([0]))
    if not isinstance(value, dict):
        return
    listed = place.keys
    is_map = any(one.keywords.get("additionalProperties") for one in place.schemas)
    for key, member in value.items():
        if key in listed:
            yield from unlisted_fields(member, place.at([key]))
        elif listed and not is_map:
            yield key, member, [one for one in listed if one not in value]
