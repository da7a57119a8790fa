"""What a request takes away from a shared run that it has left."""

import time
from contextlib import suppress

from msgspec.structs import replace

from worker.checks.issues import errors
from worker.providers.gateway import GivenUp
from worker.runtime.budget import expired
from worker.runtime.result import Stop, Usage
from worker.runtime.retries import TIMER_SLACK
from worker.runtime.sharing.member import Member
from worker.runtime.sharing.shared_run import SharedRun
from worker.runtime.waiting import Superseded

_HOPELESS = 0.1  # with this share of its `timeout` left, a request does not begin afresh


async def concludes(member: Member, run: SharedRun, spent: list[Usage]) -> bool:
    """True with an accepted value, False where the request has yet to be run. Raises its end."""
    if run.is_over and not run.error:
        return await _accepts(member, run, spent)
    is_billed, stop = run.bill(spent), _failure_for(member, run)
    if stop:
        if run.is_over:
            _copy_findings(member, run, is_billed)
        raise stop
    if isinstance(run.error, Superseded | GivenUp) and run.is_over and not run.was_abandoned:
        raise type(run.error)
    return False


def _failure_for(member: Member, run: SharedRun) -> Stop | None:
    """The run's, where this request would have met it too, or else its own lack of time."""
    budget, stop = member.errand.budget, run.error
    left = member.time_left(time.monotonic())
    if run.is_over and isinstance(stop, Stop):
        reason, is_founder = stop.failure.reason, member is run.founder
        if reason not in ("timeout", "expired"):
            if is_founder or member.terms.would_fail_too(reason, run.terms):
                return Stop(reason, stop.failure.summary, *stop.issues)
        elif reason == "timeout" and is_founder:  # the run had at least its time
            return budget.out_of_time() if member.watches_timeout else stop
        elif reason == "timeout" and member.watches_timeout:
            limit = budget.limits.timeout or 0
            if budget.ends_at - time.monotonic() < _HOPELESS * limit:
                return budget.out_of_time()
    if left > TIMER_SLACK:
        return None
    return budget.out_of_time() if member.watches_timeout else expired()


async def _accepts(member: Member, run: SharedRun, spent: list[Usage]) -> bool:
    errand, ran = member.errand, run.errand
    if member is run.founder:  # the run's checks were its own
        errand.checker.typed, errand.checker.citations = ran.checker.typed, ran.checker.citations
        _copy_findings(member, run, run.bill(spent))
        errand.answered_by = ran.answered_by
        return True
    if errand.plan.definition.validators and errand.slot and errand.slot.is_left:
        with suppress(GivenUp):  # a worker that stops still delivers what it has paid for
            began = time.monotonic()
            await errand.slot.take_again()
            errand.budget.extend((time.monotonic() - began) * member.is_patient)
    value = run.draft_for(member)
    try:
        issues = await errand.check(value)
    except Stop:
        run.bill(spent)
        raise
    is_billed = run.bill(spent)
    if errors(issues):
        return False
    errand.draft, errand.confidence = value, ran.confidence
    if is_billed:
        errand.answered_by, errand.attempts, errand.issues = (
            ran.answered_by,
            ran.attempts,
            ran.issues,
        )
    else:
        errand.answered_by = "specialist" if ran.answered_by == "specialist" else "memory"
        errand.issues = issues
    return True


def _copy_findings(member: Member, run: SharedRun, is_billed: bool) -> None:
    """Attempts count tokens, so they go with the usage."""
    errand, ran = member.errand, run.errand
    errand.draft, errand.confidence = run.draft_for(member), ran.confidence
    if is_billed:
        errand.attempts, errand.issues = ran.attempts, ran.issues
    else:
        errand.issues = [replace(issue, attempt=None) for issue in ran.issues]
