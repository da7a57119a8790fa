"""Which shared run a request joins, and how long it stays."""

import time
from collections.abc import Hashable
from contextlib import nullcontext
from math import inf

from msgspec import UNSET

from worker.runtime.errand import Errand
from worker.runtime.memory import Memory
from worker.runtime.result import Usage
from worker.runtime.retries import TIMER_SLACK
from worker.runtime.sharing.member import Member
from worker.runtime.sharing.outcomes import concludes
from worker.runtime.sharing.shared_run import Runner, SharedRun
from worker.runtime.waiting import Superseded

_LOOK_EVERY = 0.25  # whether a more patient run has begun to wait
_LOOKS_PER_TIMEOUT = 20  # whether the run works or waits, which no event tells


def may_share(errand: Errand) -> bool:
    """Whatever memory could answer, but for an item of an `each`, and a step under outer limits."""
    request = errand.request
    is_plain = request.answer is UNSET and not (request.for_model or request.escalated_at)
    is_free = not (errand.path and ("[" in errand.path or errand.budget.is_bound_by_outer))
    return errand.plan.remembers and is_plain and is_free


class Sharing:
    """The shared runs of an engine."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._runs: dict[Hashable, list[SharedRun]] = {}  # several only for different patience

    async def take_part(self, errand: Errand, spent: list[Usage]) -> None:
        """As `Run.answer`. The usage that is this request's to report is added to `spent`."""
        request, budget = errand.request, errand.budget
        # Nobody may depend on an expendable run, and its members on no run that queues.
        payer = request.tenant, request.step_of
        key = Memory.key(errand.plan, request), payer, errand.policy.is_expendable
        member, is_fresh = Member(errand), True
        if errand.page and not errand.page.was_tried:
            began = time.monotonic()
            await errand.page.read()
            budget.extend(time.monotonic() - began)
        while budget.time_left(time.monotonic()) > 0:
            if not is_fresh and errand.waiter.is_outdated():
                raise Superseded
            run = self._run_for(key, member, is_fresh)
            try:
                await _stay(member, run)
            finally:
                await run.part_with(member)
            if await concludes(member, run, spent):
                return
            is_fresh = False
        raise budget.out_of_time()

    def _run_for(self, key: Hashable, member: Member, is_fresh: bool) -> SharedRun:
        timeout = member.errand.budget.limits.timeout
        member.watches_timeout = timeout is not None
        runs, page = self._runs.setdefault(key, []), member.errand.page
        has_paid = page and (page.replies or page.ties)  # so others had better join its run
        if joined := next(
            (run for run in runs if not has_paid and not _tries_patience(run, member)), None
        ):
            joined.join(member)
            return joined

        def close() -> None:
            runs.remove(run)
            if not runs:
                del self._runs[key]

        run = SharedRun(self._runner, member, close)
        runs.insert(0 if has_paid else len(runs), run)
        if is_fresh and run.errand.budget.limits.timeout == timeout:
            member.watches_timeout = False
        return run


def _tries_patience(run: SharedRun, member: Member) -> bool:
    return run.terms.is_more_patient_than(member.terms) and run.is_hindered


async def _stay(member: Member, run: SharedRun) -> None:
    """Until the run is over, the member's time is up, or it would rather go its own way."""
    errand = member.errand
    is_clocked = member.watches_timeout and member.is_patient
    is_hastier = member is not run.founder and run.terms.is_more_patient_than(member.terms)
    while not run.is_over and member.time_left(began := time.monotonic()) > 0:
        if is_hastier and run.is_hindered:
            return
        was_away, seconds = run.slot.is_away, member.leaves_at - began + TIMER_SLACK
        if is_hastier:
            seconds = min(seconds, _LOOK_EVERY)
        if is_clocked and not was_away:
            seconds = min(seconds, (errand.budget.limits.timeout or inf) / _LOOKS_PER_TIMEOUT)
        is_needed = run.slot.needs_that_of(member)
        with nullcontext() if is_needed else errand.waiter.without_slot("shared"):
            await member.sleep(None if seconds == inf else seconds)
        if is_clocked and (was_away or not run.is_working):
            errand.budget.extend(time.monotonic() - began)
