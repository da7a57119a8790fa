"""One subject's sample of runs as totals for the backlog."""

import math
from collections.abc import Sequence

from worker.evaluation.backlog.drawing import Draw
from worker.evaluation.backlog.estimating import Estimator
from worker.evaluation.backlog.metering import CALLS, COST, INPUT, OUTPUT, SECONDS, Measure, Metered
from worker.evaluation.backlog.quoting import price_of, surprise
from worker.evaluation.backlog.ranges import Range
from worker.runtime.plan import Plan

_Plans = Sequence[list[Plan]]
_ANSWER_TOKENS = 100  # a guess, for where no model has answered


def totals_of(drawn: Draw, runs: Sequence[Metered], plans: _Plans) -> dict[Measure, Range]:
    """Each pick has a run and its plans. A measure that any run left unknown is left out."""
    estimator, copies = Estimator(drawn), _copies(drawn, runs)
    audited, kinds = _audited(drawn, runs, plans), {plan for some in plans for plan in some}
    first_call = {CALLS: 1, INPUT: drawn.mean_size, OUTPUT: _ANSWER_TOKENS}
    first_call[COST] = max(price_of(p.target, drawn.mean_size, _ANSWER_TOKENS) for p in kinds)
    measures = {COST, CALLS, INPUT, OUTPUT, SECONDS}.union(*(run.amounts for run in runs))
    totals = {}
    for measure in sorted(measures):
        amounts = [run.amounts[measure] * n for run, n in zip(runs, copies, strict=True)]
        if not any(map(math.isnan, amounts)):
            worst = max(surprise(plan, in_money=measure == COST) for plan in kinds)
            total = estimator.total(amounts, worst, first_call.get(measure, 0))
            totals[measure] = total.times(1 if measure == SECONDS else audited)
    return totals


def _copies(drawn: Draw, runs: Sequence[Metered]) -> list[float]:
    """Memory keeps no failure, so each repeat of one is paid for."""
    return [
        1 if run.result.success else 1 + pick.member.repeats / pick.member.weight
        for pick, run in zip(drawn.picks, runs, strict=True)
    ]


def _audited(drawn: Draw, runs: Sequence[Metered], plans: _Plans) -> float:
    """How many times as many requests reach a model, since `audit` sends it some more."""
    asked = audits = 0.0
    for pick, run, (plan, *_) in zip(drawn.picks, runs, plans, strict=True):
        specialist = plan.definition.learn and plan.definition.learn.specialist
        if specialist and run.result.answered_by == "specialist":
            audits += pick.stands_for * specialist.audit
        else:
            asked += pick.stands_for
    return 1 + audits / asked if asked else 1
