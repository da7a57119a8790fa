"""The one way in: any request becomes a result. A failure is a result too, never an exception."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, NamedTuple

from worker.catalog.intent import Intent
from worker.checks.issues import summarize
from worker.errors import IntentDisabledError, IntentNotFoundError
from worker.runtime.endings import crashed, refused
from worker.runtime.events import Finished
from worker.runtime.policy import Policy
from worker.runtime.refusals import refuse_unless_allowed
from worker.runtime.request import InvalidRequest, Request
from worker.runtime.result import Failure, Result, Stop, refusal
from worker.runtime.retries import OUTAGE
from worker.runtime.running import Runs, with_spent
from worker.runtime.ticket import Follower, Ticket
from worker.runtime.waiting import Slot, Superseded
from worker.spending.page import Page

# Given the definition that is about to run: what the caller must wait for first, if anything.
Hindrance = Callable[[Intent], Awaitable[None] | None]


class Handled(NamedTuple):
    result: Result[Any]
    intent: Intent | None  # the definition that the request named, if there is one

    @property
    def outage(self) -> str | None:
        """The cause, if the run was cut short because its provider is down."""
        last = self.result.issues[-1:]
        return next((i.message for i in last if (i.source, i.code) == ("provider", OUTAGE)), None)


class Engine(Runs):
    """Says which definition a request gets, and starts it again when that changes."""

    async def submit(
        self,
        request: Request | InvalidRequest,
        policy: Policy,
        slot: Slot | None = None,
        hindrance: Hindrance | None = None,
        page: Page | None = None,
        follower: Follower | None = None,
    ) -> Handled:
        """Raises GivenUp, and only under a policy that allows it.

        The request leaves its `slot` for as long as it waits for something that may last. Only
        one with a `page` in the journal has its replies kept, and goes into batch jobs.
        """
        intent, result, ticket = None, None, Ticket(policy, slot, page, follower)
        try:
            if isinstance(request, InvalidRequest):
                raise request.stop
            ticket.current = partial(self._current, request, policy)
            while result is None:  # after a long wait, on the definition that it gets then
                intent = None
                intent, disabled = self._resolve(request, policy)
                refuse_unless_allowed(request, policy, intent, disabled)
                if intent.paused and not request.definition:
                    await self._wait_while_paused(intent, request, ticket)
                elif hindrance and (wait := hindrance(intent)):
                    await wait
                elif slot and slot.is_left:
                    await slot.take_again()
                else:
                    try:
                        result = await self._run(intent, request, ticket)
                    except Superseded:
                        continue
        except Stop as stop:
            result = refused(request, stop.with_traceback(None), intent)
        result = with_spent(result, ticket) if ticket.spent else result
        if policy.reports_finished:
            self.events.notify(Finished(result))
        return Handled(result, intent)

    def refusal_of(self, request: Request, policy: Policy) -> Failure | None:
        """Why it would fail with no call made, as far as its intent and its input tell."""
        try:
            intent, disabled = self._resolve(request, policy)
            refuse_unless_allowed(request, policy, intent, disabled)
            self.fetcher.locate(request.attachments)
        except Stop as stop:
            return stop.failure
        issues = intent.check_input(request.input)
        return Failure("invalid_request", summarize(issues)) if issues else None

    def _resolve(self, request: Request, policy: Policy) -> tuple[Intent, str | None]:
        """The definition, and why it is disabled if it is. Raises Stop."""
        if request.definition:
            return request.definition, None
        name, may_run = request.intent, policy.may_run
        if may_run and not may_run(name):
            raise refusal("not_allowed", f"This route may not run '{name[:200]}'.")
        try:
            snapshot = self.catalog.snapshot
            return snapshot.resolve(name, request.version, may_run, request.canary_key), None
        except IntentNotFoundError as error:
            raise refusal("unknown_intent", str(error)) from None
        except IntentDisabledError as error:
            return snapshot.find(name, request.version), str(error)
        except Exception as error:  # from a catalog of the user's own
            raise crashed("catalog", error, request) from None

    def _current(self, request: Request, policy: Policy) -> Intent | None:
        try:
            now, disabled = self._resolve(request, policy)
            refuse_unless_allowed(request, policy, now, disabled)
        except Stop:
            return None
        return now
