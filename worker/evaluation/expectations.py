"""How cases, and what they expect, fit an intent."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec

from worker.catalog.intent import Intent
from worker.checks.shapes import Shape
from worker.errors import close_names
from worker.evaluation.cases import Case
from worker.evaluation.strays import unlisted_fields
from worker.formats.words import counted
from worker.schema.places import Place


def completed(expected: Any, place: Place) -> Any:
    """With a null for each required field that may be one. An empty cell cannot say so."""
    if not isinstance(expected, dict):
        return expected
    required = {key for schema in place.schemas for key in schema.listed("required")}
    nulls = {key for key in required & place.keys if "null" in place.below(key).types}
    keys = [key for key in place.keys if key in expected or key in nulls]
    return {key: completed(expected.get(key), place.below(key)) for key in (*keys, *expected)}


def misfit_of(expected: Any, shape: Shape) -> str | None:
    """Why no answer could equal it, with the label that may be meant. It may leave fields out."""
    for issue in shape.check(shape.as_shown(expected)):
        if issue.code != "required":
            steps = (issue.path or "").split("/")[1:]
            given = expected.get(steps[0]) if steps and isinstance(expected, dict) else expected
            labels = [label for enum in shape.root.at(steps).each("enum") for label in enum]
            close = close_names(given, map(str, labels), 1) if isinstance(given, str) else []
            return issue.message[:300] + "".join(f" Did you mean '{label}'?" for label in close)
    return None


def warnings(intent: Intent, cases: list[Case]) -> Iterator[str]:
    """What to know before paying for these cases."""
    label = f"{intent.name}@{intent.version}"
    if tools := sorted({tool for leaf in intent.leaves for tool in leaf.describe().tools}):
        runs = counted(len(cases), "case")
        yield f"{label} has tools, which will really act on {runs}: {', '.join(tools)}."
    misfits = [
        f"{case.request.id}: {misfit}"
        for case in cases
        if case.expected is not msgspec.UNSET and (misfit := misfit_of(case.expected, intent.shape))
    ]
    if misfits:
        count = counted(len(misfits), "case")
        yield f"`expected` does not fit the shape of {label} in {count}. {misfits[0]}"
    shape = intent.shape.root
    if unlisted := {key for case in cases for key, *_ in unlisted_fields(case.expected, shape)}:
        yield f"`expected` has keys that the shape of {label} does not list: {_some(unlisted)}."
    if notes := {key for case in cases for key in case.notes}:
        yield f"Taken as notes, and neither sent nor scored: {_some(notes)}."


def learned_from(intent: Intent, cases: list[Case]) -> int:
    """How many of these `learn` was given too."""
    texts = []
    for case in cases if intent.learned else ():
        with suppress(Exception):  # a template may raise anything
            texts.append(intent.text_of(case.request.input))
    return intent.learned.count_known(texts) if intent.learned else 0


def _some(keys: set[str]) -> str:
    return ", ".join(sorted(keys)[:10]) + ", ..." * (len(keys) > 10)
