"""Gets one reply through a provider's batch jobs. The run only waits, without its slot."""

import time

from msgspec import Struct

from worker.providers.batches import NotRunError
from worker.providers.calls import Call, Cause, ProviderError, Reply
from worker.providers.upstream import Target
from worker.runtime import retries
from worker.runtime.billing import Bill
from worker.runtime.result import Stop
from worker.runtime.waits import Waits
from worker.spending.accounts import Refusal
from worker.spending.entries import Tie
from worker.spending.jobs.desk import Desk
from worker.spending.jobs.history import Over
from worker.spending.jobs.submitting import WILL_NOT_PASS
from worker.spending.page import Page

_OPEN_SECONDS = 26 * 3600.0  # vendors end a job after 24 hours
FIRST_PAUSE, _LAST_PAUSE = 1.0, 900.0  # before the next job, when jobs fail
_STORE_RETRY = 1.0
_FREE_ERRORS = 4  # server errors, after which the input is taken to be their cause


class _NotAnsweredError(Exception):
    """A job did not run the call, for a reason that is not the request's."""

    def __init__(self, may_divert: bool) -> None:
        self.may_divert = may_divert


class JobCall(Struct, eq=False):
    """One call, through as many jobs as it takes. It raises Stop, Superseded and GivenUp."""

    _desk: Desk
    _page: Page
    _target: Target
    _call: Call
    _digest: str
    _waits: Waits
    _bill: Bill
    turn: int = 0  # of its last tie
    _misses: int = 0
    _errors: int = 0
    _needs_an_edit: bool = False  # by what became of it in the last job

    async def reply(self, may_divert: bool) -> Reply | None:
        """None where it is to go to the fallback."""
        waits = self._waits
        while True:
            waits.budget.claim_call(began := time.monotonic())
            if waits.waiter.is_held:
                await waits.wait_out_hold()
                continue
            try:
                reply = await self._once()
            except _NotAnsweredError as missed:
                diverts = missed.may_divert
            except ProviderError as error:
                diverts = self._after_error(error, began)
            else:
                waits.waiter.answered_call_began = began
                return reply
            if diverts and may_divert:
                return None

    def _after_error(self, error: ProviderError, began: float) -> bool:
        """Whether it is a matter for the fallback. Raises Stop."""
        issue, budget = retries.failure_issue(self._target, error), self._waits.budget
        self._needs_an_edit = error.cause is Cause.UNKNOWN_MODEL
        if error.cause is Cause.BAD_REQUEST:
            if self._waits.refused(self._target, error, began):
                return False
            budget.calls += 1
            raise retries.provider_stop(error.cause, issue.message)
        if error.cause in (Cause.SERVER_ERROR, Cause.TIMEOUT):
            self._errors += 1
            if self._errors > _FREE_ERRORS:
                budget.calls += 1
                self._bill.issues.append(issue)
        return error.cause is not Cause.RATE_LIMIT

    async def _once(self) -> Reply:
        """Raises ProviderError for the call's own error, and _NotAnsweredError."""
        page, began = self._page, time.monotonic()
        self.turn = page.next_turn(self._digest)
        tie = page.ties.get((self._digest, self.turn)) or await self._join()
        call_id, ending, budget = tie.call_id(page.key), None, self._waits.budget
        if call_id not in page.results:
            budget.is_in_job = True
            try:
                with self._desk.watching(tie.token) as ended:
                    ending = await self._waits.until("batch", ended)
                await read_whatever_it_takes(page, self._waits)
            except Stop:  # no successor will settle it, and others would wait for that
                self._bill.settle(tie.reservation, None, call_id)
                raise
            finally:
                budget.is_in_job = False
        self._misses += 1
        if (raw := page.results.pop(call_id, None)) is None:
            over = ending if isinstance(ending, Over) else None
            self._needs_an_edit = bool(over and over.cause in WILL_NOT_PASS)
            self._bill.settle(tie.reservation, None if over and not over.is_free else 0, call_id)
            raise _NotAnsweredError(may_divert=bool(over and over.cause is not Cause.RATE_LIMIT))
        try:
            reply = self._desk.batches.read(raw, self._call)
        except NotRunError:
            self._bill.settle(tie.reservation, 0, call_id)
            raise _NotAnsweredError(may_divert=True) from None
        except ProviderError as error:
            self._bill.failed(self._target, error, began, tie.reservation, call_id)
            raise
        self._bill.answered(self._target, self._call, reply, began, tie.reservation, call_id)
        return reply

    async def _join(self) -> Tie:
        if self._misses > 1:
            seconds = FIRST_PAUSE * 2 ** min(self._misses - 2, 20)
            await self._waits.pause("batch", min(seconds, _LAST_PAUSE))
        purse, target, claim = self._bill.purse, self._target, None
        if purse:
            factor = target.upstream.settings.about_vendor().batch_price
            claim = purse.claim_for(target, self._call, factor, _OPEN_SECONDS)
        while True:
            self._waits.start_again_if_outdated(self._needs_an_edit)
            outcome: Tie | Refusal | None = purse.ledger.refusal(claim) if purse and claim else None
            if outcome is None:
                place = self._page.key, self._digest, self.turn
                with self._desk.joining(*place, self._call, claim) as tied:
                    outcome = await self._waits.until("batch", tied)
            if isinstance(outcome, Tie):
                return outcome
            if purse and claim:
                await purse.wait_out(claim, outcome)


async def read_whatever_it_takes(page: Page, waits: Waits) -> None:
    while not await waits.excuse(page.read()):
        await waits.pause("batch", _STORE_RETRY)
