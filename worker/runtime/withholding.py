"""A result under `content: none`: what happened, with nothing of what was said."""

from contextvars import ContextVar
from typing import Any

from msgspec import UNSET
from msgspec.structs import replace

from worker.checks.issues import Issue, errors
from worker.runtime.result import Attempt, Failure, Result

# Whether the work at hand is under `content: none`, which outranks any `content: true`.
content_withheld: ContextVar[bool] = ContextVar("content_withheld", default=False)
_WITHHELD = "Withheld by `content: none`."
# The worker words these itself, from limits and the names of intents. Any other may quote.
_QUOTE_NOTHING = {
    *("unknown_intent", "disabled", "not_allowed", "expired", "timeout", "cost_exhausted"),
    *("unsure", "too_large", "over_budget"),
}


def withheld(result: Result[Any], is_plain: bool = False) -> Result[Any]:
    """`is_plain` says that its failure's words are known to quote nothing."""
    failure = result.failure
    if failure:
        if not (is_plain or failure.reason in _QUOTE_NOTHING):
            failed = [step.id for step in result.steps or () if step.outcome == failure.reason]
            codes = dict.fromkeys(f"{one.source} {one.code}" for one in errors(result.issues))
            found = f" Findings: {', '.join(codes)}." if codes else ""
            where = "".join(f"The step '{step}' failed. " for step in failed)
            failure = replace(failure, summary=where + _WITHHELD + found)
        failure = Failure(failure.reason, failure.summary)
    return replace(
        result,
        failure=failure,
        issues=_issues(result.issues),
        attempts=tuple(map(_attempt, result.attempts)),
        citations=result.citations
        and tuple(replace(one, field=UNSET, text=None) for one in result.citations),
        request=UNSET,
    )


def _issues(issues: tuple[Issue, ...]) -> tuple[Issue, ...]:
    """A path goes too, since it may hold keys that the model took from the input."""
    return tuple(replace(issue, path=None, message=_WITHHELD) for issue in issues)


def _attempt(attempt: Attempt) -> Attempt:
    # A model may call a tool that does not exist, by any name.
    tools = tuple(
        replace(use, name=use.name if use.ok else "", arguments=None, summary=None)
        for use in attempt.tools
    )
    return replace(attempt, reply=None, issues=_issues(attempt.issues), tools=tools)
