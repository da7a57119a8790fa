"""One run of an intent with `steps`: each step in turn, and then its own checks."""

import copy
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

from msgspec import UNSET
from msgspec.structs import replace

from worker.catalog.definition import Limits
from worker.catalog.intent import Intent
from worker.catalog.steps import CompiledStep
from worker.checks.issues import errors, summarize
from worker.concurrency.allowance import Allowance
from worker.errors import IntentDisabledError
from worker.runtime.attached import NOTHING
from worker.runtime.errand import BaseErrand
from worker.runtime.events import Stepped
from worker.runtime.plan import reference
from worker.runtime.refusals import paused
from worker.runtime.request import Request
from worker.runtime.result import Result, StepSummary, Stop, refusal
from worker.runtime.retries import Patience
from worker.runtime.steps import tally
from worker.runtime.steps.lanes import Lane, side_by_side
from worker.runtime.steps.plan import StepsPlan
from worker.runtime.steps.tally import Ran
from worker.runtime.steps.values import MOST_ITEMS, Values
from worker.runtime.ticket import Kept, Ticket
from worker.runtime.waiting import Slot, Superseded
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


class Pipeline:
    def __init__(
        self, errand: BaseErrand, plan: StepsPlan, ticket: Ticket, runner: StepRunner
    ) -> None:
        self._errand = errand
        self._plan = plan
        self._ticket = ticket
        self._runner = runner
        self._steps = errand.intent.steps
        self._values = Values(errand.request, self._steps.read_attachments)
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
            self._refuse_ahead()
            while self._plan.lacks:  # until another worker, or an edit, takes over
                await self._runner.waits.wait_out(self._plan.lacks, 60, is_brief=False)
                errand.budget.check(time.monotonic())
            for step in self._steps.all:
                await self._take(step, errand.steps)
        except Superseded:
            self._keep_runs()
            raise
        finally:
            errand.usage_of_steps = tally.usage_of(self._runs)
            errand.attempts = list(tally.attempts_of(self._runs))
            errand.issues = list(tally.issues_of(self._runs, self._failed))
        await self._conclude()

    def _version(self, step: CompiledStep) -> Intent:
        """Raises Stop."""
        key = self._errand.request.canary_key
        try:
            intent = self._plan.versions[step.id].resolve(step.name, step.version, key=key)
        except IntentDisabledError as error:
            raise refusal("disabled", str(error)) from None
        if intent.paused and self._errand.patience is not Patience.OUTAGES:
            raise paused(intent)
        return intent

    def _refuse_ahead(self) -> None:
        """So that no step is paid for on the way to one that cannot run."""
        for step in self._steps.all:
            try:
                step.when or self._version(step)
            except Stop as stop:
                raise tally.step_failed(step.id, stop) from None

    async def _take(self, step: CompiledStep, summaries: list[StepSummary]) -> None:
        intent = self._plan.versions[step.id].find(step.name, step.version)
        first, value, outcome = len(self._runs), None, "skipped"
        try:
            if await self._values.runs(step):
                intent, outcome = self._version(step), "success"
                value = await self._value_of(step, intent)
        except Stop as stop:
            self._fail(step.id, stop)
        outcome = self._stop.failure.reason if self._stop else outcome
        usage = tally.usage_of(self._runs[first:])
        summaries.append(StepSummary(step.id, reference(intent), outcome, usage))
        if self._stop:
            raise self._stop
        self._values.add(step, value)

    async def _value_of(self, step: CompiledStep, intent: Intent) -> Any:
        errand, budget = self._errand, self._errand.budget
        items = await self._values.items(step.each) if step.each else [None]
        values: list[Any] = [None] * len(items)

        async def run(index: int, lane: Lane) -> bool:
            label = f"{step.id}[{index}]" if step.each else step.id
            try:
                if lane.seconds <= 0:
                    raise budget.out_of_time()
                given = await self._values.input(step, items[index])
                values[index] = await self._run(step, intent, label, given, lane)
            except Stop as stop:
                self._fail(label, stop)
            return not self._stop

        width = MOST_ITEMS if errand.page and self._plan.has_jobs else WIDTH
        seconds, allowance = budget.ends_at - time.monotonic(), self._runner.allowance
        seconds = await side_by_side(run, len(items), width, errand.slot, seconds, allowance)
        if seconds < math.inf:
            budget.extend(time.monotonic() + seconds - budget.ends_at)
        return values if step.each else values[0]

    async def _run(
        self, step: CompiledStep, intent: Intent, label: str, given: Any, lane: Lane
    ) -> Any:
        request, ticket = self._request(step, given), self._ticket_for(label, lane)
        question = intent.name, given, request.attached.identities
        if not (result := self._kept(ticket.path, question, intent)):
            with self._runner.span(label) as conclude:
                try:
                    result = await self._runner.run(intent, request, ticket)
                except Superseded:
                    self._ticket.spent += ticket.spent
                    raise
                conclude(result)
            lane.seconds = ticket.seconds
            self._tell(step, request, result, intent)
        self._runs.append(ran := Ran(label, result, question))
        if failure := result.failure:
            self._failed = self._failed if self._stop else ran
            raise Stop(failure.reason, failure.summary)
        return result.value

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

    def _ticket_for(self, label: str, lane: Lane) -> Ticket:
        own = self._ticket
        slot: Slot | None = lane if own.slot else None
        return replace(
            own,
            policy=self._policy,
            slot=slot,
            spent=[],
            path=self._path(label),
            outer=self._errand.budget,
            seconds=lane.seconds,
        )

    def _path(self, label: str) -> str:
        return f"{self._ticket.path}/{label}".removeprefix("/")

    def _tell(
        self, step: CompiledStep, request: Request, result: Result[Any], intent: Intent
    ) -> None:
        if self._policy.is_expendable or (self._stop and result.failure):
            return
        told = withheld(result) if content_withheld.get() else result
        self._errand.emit(Stepped(told, step.id, self._plan.ref))
        if follow := self._ticket.follower:  # without the files, which would outlast their room
            follow(replace(request, attached=NOTHING), result, intent, self._plan.versions[step.id])

    def _fail(self, label: str, stop: Stop) -> None:
        """Open calls of other items are paid for anyway, so they end in peace. No more begin."""
        if not self._stop:
            self._stop = self._errand.budget.called_off = tally.step_failed(label, stop)

    def _keep_runs(self) -> None:
        for run in self._runs:
            if replaced := self._ticket.kept.pop(path := self._path(run.label), None):
                self._ticket.spent.append(replaced.result.usage)
            self._ticket.kept[path] = Kept(run.question, run.result)

    def _kept(self, path: str, question: object, intent: Intent) -> Result[Any] | None:
        """One whose tools have acted stands even if its definition has changed."""
        if not (kept := self._ticket.kept.get(path)) or kept.question != question:
            return None
        result = kept.result
        if result.intent != reference(intent) and not any(one.tools for one in result.attempts):
            return None
        del self._ticket.kept[path]
        self._errand.budget.add(result.usage)
        return result

    async def _conclude(self) -> None:
        errand, last = self._errand, self._steps.giving_result
        value = await self._values.result(self._steps.result)
        value = errand.plan.shape.as_shown(copy.deepcopy(value))
        # A borrowed shape is that of the usual version, and a canary has passed its own.
        issues = [] if errand.intent.borrows_shape else errand.plan.shape.check(value)
        if not issues:
            errand.draft, issues = value, await errand.checker.check(value)
        if errors(issues):
            summary = f"The result of the steps was not accepted. {summarize(issues)}"
            raise Stop("rejected", summary, *issues)
        errand.issues += issues
        errand.answered_by = tally.answerer_of(self._runs)
        if last and not errand.intent.cites:
            cited = next(run.result.citations for run in self._runs if run.label == last.id)
            # Those of a step's own input would point into a text that no reader has.
            errand.checker.citations = cited and tuple(
                one for one in cited if not last.has_own_input or one.source != "input"
            )
