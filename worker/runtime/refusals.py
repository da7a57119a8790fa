"""What keeps a request from running at all, as far as its intent and its policy tell."""

from msgspec import UNSET

from worker.catalog.intent import Intent
from worker.runtime.policy import Policy
from worker.runtime.request import Request
from worker.runtime.result import Stop, refusal


def refuse_unless_allowed(
    request: Request, policy: Policy, intent: Intent, disabled: str | None
) -> None:
    if disabled:
        raise refusal("disabled", disabled)
    if intent.level == "critical" and not policy.has_audit:
        cause = f"{intent.name} is critical, and this route has no `audit` topic."
        raise refusal("not_allowed", cause)
    takes = policy.takes_answer
    if request.answer is not UNSET and not (takes and takes(request.origin)):
        cause = "Only a route with `accept_answers: true`, or a `retry` topic, takes an `answer`."
        raise refusal("not_allowed", cause)
    if intent.links and (may_run := policy.may_run):
        for step in intent.below:
            if not may_run(step.name):
                cause = f"This route may not run '{step.name}', which is a step of {intent.name}."
                raise refusal("not_allowed", cause)


def paused(intent: Intent) -> Stop:
    return refusal("disabled", f"{intent.name} version {intent.version} is paused.")
