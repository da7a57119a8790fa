"""Which choices are given in place of which."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import msgspec

from worker.catalog.learning import choice_fields, is_choice
from worker.checks.shapes import Shape
from worker.evaluation.scoring import meaning
from worker.formats import strictjson


class Confusion(msgspec.Struct):
    field: str | None  # None where the choice is the whole answer
    expected: Any
    answered: Any
    cases: int


def confusions(shape: Shape, pairs: Iterable[tuple[Any, Any]]) -> list[Confusion]:
    """Of expected and accepted values, the commonest first. Any choice in an object counts."""
    root = shape.root
    fields = (
        [None] if choice_fields(shape) == [] else [k for k in root.keys if is_choice(root.below(k))]
    )
    counts: Counter[bytes] = Counter()
    for pair in pairs:
        for field in fields if pair[0] is not msgspec.UNSET else ():
            if field is None:
                expected, answered = pair
            elif all(isinstance(one, dict) for one in pair) and (
                field in pair[0] or not root.always_has(field)
            ):
                expected, answered = (one.get(field) for one in pair)
            else:
                continue
            if meaning(expected) != meaning(answered):
                counts[
                    strictjson.encode({"field": field, "expected": expected, "answered": answered})
                ] += 1
    return [
        msgspec.convert(strictjson.loads(key) | {"cases": n}, Confusion)
        for key, n in counts.most_common()
    ]
