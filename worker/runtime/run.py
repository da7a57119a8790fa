"""One run: who answers, and for a model, attempts until one passes or a limit is met."""

import copy
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any

from msgspec import UNSET, Struct
from msgspec.structs import replace

from worker.catalog.intent import Intent
from worker.checks.issues import Issue, errors, summarize
from worker.formats import strictjson
from worker.learning import confidence
from worker.providers.calls import Reply, Turn
from worker.providers.upstream import Target
from worker.redaction.detectors import DetectorError
from worker.runtime import prompt
from worker.runtime.budget import Budget, add_known
from worker.runtime.calling import ModelCalls, in_time
from worker.runtime.checking import Checker, why_refused
from worker.runtime.codec import ParsedReply, unparsed_tool_call
from worker.runtime.consulting import Consultant
from worker.runtime.memory import Memory
from worker.runtime.plan import CallFormat, Plan, Shown
from worker.runtime.request import Request
from worker.runtime.result import Answerer, Attempt, Reason, Stop, ToolUse, refusal
from worker.runtime.tool_rounds import run_tools
from worker.runtime.veil import Veil, attachment_refusal


class Run(Struct, eq=False):
    _intent: Intent
    _plan: Plan
    _request: Request
    _budget: Budget
    _calls: ModelCalls
    _checker: Checker
    _memory: Memory | None
    _consultant: Consultant
    attempts: list[Attempt] = []
    issues: list[Issue] = []
    answered_by: Answerer = "model"
    draft: Any = None  # the last value that fitted the shape
    confidence: float | None = None  # in that value
    _shown: Sequence[Shown] = ()  # the examples that were chosen for this input
    _rounds: tuple[Turn, ...] = ()  # tool calls and outputs, kept so that no tool runs again
    # Of the current attempt:
    _input_tokens: int | None = 0
    _output_tokens: int | None = 0
    _tool_uses: list[ToolUse] = []
    _is_final: bool = False  # as in `ParsedReply`

    async def value(self) -> Any:
        """The accepted value, from the first who has one. Raises Stop."""
        question, memory = self._question(), self._memory
        if self._calls.veil and self._request.answer is UNSET:
            question = await self._hidden(question, self._calls.veil)
        key = Memory.key(self._plan, self._request) if memory else ""
        if self._request.answer is not UNSET:
            await self._take_persons_answer()
        elif not (memory and await self._recalls(memory, key)) and not (
            self._plan.consults and await self._specialist_answers(question)
        ):
            attempt = await self._ask_model(question)
            if memory and not self._calls.used_fallback:
                seconds = self._time_for_memory()
                await memory.keep(key, self._plan, attempt, self.draft, self.confidence, seconds)
        return self._checker.typed if self._request.as_type else self.draft

    def _question(self) -> Turn:
        if self._budget.time_left(time.monotonic()) <= 0:
            raise self._budget.out_of_time()
        if issues := self._intent.check_input(self._request.input):
            raise Stop("invalid_request", summarize(issues), *issues)
        for choice in self._plan.shape.choices:
            if choice.ids == []:
                raise refusal("internal_error", f"{choice.source.name} has no item to choose from.")
        if self._plan.definition.validators:
            self._checker.find_validators()
        try:
            text = self._intent.user_turn(self._request.input, bool(self._request.attachments))
        except Exception as error:
            raise _prompt_fails("this input", error) from None
        return Turn("user", text, self._request.attachments)

    async def _hidden(self, question: Turn, veil: Veil) -> Turn:
        if question.attachments:
            raise attachment_refusal()
        try:
            return Turn("user", await veil.question(self._intent, self._request.input))
        except DetectorError:
            raise
        except Exception as error:
            raise _prompt_fails("this input once it has placeholders", error) from None

    async def _take_persons_answer(self) -> None:
        value = self._plan.shape.as_shown(copy.deepcopy(self._request.answer))
        if not (issues := self._plan.shape.check(value)):
            self.draft, issues = value, await self._checker.check(value)
        if errors(issues):
            raise Stop("rejected", f"The `answer` was not accepted. {summarize(issues)}", *issues)
        self.answered_by, self.issues = "person", issues

    async def _recalls(self, memory: Memory, key: str) -> bool:
        entry = await memory.recall(key, self._plan, self._time_for_memory())
        return entry is not None and await self._accepts("memory", *entry)

    def _time_for_memory(self) -> float:
        """A store that hangs must leave the model most of the time that there is."""
        return self._budget.time_left(time.monotonic()) / 4

    async def _specialist_answers(self, question: Turn) -> bool:
        value, sureness, examples = await self._consultant.consult(
            self._intent, self._plan, self._request, question.text, self._calls
        )
        if sureness is not None and await self._accepts("specialist", value, sureness, question):
            return True
        self._shown = examples()
        return False

    async def _accepts(
        self, who: Answerer, value: Any, sureness: float | None, unjudged: Turn | None = None
    ) -> bool:
        """A value that costs nothing. If it fails a check, the model is asked as if without it."""
        issues = self._plan.shape.check(value) or await self._checker.check(value)
        if unjudged and self._plan.judge and not errors(issues):
            issues += await self._checker.judge(unjudged, value, self._calls, self._count)
        if errors(issues):
            return False
        self.answered_by, self.draft, self.confidence = who, value, sureness
        self.issues = [*self._calls.issues, *issues]
        self._calls.issues.clear()
        return True

    async def _ask_model(self, question: Turn) -> Attempt:
        """The attempt that passed."""
        plan, last, resumed = self._plan, self._budget.attempts, self._request.escalated_at
        turns: tuple[Turn, ...] = (question,)
        was_unsure = resumed is not None
        for number in range(resumed or 1, last + 1):
            escalated = was_unsure or plan.escalates(number)
            if escalated and not plan.may_escalate:
                break
            attempt = await self._attempt(number, escalated, question, turns)
            if attempt.passed:
                return attempt
            if self._checker.is_rejected:
                raise Stop("rejected", summarize(attempt.issues))
            if plan.thresholds and _is_unsure(attempt):  # there is nothing to tell the model
                if escalated:
                    break
                was_unsure, turns = True, (question, *self._rounds)
                continue
            if self._is_final and (escalated or not plan.escalates(last)):
                break
            veil = self._calls.veil
            findings = veil.findings(errors(attempt.issues)) if veil else attempt.issues
            turns = prompt.ask_again((question, *self._rounds), attempt.reply or "", findings)
        reason: Reason = "unsure" if _is_unsure(self.attempts[-1]) else "attempts_exhausted"
        raise Stop(reason, summarize(self.attempts[-1].issues))

    async def _attempt(
        self, number: int, escalated: bool, question: Turn, turns: tuple[Turn, ...]
    ) -> Attempt:
        plan, began, checker = self._plan, time.monotonic(), self._checker
        self._input_tokens, self._output_tokens, self._tool_uses = 0, 0, []
        checker.is_rejected, sureness = False, None
        try:
            target, call_format, reply, turns = await self._answer(escalated, turns)
            answer = self._read(call_format, reply)
            if plan.samples > 1 and reply.finish != "refused":
                reply, answer, sureness = await self._vote(escalated, turns, reply, answer)
            self._is_final = answer.is_final
            if stop := _declined(answer, reply):
                reason, summary = stop.failure.reason, stop.failure.summary
                answer = ParsedReply(issues=[Issue(source="reply", code=reason, message=summary)])
            if not answer.issues:
                if call_format.prefix.wants_logprobs:
                    is_json = call_format.codec.is_json
                    sureness = confidence.of_value(reply.text, reply.logprobs, is_json)
                self.draft, self.confidence = answer.value, sureness
                answer.issues = await checker.check(answer.value, self._rounds, self._calls.veil)
            if plan.judge and not errors(answer.issues):
                answer.issues += await checker.judge(
                    question, answer.value, self._calls, self._count
                )
            # Last, so that a run goes as it did in `learn`, which had no threshold, up to here.
            if sureness is not None and not errors(answer.issues):
                answer.issues += _doubts(sureness, plan.threshold(escalated))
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
        return attempt

    def _call(
        self, escalated: bool, turns: tuple[Turn, ...]
    ) -> Awaitable[tuple[Target, CallFormat, Reply]]:
        plan = self._plan
        first = plan.escalation if escalated and plan.escalation else plan.target
        format_for: Callable[[Target], CallFormat]
        format_for = plan.escalated_format if escalated else plan.answer_format
        if veil := self._calls.veil:
            format_for = partial(veil.call_format, plan, escalated)
        return self._calls.reply(first, format_for, turns, self._shown, plan.takes_fallback)

    async def _answer(
        self, escalated: bool, turns: tuple[Turn, ...]
    ) -> tuple[Target, CallFormat, Reply, tuple[Turn, ...]]:
        """The first reply that asks for no tool, and the turns that led to it."""
        tools = self._plan.tools
        while True:
            target, call_format, reply = await self._call(escalated, turns)
            self._count(reply)
            if not (tools and reply.tool_calls and reply.finish == "stop"):
                return target, call_format, reply, turns
            self._budget.check(time.monotonic())  # no tool acts if its output could not be read
            self._calls.waiter.may_start_again = False  # its tools would act again
            round_of_tools = run_tools(reply, tools, self._tool_uses, self._calls.veil)
            exchange = await in_time(self._budget, round_of_tools)
            turns, self._rounds = turns + exchange, self._rounds + exchange

    def _read(self, call_format: CallFormat, reply: Reply) -> ParsedReply:
        tools, given = self._plan.tools, self._request.input
        answer = unparsed_tool_call(reply, tools, given) if tools else None
        restore = self._calls.veil.restore if self._calls.veil else None
        return answer or call_format.codec.read(reply, self._budget.output_tokens, given, restore)

    async def _vote(
        self, escalated: bool, turns: tuple[Turn, ...], reply: Reply, answer: ParsedReply
    ) -> tuple[Reply, ParsedReply, float]:
        """Asks the same again: the commonest value, and the share of the calls that gave it."""
        drawn = [(reply, answer)]
        for _ in range(self._plan.samples - 1):
            _, call_format, again = await self._call(escalated, turns)
            self._count(again)
            drawn.append((again, self._read(call_format, again)))
        voters = [
            (strictjson.identity(parsed.value), (one, parsed))
            for one, parsed in drawn
            if not (parsed.issues or one.tool_calls or _declined(parsed, one))
        ]
        for value, votes in Counter(value for value, _ in voters).most_common(1):
            return *dict(voters[::-1])[value], round(votes / len(drawn), 6)
        return reply, answer, 0

    def _count(self, reply: Reply) -> None:
        self._input_tokens = add_known(self._input_tokens, reply.input_tokens)
        self._output_tokens = add_known(self._output_tokens, reply.output_tokens)


def _prompt_fails(what: str, error: Exception) -> Stop:
    cause = strictjson.encodable(str(error)[:200])
    return refusal("invalid_request", f"The prompt fails on {what}: {cause}.")


def _declined(answer: ParsedReply, reply: Reply) -> Stop | None:
    """A model that declined to answer is not asked again."""
    if reply.finish == "refused":
        return Stop("refused", f"The model refused: {why_refused(reply)}")
    return Stop("abstained", answer.abstained[:2000]) if answer.abstained else None


def _doubts(sureness: float, threshold: float) -> list[Issue]:
    if sureness >= threshold:
        return []
    message = f"The model's confidence is {sureness:g}, below the threshold of {threshold:g}."
    return [Issue(source="guardrail", code="confidence", message=message)]


def _is_unsure(attempt: Attempt) -> bool:
    return any((one.source, one.code) == ("guardrail", "confidence") for one in attempt.issues)


def _unfinished_use(use: ToolUse) -> Issue:
    message = f"The tool {use.name} was called with {strictjson.brief(use.arguments, 500)}."
    return Issue(source="reply", code="tool_called", severity="warn", message=message)


def _numbered(issues: list[Issue], attempt: int) -> tuple[Issue, ...]:
    return tuple(replace(issue, attempt=attempt) for issue in issues) if issues else ()
