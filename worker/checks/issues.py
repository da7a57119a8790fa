"""One finding about a request, a call or an answer."""

from collections.abc import Iterable
from typing import Literal

import msgspec

Source = Literal["request", "provider", "reply", "shape", "rule", "validator", "judge", "guardrail"]
Severity = Literal["error", "warn"]

# A reply with thousands of bad items must not grow the next prompt and the document without end.
MOST_PER_CHECK = 50


class Issue(msgspec.Struct, frozen=True, kw_only=True, gc=False):
    source: Source
    attempt: int | None = None
    code: str
    path: str | None = None  # a JSON Pointer into the value
    severity: Severity = "error"
    message: str
    step: str | msgspec.UnsetType = msgspec.UNSET  # whose finding it is


def pointer(steps: Iterable[str | int]) -> str:
    return "".join(f"/{str(step).replace('~', '~0').replace('/', '~1')}" for step in steps)


def errors(issues: Iterable[Issue]) -> list[Issue]:
    return [issue for issue in issues if issue.severity == "error"] if issues else []


def summarize(issues: Iterable[Issue]) -> str:
    return " ".join(dict.fromkeys(issue.message for issue in errors(issues)))
