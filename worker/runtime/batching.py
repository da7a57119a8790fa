"""Gets one reply through a provider's batch jobs. The run only waits, without its slot."""

import time

from msgspec import Struct

from worker.providers.batches import NotRunError
from worker.providers.calls import Call, Cause, ProviderError, Reply
from worker.providers.upstream import Target
from worker.runtime.billing import Bill
from worker.runtime.waits import Waits
from worker.spending.accounts import Refusal
from worker.spending.entries import Tie
from worker.spending.jobs.desk import Desk
from worker.spending.jobs.history import Over
from worker.spending.journal import Page

_OPEN_SECONDS = 26 * 3600.0  # vendors end a job after 24 hours
FIRST_PAUSE, _LAST_PAUSE = 1.0, 900.0  # before the next job, when jobs fail
_STORE_RETRY = 1.0


class NoReplyYet(Exception):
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

    async def once(self) -> Reply:
        """Raises ProviderError for the call's own error, and NoReplyYet."""
        if self._misses > 1:
            seconds = FIRST_PAUSE * 2 ** min(self._misses - 2, 20)
            await self._waits.pause("batch", min(seconds, _LAST_PAUSE))
        page, began = self._page, time.monotonic()
        self.turn = page.next_turn(self._digest)
        tie = page.ties.get((self._digest, self.turn)) or await self._join()
        call_id, ending = tie.call_id(page.key), None
        if call_id not in page.results:
            with self._desk.watching(tie.token) as ended:
                ending = await self._waits.until("batch", ended)
            await read_whatever_it_takes(page, self._waits)
        self._misses += 1
        if (raw := page.results.pop(call_id, None)) is None:
            over = ending if isinstance(ending, Over) else None
            self._bill.settle(tie.reservation, None if over and not over.is_free else 0, call_id)
            raise NoReplyYet(may_divert=bool(over and over.cause is not Cause.RATE_LIMIT))
        try:
            reply = self._desk.batches.read(raw, self._call)
        except NotRunError:
            self._bill.settle(tie.reservation, 0, call_id)
            raise NoReplyYet(may_divert=True) from None
        except ProviderError as error:
            self._bill.failed(self._target, error, began, tie.reservation, call_id)
            raise
        self._bill.answered(self._target, self._call, reply, began, tie.reservation, call_id)
        return reply

    async def _join(self) -> Tie:
        purse, target, claim = self._bill.purse, self._target, None
        if purse:
            factor = target.upstream.settings.about_vendor().batch_price
            claim = purse.claim_for(target, self._call, factor, _OPEN_SECONDS)
        while True:
            self._waits.start_again_if_outdated()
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
    while not await page.read():
        await waits.pause("batch", _STORE_RETRY)
