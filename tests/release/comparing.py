"""A record has sections, a section has names, and a name has facts."""

import re
from functools import cache
from pathlib import Path

import yaml

RECORDS = Path(__file__).with_name("records")
RELEASES = sorted(path.name.removesuffix(".surface.yaml") for path in RECORDS.glob("*.surface.*"))
MAY_GROW = {"choices", "types", "bases"}


@cache
def load(release, kind):
    return yaml.safe_load((RECORDS / f"{release}.{kind}.yaml").read_text())


def breaks(released, today):
    """A line for each thing in a released section that today's removes or changes."""
    found = [f"{name} is gone" for name in released if name not in today]
    for name, facts in today.items():
        # What a new function or a new section requires is asked of nobody who does without it.
        owner = re.sub(r"(^|[.( ])[^.( ]*$", "", name).removesuffix("[]").removesuffix(".*")
        before = released.get(name, {})
        if facts.get("required") and not before.get("required") and owner in ("", *released):
            found.append(f"{name} is now required")
        for fact, old in before.items():
            new = facts.get(fact, "nothing")
            if fact in MAY_GROW:
                lost = [one for one in old if one not in facts.get(fact, ())]
                found += [f"{name}: {one!r} is gone from its {fact}" for one in lost]
            elif fact != "required" and (old, type(old) is bool) != (new, type(new) is bool):
                found.append(f"{name}: {fact} was {old!r}, and is {new!r}")
    return found


def assert_kept(released, today):
    assert released, "nothing was recorded"
    found = breaks(released, today)
    assert not found, "\n".join(["Changed since the release:", *found])


def walk(data, at=""):
    """Every value inside JSON data, with its path."""
    if at:
        yield at, data
    if isinstance(data, dict):
        for key, value in data.items():
            yield from walk(value, f"{at}.{key}" if at else key)
    elif isinstance(data, list):
        for index, value in enumerate(data):
            yield from walk(value, f"{at}[{index}]")


def types_in(*named):
    """The keys of (name, JSON data) pairs as a section, each with the types that it has."""
    found = {}
    for name, data in named:
        for path, value in walk(data, name):
            found.setdefault(re.sub(r"\[\d+]", "[]", path), set()).add(type(value).__name__)
    return {path: {"types": sorted(types)} for path, types in found.items()}
