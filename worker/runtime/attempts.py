"""A model's attempts at one request, until one passes or a limit is met."""

import time
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from worker.checks.issues import Issue, errors, summarize
from worker.formats import strictjson
from worker.learning import confidence
from worker.providers.calls import Reply, Turn
from worker.providers.upstream import Target
from worker.runtime import prompt
from worker.runtime.budget import add_known
from worker.runtime.calling import ModelCalls
from worker.runtime.checking import why_refused
from worker.runtime.codec import ParsedReply, unparsed_tool_call
from worker.runtime.errand import Errand
from worker.runtime.plan import CallFormat, Shown
from worker.runtime.repeats import Asked
from worker.runtime.result import Attempt, Reason, Stop, ToolUse
from worker.runtime.tool_rounds import run_tools
from worker.runtime.waits import in_time

_NOT_REPEATED = " Another attempt would have repeated the last call at temperature 0."


class Attempts(Struct, eq=False):
    _errand: Errand
    _calls: ModelCalls
    _shown: Sequence[Shown]  # the examples that were chosen for this input
    _rounds: tuple[Turn, ...] = ()  # tool calls and outputs, kept so that no tool runs again
    _last: Asked | None = None  # the call whose answer failed the last attempt
    # Of the current attempt:
    _input_tokens: int | None = 0
    _output_tokens: int | None = 0
    _tool_uses: list[ToolUse] = []
    _is_final: bool = False  # as in `ParsedReply`

    async def until_one_passes(self, question: Turn) -> Attempt:
        """Raises Stop."""
        errand = self._errand
        plan, last, resumed = errand.plan, errand.budget.attempts, errand.request.escalated_at
        turns: tuple[Turn, ...] = (question,)
        was_unsure, is_repeat = resumed is not None, False
        for number in range(resumed or 1, last + 1):
            escalated = was_unsure or plan.escalates(number)
            if escalated and not plan.may_escalate:
                break
            if self._last:
                way = self._way(escalated)
                if is_repeat := self._last.is_repeated_by(*way, turns, plan.takes_fallback):
                    if escalated or not plan.escalates(last):
                        break
                    continue
            attempt = await self._attempt(number, escalated, question, turns)
            if attempt.passed:
                return attempt
            if errand.checker.is_rejected:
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
        attempt = errand.attempts[-1]
        reason: Reason = "unsure" if _is_unsure(attempt) else "attempts_exhausted"
        raise Stop(reason, summarize(attempt.issues) + _NOT_REPEATED * is_repeat)

    async def _attempt(
        self, number: int, escalated: bool, question: Turn, turns: tuple[Turn, ...]
    ) -> Attempt:
        errand, began = self._errand, time.monotonic()
        plan, checker = errand.plan, errand.checker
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
                errand.draft, errand.confidence = answer.value, sureness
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
                errand.issues += _numbered(self._calls.issues, number)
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
        if not attempt.passed:
            self._last = Asked(target, call_format.prefix, turns)
        errand.attempts.append(attempt)
        errand.issues += issues
        if stop:
            raise stop
        return attempt

    def _way(self, escalated: bool) -> tuple[Target, Callable[[Target], CallFormat]]:
        plan = self._errand.plan
        first = plan.escalation if escalated and plan.escalation else plan.target
        if veil := self._calls.veil:
            return first, partial(veil.call_format, plan, escalated)
        return first, plan.escalated_format if escalated else plan.answer_format

    def _call(
        self, escalated: bool, turns: tuple[Turn, ...]
    ) -> Awaitable[tuple[Target, CallFormat, Reply]]:
        first, format_for = self._way(escalated)
        takes_fallback = self._errand.plan.takes_fallback
        return self._calls.reply(first, format_for, turns, self._shown, takes_fallback)

    async def _answer(
        self, escalated: bool, turns: tuple[Turn, ...]
    ) -> tuple[Target, CallFormat, Reply, tuple[Turn, ...]]:
        """The first reply that asks for no tool, and the turns that led to it."""
        tools, budget = self._errand.plan.tools, self._errand.budget
        while True:
            target, call_format, reply = await self._call(escalated, turns)
            self._count(reply)
            if not (tools and reply.tool_calls and reply.finish == "stop"):
                return target, call_format, reply, turns
            budget.check(time.monotonic())  # no tool acts if its output could not be read
            self._errand.waiter.may_start_again = False  # its tools would act again
            round_of_tools = run_tools(reply, tools, self._tool_uses, self._calls.veil)
            exchange = await in_time(budget, round_of_tools)
            turns, self._rounds = turns + exchange, self._rounds + exchange

    def _read(self, call_format: CallFormat, reply: Reply) -> ParsedReply:
        errand = self._errand
        tools, given = errand.plan.tools, errand.request.input
        answer = unparsed_tool_call(reply, tools, given) if tools else None
        restore = self._calls.veil.restore if self._calls.veil else None
        return answer or call_format.codec.read(reply, errand.budget.output_tokens, given, restore)

    async def _vote(
        self, escalated: bool, turns: tuple[Turn, ...], reply: Reply, answer: ParsedReply
    ) -> tuple[Reply, ParsedReply, float]:
        """Asks the same again: the commonest value, and the share of the calls that gave it."""
        drawn = [(reply, answer)]
        for _ in range(self._errand.plan.samples - 1):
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
