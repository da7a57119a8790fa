"""What `learn` asks of a definition, and which edits outdate what was learned."""

from collections.abc import Iterator
from typing import Any

from worker.catalog.definition import IntentDefinition
from worker.catalog.scope import Scope
from worker.checks import choices
from worker.checks.shapes import Shape
from worker.formats import strictjson
from worker.formats.datafiles import Location
from worker.learning.settings import lacking_extra
from worker.schema.places import Place

# Examples are checked against the rules each time that they are chosen.
_OF_NEAREST = ("shape", "prompt")
# The specialist never reads the instruction, so it would quietly ignore an edit to it.
_OF_SPECIALIST = (*_OF_NEAREST, "system", "instruction", "requirements", "rules", "validators")
_OF_CONFIDENCE = (
    *(*_OF_SPECIALIST, "show_schema", "examples", "judge", "params", "escalate"),
    *("abstain", "repair", "tools", "data_sources"),
)
Basis = dict[str, dict[str, str]]


def is_choice(place: Place) -> bool:
    """Each way to fit is a list of values, a boolean or null."""
    is_listed = place.each("enum", "const", choices.KEYWORD)
    is_open = any(
        node.types - {"boolean", "null"}
        and node.keywords.keys().isdisjoint({"enum", "const", choices.KEYWORD, "$ref", "allOf"})
        for schema in place.schemas
        for node in schema.children("anyOf") + schema.children("oneOf")
    )
    is_plain = place.types.isdisjoint({"object", "array"})
    return place.types <= {"boolean", "null"} or (bool(is_listed) and is_plain and not is_open)


def choice_fields(shape: Shape) -> list[str] | None:
    """The fields of an object of choices; empty for one choice; None for any other shape."""
    root = shape.root
    if shape.source or is_choice(root):
        return []
    is_object = root.types == {"object"} and root.keys
    return [*root.keys] if is_object and all(is_choice(root.below(k)) for k in root.keys) else None


def learn_mistakes(
    definition: IntentDefinition, shape: Shape, scope: Scope
) -> Iterator[tuple[Location, str]]:
    if not (learn := definition.learn):
        return
    if cure := lacking_extra():
        yield ("learn",), f"it {cure}"
    if learn.specialist and choice_fields(shape) is None:
        cause = "it needs a shape that is an enum, a boolean, or an object of only those."
        yield ("learn", "specialist"), cause
    if learn.specialist and learn.specialist.audit and definition.tools:
        yield ("learn", "specialist", "audit"), "an audit's run would make the tools act."
    if learn.confidence:
        for_one = (learn.confidence.samples or 1) + bool(definition.judge)
        needed = for_one * (2 if definition.escalate else 1)
        if needed > (calls := scope.limits.overridden_by(definition.limits).model_calls or 0):
            cause = f"a run can need {needed} calls, and limits.model_calls allows only {calls}."
            yield ("learn", "confidence"), cause


def basis_of(definition: IntentDefinition, shape: Shape, scope: Scope) -> Basis:
    """For each part of `learn`, a digest of each setting that it rests on.

    Until a runtime has the catalog, the settings that come from the configuration are left out.
    """
    learn = definition.learn
    assert learn
    written = definition.as_written() | {
        "shape": [shape.schema.document, definition.shape.enum_from]
    }
    parts: dict[str, dict[str, Any]] = {}
    if learn.nearest:
        parts["nearest"] = {key: written.get(key) for key in _OF_NEAREST}
    bound = learn.specialist and learn.specialist.max_error
    if learn.specialist:
        parts["specialist"] = {key: written.get(key) for key in _OF_SPECIALIST}
        parts["specialist"]["max_error"] = bound
    if learn.confidence:
        parts["confidence"] = {key: written.get(key) for key in _OF_CONFIDENCE}
        parts["confidence"] |= {"nearest": learn.nearest, "specialist": bound}
        parts["confidence"] |= learn.confidence.model_dump() | _of_models(definition, scope)
    for keys in parts.values() if definition.redact else ():
        # Cases are kept with placeholders, on which rules cannot be checked again.
        keys.update({key: written.get(key) for key in ("redact", "rules")})
    return {
        part: {key: strictjson.digest(one, 12) for key, one in keys.items()}
        for part, keys in parts.items()
    }


def _of_models(definition: IntentDefinition, scope: Scope) -> dict[str, Any]:
    if scope.providers is None:
        return {}
    others = filter(None, (definition.escalate, definition.judge))
    chosen = [scope.model_for(definition, choice) for choice in (None, *others)]
    # Not the address, which differs between where it is learned and where it serves.
    shapes_reply = {"params", "structured_output", "schema_dialect"}
    return {
        "model": [model for _, model in chosen],
        "providers": [
            scope.providers[name].model_dump(
                include=shapes_reply, exclude_unset=True, exclude_defaults=True
            )
            for name, _ in chosen
        ],
        "limits": scope.limits.overridden_by(definition.limits).model_dump(exclude={"timeout"}),
    }


def why_outdated(then: Basis, now: Basis) -> str | None:
    if new := [part for part in now if part not in then]:
        return f"was learned without `{new[0]}`"
    changed = [
        key for part, keys in now.items() for key in keys if then[part].get(key) != keys[key]
    ]
    changed += ["redact" for part in now if "redact" in then[part].keys() - now[part].keys()]
    listed = " and ".join(f"`{key}`" for key in dict.fromkeys(changed))
    return f"is outdated by a change to {listed}" if changed else None
