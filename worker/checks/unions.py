"""Which branch of a failed `anyOf` or `oneOf` a value was meant for."""

from collections import Counter
from typing import Any

Branch = list[Any]  # the validator's errors for one branch


def branches(error: Any) -> list[Branch]:
    """Empty for any other error, and for a `oneOf` that more than one branch accepted."""
    found: list[Branch] = getattr(error.kind, "context", None) or []
    return found if all(found) else []


def allowed(error: Any) -> list[Any] | None:
    """The values that a failed `enum` or `const` wants."""
    if error.kind.name == "const":
        return [error.kind.expected_value]
    return list(error.kind.options) if error.kind.name == "enum" else None


def candidates(error: Any) -> list[Branch]:
    """The branches that are of the value's type, or failing that all of them."""
    depth, found = len(error.instance_path), _flattened(error)
    fitting = [
        branch
        for branch in found
        if not any(e.kind.name == "type" and len(e.instance_path) == depth for e in branch)
    ]
    return fitting or found


def _flattened(error: Any) -> list[Branch]:
    found: list[Branch] = []
    for branch in branches(error):
        is_union = len(branch) == 1 and branch[0].instance_path == error.instance_path
        found += (is_union and _flattened(branch[0])) or [branch]
    return found


def tag_errors(found: list[Branch], depth: int) -> list[Any]:
    """For each branch, its error at the field that tells them apart, or None if it has none."""
    fixed = [
        {e.instance_path[-1]: e for e in branch if len(e.instance_path) == depth + 1 and allowed(e)}
        for branch in found
    ]
    # A tag rules out the most branches, and tends to have one value in each.
    votes = Counter[Any]()
    for errors in fixed:
        votes.update({key: 2 + (len(allowed(e) or ()) == 1) for key, e in errors.items()})
    ranked = votes.most_common(2)
    is_clear = len(ranked) == 1 or (ranked and ranked[0][1] > ranked[1][1])
    tags = [errors.get(ranked[0][0]) if is_clear else None for errors in fixed]
    refusing = [allowed(tag) or [] for tag in tags if tag]
    is_shared = len(refusing) == len(found) and all(one == refusing[0] for one in refusing)
    is_tag = len(refusing) > 1 or any(len(values) == 1 for values in refusing)
    return tags if is_tag or is_shared else [None] * len(found)


def nearest(found: list[Branch], depth: int) -> list[Branch]:
    """Those whose own keys differ least from the value's."""

    def distance(branch: Branch) -> int:
        here = [e.kind for e in branch if len(e.instance_path) == depth]
        return sum((k.name == "required") + len(getattr(k, "unexpected", ())) for k in here)

    least = min(map(distance, found))
    return [branch for branch in found if distance(branch) == least]
