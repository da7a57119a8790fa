"""One run of an intent with `steps`: each step in turn, and then its own checks."""

import time
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from typing import Any, NamedTuple

from msgspec import UNSET
from msgspec.structs import replace

from worker.catalog.definition import Limits
from worker.catalog.intent import Intent
from worker.catalog.steps import CompiledStep
from worker.checks.issues import Issue
from worker.concurrency.allowance import Allowance
from worker.errors import IntentDisabledError
from worker.providers.gateway import GivenUp
from worker.runtime.attached import NOTHING, needs_of
from worker.runtime.budget import total_usage
from worker.runtime.errand import BaseErrand
from worker.runtime.events import Stepped
from worker.runtime.plan import reference
from worker.runtime.refusals import paused
from worker.runtime.request import Request
from worker.runtime.result import Result, StepSummary, Stop, Usage, refusal
from worker.runtime.retries import Patience
from worker.runtime.steps import tally
from worker.runtime.steps.lanes import Lane, side_by_side
from worker.runtime.steps.plan import StepsPlan, versions_of
from worker.runtime.steps.tally import Ran
from worker.runtime.steps.values import MOST_ITEMS, Values
from worker.runtime.ticket import Ticket, differs
from worker.runtime.waiting import Superseded
from worker.runtime.waits import Waits
from worker.runtime.withholding import content_withheld, withheld

WIDTH = 16  # of an `each`. With batch jobs there is none, or each sixteen would take a day
# Around the run of a step, by its label. What it yields is told the result.
Span = Callable[[str], AbstractContextManager[Callable[[Result[Any]], None]]]


def no_span(_: str) -> AbstractContextManager[Callable[[Result[Any]], None]]:
    return nullcontext(lambda _: None)


class StepRunner(NamedTuple):
    """How the engine runs a step."""

    run: Callable[[Intent, Request, Ticket], Awaitable[Result[Any]]]
    span: Span
    allowance: Allowance
    waits: Waits
    has_memory: bool


class Pipeline:
    def __init__(
        self, errand: BaseErrand, plan: StepsPlan, ticket: Ticket, runner: StepRunner
    ) -> None:
        self._errand = errand
        self._plan = plan
        self._ticket = ticket
        self._runner = runner
        self._steps = errand.intent.steps
        self._values = Values(errand.request, self._steps.read_attachments, plan.redactors)
        self._outermost = (errand.budget, *errand.budget.around)[-1]
        self._running = errand.intent  # the definition of the step at hand
        self._spent: list[Usage] = []
        self._runs: list[Ran] = []  # in the order of their ends
        self._failed: Ran | None = None
        self._stop: Stop | None = None
        patience = errand.patience
        self._policy = replace(
            errand.policy, patience=patience, ephemeral_patience=patience, may_raise_limits=False
        )
        limits = errand.budget.limits
        self._limits = Limits(attempts=limits.attempts, output_tokens=limits.output_tokens)

    async def answer(self) -> None:
        """Leaves the accepted value in the errand. Raises Stop, Superseded and GivenUp."""
        errand = self._errand
        errand.steps = []
        if errand.page and self._plan.has_jobs:
            errand.page.leads_to_job = True
        try:
            self._refuse_ahead(errand.intent)
            while self._plan.lacks:  # until another worker, or an edit, takes over
                await self._runner.waits.wait_out(self._plan.lacks, 60, is_brief=False)
                errand.budget.check(time.monotonic())
            for step in self._steps.all:
                await self._take(step, errand.steps)
        finally:
            errand.usage_of_steps = total_usage([Usage(), *self._spent])
            errand.attempts = list(tally.attempts_of(self._runs))
            errand.issues += list(tally.issues_of(self._runs, self._failed))
        await self._conclude()

    def _version(self, outer: Intent, step: CompiledStep) -> Intent:
        """Raises Stop."""
        try:
            key = self._errand.request.canary_key
            intent = versions_of(outer, step).resolve(step.name, step.version, key=key)
        except IntentDisabledError as error:
            raise refusal("disabled", str(error)) from None
        if intent.paused and self._errand.patience is not Patience.OUTAGES:
            raise paused(intent)
        return intent

    def _current(self, step: CompiledStep) -> Intent | None:
        """What the step would run for a request that began now."""
        outer = self._ticket.current()
        steps = outer.steps.all if outer else []
        same = [one for one in steps if one.id == step.id]
        same += [one for one in steps if one.name == step.name]
        with suppress(Stop):
            return self._version(outer, same[0]) if outer and same else None
        return None

    def _refuse_ahead(self, outer: Intent) -> None:
        """So that no step is paid for on the way to one that cannot run."""
        for step in (one for one in outer.steps.all if not one.when):
            try:
                self._refuse_ahead(self._version(outer, step))
            except Stop as stop:
                raise tally.step_failed(step.id, stop) from None

    async def _take(self, step: CompiledStep, summaries: list[StepSummary]) -> None:
        outer = self._errand.intent
        self._running = versions_of(outer, step).find(step.name, step.version)
        first, value, outcome = len(self._spent), None, "skipped"
        try:
            if await self._values.runs(step):
                self._running, outcome = self._version(outer, step), "success"
                value = await self._value_of(step)
        except Stop as stop:
            self._fail(step.id, stop)
        outcome = self._stop.failure.reason if self._stop else outcome
        usage = total_usage([Usage(), *self._spent[first:]])
        summaries.append(StepSummary(step.id, reference(self._running), outcome, usage))
        if self._stop:
            raise self._stop
        self._values.add(step, value, self._running.shape.converter)

    async def _value_of(self, step: CompiledStep) -> Any:
        errand, budget = self._errand, self._errand.budget
        items = await self._values.items(step.each) if step.each else [None]
        values: dict[int, Any] = {}
        if not items:
            message = f"The `each` of the step '{step.id}' gave no items."
            errand.issues.append(
                Issue(source="request", code="no_items", severity="warn", message=message)
            )
        elif self._needs_a_call(self._running):
            budget.check_room_for(len(items))

        async def run(index: int, lane: Lane) -> bool:
            label = f"{step.id}[{index}]" if step.each else step.id
            try:
                if lane.seconds <= 0:
                    raise budget.out_of_time()
                given = await self._values.input(step, items[index])
                values[index] = await self._run(step, label, given, lane)
            except Stop as stop:
                self._fail(label, stop)
            return not self._stop

        width = MOST_ITEMS if errand.page and self._plan.has_jobs else WIDTH
        while not self._stop and (left := [n for n in range(len(items)) if n not in values]):
            try:
                await side_by_side(run, left, width, errand.slot, budget, self._runner.allowance)
            except Superseded:
                if not self._outermost.is_paid_for:
                    raise
                self._running = self._successor(step)
        return [values.get(n) for n in range(len(items))] if step.each else values.get(0)

    def _needs_a_call(self, intent: Intent) -> bool:
        may_be_free = self._runner.has_memory or (intent.learn and intent.learn.specialist)
        return not (may_be_free or intent.steps)

    def _successor(self, step: CompiledStep) -> Intent:
        """A request that has paid goes on from where it waited for an edit. Raises Stop."""
        new, old = self._current(step), self._running
        if not new or (self._errand.request.attachments and needs_of(new) != needs_of(old)):
            cause = "While the request waited, it was disabled, or changed too much to go on."
            raise refusal("disabled", cause)
        return new

    def _is_outdated(self, intent: Intent, current: Callable[[], Intent | None]) -> bool:
        is_paid_for = self._outermost.is_paid_for
        return differs(intent, current) if is_paid_for else self._errand.waiter.is_outdated()

    async def _run(self, step: CompiledStep, label: str, given: Any, lane: Lane) -> Any:
        intent, request = self._running, self._request(step, given)
        ticket = self._ticket_for(step, label, lane)
        with self._runner.span(label) as conclude:
            try:
                result = await self._runner.run(intent, request, ticket)
            except (Superseded, GivenUp):
                self._count(ticket.spent)
                raise
            finally:
                lane.seconds = ticket.seconds
            conclude(result)
        self._count([result.usage])
        self._tell(step, request, result, intent)
        self._runs.append(ran := Ran(label, result))
        if failure := result.failure:
            self._failed = self._failed if self._stop else ran
            raise Stop(failure.reason, failure.summary)
        return result.value

    def _count(self, spent: list[Usage]) -> None:
        self._spent += spent
        self._outermost.is_paid_for |= any(usage.model_calls for usage in spent)

    def _request(self, step: CompiledStep, given: Any) -> Request:
        outer, takes = self._errand.request, step.takes_attachments
        return replace(
            outer,
            intent=step.name,
            version=step.version,
            input=given,
            limits=self._limits,
            attachments=outer.attachments if takes else (),
            attached=outer.attached if takes else NOTHING,
            written=UNSET,
            definition=None,
            as_type=None,
            step_of=(*outer.step_of, self._errand.intent.name),
        )

    def _ticket_for(self, step: CompiledStep, label: str, lane: Lane) -> Ticket:
        own, current = self._ticket, partial(self._current, step)
        return replace(
            own,
            policy=self._policy,
            slot=lane if own.slot else None,
            current=current,
            is_outdated=partial(self._is_outdated, self._running, current),
            spent=[],
            path=f"{own.path}/{label}".removeprefix("/"),
            outer=self._errand.budget,
            seconds=lane.seconds,
            has_paid=own.has_paid or self._outermost.is_paid_for or bool(step.each),
        )

    def _tell(
        self, step: CompiledStep, request: Request, result: Result[Any], intent: Intent
    ) -> None:
        if self._policy.is_expendable or (result.failure and self._errand.budget.called_off):
            return
        told = result
        if content_withheld.get():  # no document has its value, though metrics count an enum's
            told = replace(
                withheld(result), value=result.value if intent.shape.current().enum else None
            )
        self._errand.emit(Stepped(told, step.id, self._plan.ref))
        if follow := self._ticket.follower:  # without the files, which would outlast their room
            versions = versions_of(self._errand.intent, step)
            follow(replace(request, attached=NOTHING), result, intent, versions)

    def _fail(self, label: str, stop: Stop) -> None:
        if not self._stop:
            self._stop = tally.step_failed(label, stop)
            self._errand.budget.call_off(self._stop.failure)

    async def _conclude(self) -> None:
        errand, last = self._errand, self._steps.giving_result
        await errand.accept(
            await self._values.result(self._steps.result), "The result of the steps"
        )
        errand.answered_by = tally.answerer_of(self._runs)
        if last and not errand.intent.cites:
            cited = next(run.result.citations for run in self._runs if run.label == last.id)
            # Those of a step's own input would point into a text that no reader has.
            errand.checker.citations = cited and tuple(
                one for one in cited if not last.has_own_input or one.source != "input"
            )
