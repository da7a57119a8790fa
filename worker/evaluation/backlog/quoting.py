"""What an intent's prices and limits say of a run before it is made."""

from collections.abc import Iterable
from typing import NamedTuple

from worker.providers.upstream import Target
from worker.runtime.plan import Plan

_UNSEEN_ATTEMPTS = 2


class Quote(NamedTuple):
    runs: int
    input_tokens: int  # of their first calls
    most_calls: int
    # None without a price for each model that they may call.
    input_cost: float | None
    most_cost: float | None


def _attempts(plan: Plan) -> list[Target]:
    """The model of each, if all are made."""
    escalation = plan.escalation if plan.may_escalate else None
    return [
        escalation if escalation and number > 1 and (plan.escalates(number) or plan.thresholds)
        else plan.target
        for number in range(1, min(plan.limits.attempts or 1, plan.limits.model_calls or 1) + 1)
    ]  # fmt: skip


def _calls(plan: Plan) -> list[Target]:
    """The same for calls. Tools may use up any number."""
    most, judge = plan.limits.model_calls or 1, [plan.judge] if plan.judge else []
    calls = [one for target in _attempts(plan) for one in [target] * plan.samples + judge]
    return (calls + calls[-1:] * most * bool(plan.tools))[:most]


def price_of(target: Target, input_tokens: float, output_tokens: float = 0) -> float:
    """0 without a price."""
    price = target.price
    return (input_tokens * price.input + output_tokens * price.output) / 1e6 if price else 0


def quote(runs: Iterable[tuple[list[Plan], int]]) -> Quote:
    """For each run, its plan or those of its steps, and its size."""
    count = tokens = most_calls = 0
    least, most, is_priced = 0.0, 0.0, True
    for plans, size in runs:
        count, tokens, least = count + 1, tokens + size, least + price_of(plans[0].target, size)
        for plan in plans:
            calls, cap = _calls(plan), plan.limits.output_tokens or 0
            most_calls += len(calls)
            is_priced &= all(target.price for target in calls)
            # A later call carries an earlier reply.
            most += sum(price_of(one, size + cap * (n > 0), cap) for n, one in enumerate(calls))
    return Quote(count, tokens, most_calls, *((least, most) if is_priced else (None, None)))


def surprise(plan: Plan, *, in_money: bool) -> float:
    """What a run that goes badly takes on top of one that does not, as a multiple of that."""
    first, *later = (price_of(target, 1, 1) if in_money else 1 for target in _attempts(plan))
    dearest = sorted(later)[-_UNSEEN_ATTEMPTS:]
    return max(sum(dearest) / first if first else len(dearest), 1)
