"""One run: check the input, look in memory, then attempts until one passes or a limit is met."""

import asyncio
import copy
import logging
import math
import time
from collections.abc import Awaitable
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from worker.catalog.intent import Intent
from worker.checks.issues import MOST_PER_CHECK, Issue, errors, summarize
from worker.checks.registries import ValidatorRegistry, run_validator
from worker.formats import strictjson
from worker.providers.calls import Reply, Turn
from worker.providers.upstream import Target
from worker.runtime import prompt
from worker.runtime.budget import Budget, add_known
from worker.runtime.calling import ModelCalls
from worker.runtime.codec import ParsedReply, unparsed_tool_call
from worker.runtime.memory import Memory
from worker.runtime.plan import CallFormat, Plan
from worker.runtime.request import Request
from worker.runtime.result import Attempt, Stop, ToolUse, refusal
from worker.runtime.tool_rounds import run_tools, what_tools_returned

log = logging.getLogger(__name__)
T = TypeVar("T")


class Run(Struct, eq=False):
    _intent: Intent
    _plan: Plan
    _request: Request
    _budget: Budget
    _calls: ModelCalls
    _validators: ValidatorRegistry
    _memory: Memory | None
    attempts: list[Attempt] = []
    issues: list[Issue] = []
    from_memory: bool = False
    _rounds: tuple[Turn, ...] = ()  # tool calls and outputs, kept so that no tool runs again
    # Of the current attempt:
    _input_tokens: int | None = 0
    _output_tokens: int | None = 0
    _tool_uses: list[ToolUse] = []
    _rejected: bool = False  # by a rule that allows no other attempt
    _is_final: bool = False  # as in `ParsedReply`
    _typed: Any = None  # its value, as the request's `as_type`

    async def value(self) -> Any:
        """The accepted value. Raises Stop."""
        question = self._question()
        key = Memory.key(self._plan, self._request) if self._memory else ""
        if self._memory and (
            entry := await self._memory.recall(key, self._plan, self._time_for_memory())
        ):
            issues = self._plan.shape.check(entry["value"]) or await self._check(entry["value"])
            if not errors(issues):
                self.issues, self.from_memory = issues, True
                return self._typed if self._request.as_type else entry["value"]

        turns: tuple[Turn, ...] = (question,)
        last = self._budget.attempts
        for number in range(1, last + 1):
            attempt, value = await self._attempt(number, question, turns)
            if attempt.passed:
                if self._memory and not self._calls.used_fallback:
                    await self._memory.keep(
                        key, self._plan, attempt, value, self._time_for_memory()
                    )
                return self._typed if self._request.as_type else value
            if self._rejected:
                raise Stop("rejected", summarize(attempt.issues))
            if self._is_final and self._plan.escalates(number) == self._plan.escalates(last):
                break
            turns = prompt.ask_again((question, *self._rounds), attempt.reply or "", attempt.issues)
        raise Stop("attempts_exhausted", summarize(self.attempts[-1].issues))

    def _time_for_memory(self) -> float:
        """A store that hangs must leave the model most of the time that there is."""
        return self._budget.time_left(time.monotonic()) / 4

    def _question(self) -> Turn:
        if self._budget.time_left(time.monotonic()) <= 0:
            raise self._budget.out_of_time()
        if issues := self._intent.check_input(self._request.input):
            raise Stop("invalid_request", summarize(issues), *issues)
        for choice in self._plan.shape.choices:
            if choice.ids == []:
                raise refusal("internal_error", f"{choice.source.name} has no item to choose from.")
        for name in self._plan.definition.validators:
            self._validators.resolve(name)  # found missing before a call is paid for
        try:
            text = self._intent.user_turn(self._request.input, bool(self._request.attachments))
        except Exception as error:
            cause = strictjson.encodable(str(error)[:200])
            raise refusal("invalid_request", f"The prompt fails on this input: {cause}.") from None
        return Turn("user", text, self._request.attachments)

    async def _attempt(
        self, number: int, question: Turn, turns: tuple[Turn, ...]
    ) -> tuple[Attempt, Any]:
        plan, began = self._plan, time.monotonic()
        self._input_tokens, self._output_tokens, self._tool_uses, self._rejected = 0, 0, [], False
        try:
            target, call_format, reply = await self._answer(plan.escalates(number), turns)
            given = self._request.input
            answer = unparsed_tool_call(reply, plan.tools, given) if plan.tools else None
            answer = answer or call_format.codec.read(reply, self._budget.output_tokens, given)
            self._is_final = answer.is_final
            if stop := _declined(answer, reply):
                reason, summary = stop.failure.reason, stop.failure.summary
                answer = ParsedReply(issues=[Issue(source="reply", code=reason, message=summary)])
            if not answer.issues:
                answer.issues = await self._check(answer.value)
            if plan.judge and not errors(answer.issues):
                answer.issues += await self._judge(question, answer.value)
        except BaseException:
            # The attempt gets no entry, but a tool may have acted, and readers must know.
            self._calls.issues[:0] = map(_unfinished_use, self._tool_uses)
            raise
        finally:
            if self._calls.issues:
                self.issues += _numbered(self._calls.issues, number)
                self._calls.issues.clear()

        issues = _numbered(answer.issues, number)
        attempt = Attempt(
            number=number,
            passed=not errors(issues),
            provider=target.upstream.name,
            model=target.model,
            input_tokens=self._input_tokens,
            output_tokens=self._output_tokens,
            duration_ms=round((time.monotonic() - began) * 1000),
            reply=strictjson.encodable(reply.text),
            repairs=tuple(answer.repairs),
            issues=issues,
            tools=tuple(self._tool_uses),
        )
        self.attempts.append(attempt)
        self.issues += issues
        if stop:
            raise stop
        return attempt, answer.value

    async def _answer(
        self, escalated: bool, turns: tuple[Turn, ...]
    ) -> tuple[Target, CallFormat, Reply]:
        """The first reply that asks for no tool."""
        plan = self._plan
        first = plan.escalation if escalated and plan.escalation else plan.target
        format_for = plan.escalated_format if escalated else plan.answer_format
        while True:
            target, call_format, reply = await self._calls.reply(first, format_for, turns)
            self._count(reply)
            if not (plan.tools and reply.tool_calls and reply.finish == "stop"):
                return target, call_format, reply
            self._budget.check(time.monotonic())  # no tool acts if its output could not be read
            self._calls.waiter.may_start_again = False  # its tools would act again
            exchange = await self._in_time(run_tools(reply, plan.tools, self._tool_uses))
            turns, self._rounds = turns + exchange, self._rounds + exchange

    def _count(self, reply: Reply) -> None:
        self._input_tokens = add_known(self._input_tokens, reply.input_tokens)
        self._output_tokens = add_known(self._output_tokens, reply.output_tokens)

    async def _check(self, value: Any) -> list[Issue]:
        """Type, rules, validators. Each stage runs only if those before it have passed."""
        own, wanted = self._intent.shape.converter, self._request.as_type
        typed, issues = own.convert(value) if own else (value, [])
        if wanted and not issues:
            is_own = own and own.target is wanted.target
            self._typed, issues = (typed, []) if is_own else wanted.convert(value)
        if issues:
            return issues
        request, returned = self._request, what_tools_returned(self._rounds) if self._rounds else ()
        evidence = request.input, bool(request.attachments), returned
        for rule, found in self._intent.apply_rules(value, *evidence):
            issues += found
            self._rejected |= not rule.spec.retry and bool(errors(found))
        for name in () if errors(issues) else self._plan.definition.validators:
            issues += await self._validate(name, copy.deepcopy(typed))
        return issues

    async def _validate(self, name: str, typed: Any) -> list[Issue]:
        async def findings() -> list[str]:
            try:
                return await run_validator(self._validators.resolve(name), typed)
            except (Exception, SystemExit) as error:
                log.exception("validator_raised", extra={"request_id": self._request.id})
                cause = f"The validator {name} raised {type(error).__name__}."
                issue = Issue(source="validator", code=name, message=cause)
                raise Stop("internal_error", cause, issue) from None

        return [
            Issue(source="validator", code=name, message=strictjson.encodable(message))
            for message in (await self._in_time(findings()))[:MOST_PER_CHECK]
        ]

    async def _judge(self, question: Turn, value: Any) -> list[Issue]:
        """An unreadable verdict never passes: the judge is asked again while calls are left."""
        assert self._plan.judge
        case = (prompt.judge_turn(question, value),)
        asking: tuple[Turn, ...] = case
        while True:
            _, call_format, reply = await self._calls.reply(
                self._plan.judge, self._plan.judge_format, asking
            )
            self._count(reply)
            if reply.finish == "refused":
                message = f"The judge refused: {_why_refused(reply)}"
                issue = Issue(source="judge", code="refused", message=message)
                raise Stop("refused", message, issue)
            verdict = call_format.codec.read(reply, self._budget.output_tokens)
            if not verdict.issues:
                break
            message = f"The judge's verdict could not be read. {summarize(verdict.issues)}"
            self._calls.issues.append(Issue(source="judge", code="unreadable", message=message))
            asking = prompt.ask_again(case, strictjson.encodable(reply.text), verdict.issues)
        if verdict.value["pass"]:
            return []
        findings = [finding for finding in verdict.value["findings"] if finding.strip()]
        return [
            Issue(source="judge", code="criteria", message=finding[:2000])
            for finding in findings[:MOST_PER_CHECK] or ["The judge did not pass the answer."]
        ]

    async def _in_time(self, work: Awaitable[T]) -> T:
        left = self._budget.time_left(time.monotonic())
        try:
            async with asyncio.timeout(None if left == math.inf else left):
                return await work
        except TimeoutError:
            raise self._budget.out_of_time() from None


def _declined(answer: ParsedReply, reply: Reply) -> Stop | None:
    """A model that declined to answer is not asked again."""
    if reply.finish == "refused":
        return Stop("refused", f"The model refused: {_why_refused(reply)}")
    return Stop("abstained", answer.abstained[:2000]) if answer.abstained else None


def _unfinished_use(use: ToolUse) -> Issue:
    message = f"The tool {use.name} was called with {strictjson.brief(use.arguments, 500)}."
    return Issue(source="reply", code="tool_called", severity="warn", message=message)


def _why_refused(reply: Reply) -> str:
    return strictjson.encodable(reply.text[:500]).strip() or "no reason was given."


def _numbered(issues: list[Issue], attempt: int) -> tuple[Issue, ...]:
    return tuple(replace(issue, attempt=attempt) for issue in issues) if issues else ()
