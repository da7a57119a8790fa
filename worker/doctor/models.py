"""Each model that is in use, with each intent's request as it would be sent, and with a tool.

Calls go straight to the provider, once each, and no tool of the user's is run.
"""

import asyncio
import dataclasses
import time
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from worker.app.project import Project
from worker.app.starter import blanks_in
from worker.catalog.intent import Intent
from worker.catalog.tools import Tool
from worker.checks.issues import summarize
from worker.checks.schemas import Schema
from worker.doctor.cures import cure_for
from worker.doctor.findings import Finding
from worker.doctor.spending import try_batches
from worker.errors import ConfigError
from worker.plugin import ToolResult
from worker.providers.calls import Call, Cause, Prefix, ProviderError, Reply, Turn
from worker.providers.gateway import Gateway
from worker.providers.upstream import Target, Upstream
from worker.runtime import prompt
from worker.runtime.billing import lacks_logprobs
from worker.runtime.plan import CallFormat, Plan
from worker.runtime.tool_rounds import run_tools
from worker.schema.loosening import OF_TEXT
from worker.schema.plain import closed_object

_SECONDS = 60.0
_AT_ONCE = 4
_CODE = "K-4817"
_TOOL_TRIAL = {
    "name": "Doctor",
    "instruction": "Get today's code with the tool, and answer with it.",
    "tools": ["doctor.todays_code"],
    "shape": {"kind": "schema", "schema": closed_object({"code": {"type": "string"}}, ["code"])},
}


@dataclass(frozen=True)
class Trial:
    """One call that an intent would make."""

    subject: str
    intent: Intent
    call_format: CallFormat
    call: Call


@dataclass
class ModelTrials:
    target: Target
    trials: list[Trial] = field(default_factory=list)

    @property
    def with_tools(self) -> Trial | None:
        return next((trial for trial in self.trials if trial.call.prefix.tools), None)

    @property
    def most_calls(self) -> int:
        return 1 + len(self.trials) + 2 * bool(self.with_tools)


class _FailedError(Exception):
    def __init__(self, finding: Finding) -> None:
        self.finding = finding


class Models:
    """Making it plans the calls. The project's data sources must have been loaded."""

    def __init__(self, project: Project, intents: Iterable[Intent], *, tries_all: bool) -> None:
        """With `tries_all`, also the providers that none of the intents uses."""
        self._project = project
        self._tries_all = tries_all
        self._gateway = gateway = Gateway(project.providers, project.settings.providers)
        self._models: dict[Target, ModelTrials] = {}
        for name, settings in project.settings.providers.items():
            if settings.model and tries_all:
                self._of(gateway.target(name, settings.model))
        for intent in intents:
            for target, trial in _trials(intent, Plan(intent, project.scope, gateway)):
                self._of(target).trials.append(trial)

    def _of(self, target: Target) -> ModelTrials:
        return self._models.setdefault(target, ModelTrials(target))

    @property
    def most_calls(self) -> int:
        return sum(model.most_calls for model in self._models.values())

    def planned(self) -> list[tuple[Intent, Target, Call]]:
        return [(t.intent, m.target, t.call) for m in self._models.values() for t in m.trials]

    async def try_all(self) -> AsyncIterator[Finding]:
        for upstream in self._gateway.upstreams.values():
            try:
                async for finding in self._try_provider(upstream):
                    yield finding
            finally:
                await upstream.provider.close()

    async def _try_provider(self, upstream: Upstream) -> AsyncIterator[Finding]:
        subject = f"provider {upstream.name}"
        models = [model for model in self._models.values() if model.target.upstream is upstream]
        if not (models or self._tries_all):
            return
        if blanks := blanks_in(upstream.settings):
            cure = f"Fill in {blanks} in providers.{upstream.name}."
            yield Finding("fail", subject, "It still has the starter's blanks.", cure)
            return
        try:
            await upstream.provider.start()
        except ConfigError as error:
            yield Finding("fail", subject, str(error), f"See providers.{upstream.name}.")
            return
        if not models:
            yield Finding("warn", subject, "No model is named for it, so it was not tried.")
        if batches := upstream.provider.batches:
            yield await try_batches(upstream, batches)
        turns = asyncio.Semaphore(min(_AT_ONCE, upstream.settings.max_concurrency))

        async def attempt(trial: Callable[..., Any], *arguments: Any) -> Finding:
            async with turns:
                try:
                    found: Finding = await trial(*arguments)
                except _FailedError as failed:
                    return failed.finding
                return found

        for model in models:
            yield (finding := await attempt(self._try_model, model.target))
            if finding.status == "fail":
                continue  # all else would fail in the same way
            work = [attempt(_try_request, model.target, trial) for trial in model.trials]
            if trial := model.with_tools:
                work.append(attempt(self._try_tool, model.target, trial))
            for task in list(map(asyncio.create_task, work)):
                yield await task

    async def _try_model(self, target: Target) -> Finding:
        subject, began = f"model {target}", time.monotonic()
        prefix = Prefix(target.model, "Answer in one word.", params=target.upstream.settings.params)
        call = Call(
            prefix, (Turn("user", "Say OK."),), self._project.scope.limits.output_tokens or 1
        )
        reply = await _call(subject, target, call)
        answered = f"It answered in {time.monotonic() - began:.1f}s"
        if reply.input_tokens is None or reply.output_tokens is None:
            cure = "Results will have no tokens or cost, and cost limits will go by an estimate."
            return Finding("warn", subject, f"{answered}, but reported no usage.", cure)
        usage = f"{reply.input_tokens} + {reply.output_tokens} tokens"
        return Finding("ok", subject, f"{answered}, and reported {usage}.")

    async def _try_tool(self, target: Target, like: Trial) -> Finding:
        """With a tool of its own, since the user's would act, and with the intent's params."""

        async def todays_code(_: object) -> ToolResult:
            return ToolResult({"code": _CODE})

        subject, schema = f"tools on {target}", Schema({"type": "object", "properties": {}})
        tool = Tool("doctor.todays_code", "Gives today's code.", schema, todays_code)
        scope = dataclasses.replace(self._project.scope, tools={tool.name: tool})
        model = {"provider": target.upstream.name, "model": target.model}
        intent = Intent.from_code(_TOOL_TRIAL | model | {"params": like.call.prefix.params}, scope)
        plan, question = Plan(intent, scope, self._gateway), Turn("user", "What is today's code?")
        prefix, cap = plan.answer_format(target).prefix, like.call.output_tokens
        reply = await _call(subject, target, Call(prefix, (question,), cap), like.intent)
        if not reply.tool_calls:
            cure = (
                "Switch tool calling on in the server, or use a model that calls tools. Check too "
                f"that providers.{target.upstream.name} has the right `vendor`."
            )
            return Finding("fail", subject, "The model answered without calling its tool.", cure)
        exchange = await run_tools(reply, plan.tools, [])
        reply = await _call(subject, target, Call(prefix, (question, *exchange), cap), like.intent)
        if _CODE in reply.text:
            return Finding("ok", subject, "The model called a tool, and used what it returned.")
        message = "The model called a tool, but did not answer with what it returned."
        return Finding("warn", subject, message, "Try the intent with `eval`, or a larger model.")


def _trials(intent: Intent, plan: Plan) -> Iterator[tuple[Target, Trial]]:
    question = Turn("user", plan.examples[0][0] if plan.examples else "Hello.")
    for role, first, format_for, turn in (
        ("", plan.target, plan.answer_format, question),
        (" escalated", plan.escalation, plan.escalated_format, question),
        (" judged", plan.judge, plan.judge_format, prompt.judge_turn(question, "Hello.")),
    ):
        for target in (first, *first.fallbacks * plan.takes_fallback) if first else ():
            subject = f"intent {intent.name}@{intent.version}{role} on {target}"
            call_format = format_for(target)
            call = Call(call_format.prefix, (turn,), plan.limits.output_tokens or 1)
            yield target, Trial(subject, intent, call_format, call)


async def _try_request(target: Target, trial: Trial) -> Finding:
    """The answer itself is not judged: its input is made up."""
    subject, codec = trial.subject, trial.call_format.codec
    reply = await _call(subject, target, trial.call, trial.intent)
    taken = "The provider takes its request"
    if reply.tool_calls or reply.finish == "refused":
        return Finding("ok", subject, f"{taken}.")
    wants_logprobs = trial.call.prefix.wants_logprobs
    if wants_logprobs and lacks_logprobs(reply):
        cure = "Set `samples: 3` in learn.confidence and a temperature above 0, and learn again."
        return Finding("fail", subject, f"{taken}, but gives no log-probabilities.", cure)
    answer = codec.read(reply, trial.call.output_tokens)
    if reply.finish == "cut_off":
        message = f"{taken}, but the reply was cut off at {trial.call.output_tokens} tokens."
        cure = "Raise limits.output_tokens. Reasoning counts against it too."
        return Finding("fail" if answer.is_final else "warn", subject, message, cure)
    if trial.intent.redactor:  # the provider was not asked to keep these
        answer.issues = [issue for issue in answer.issues if issue.code not in OF_TEXT]
    if codec.reduced and (answer.issues or answer.repairs):
        fault = summarize(answer.issues)[:200] or f"It needed repair: {', '.join(answer.repairs)}."
        cure = f"If that is common, check that providers.{target.upstream.name} enforces schemas."
        return Finding("warn", subject, f"{taken}, but the reply did not fit. {fault}", cure)
    taken += ", schema included" * bool(codec.reduced)
    return Finding("ok", subject, f"{taken}{', and gives log-probabilities' * wants_logprobs}.")


async def _call(subject: str, target: Target, call: Call, intent: Intent | None = None) -> Reply:
    seconds = min(_SECONDS, target.upstream.settings.request_timeout)
    try:
        async with asyncio.timeout(seconds):
            return await target.upstream.provider.complete(call)
    except TimeoutError:
        error = ProviderError(Cause.TIMEOUT, f"no reply in {seconds:g}s")
    except ProviderError as refusal:
        error = refusal
    except Exception as crash:
        cure = "This is a fault in the provider's code; a run would end as internal_error."
        raise _FailedError(Finding("fail", subject, f"It raised {crash!r}.", cure)) from None
    cure = cure_for(error, target, call.prefix, intent)
    raise _FailedError(Finding("fail", subject, f"The call failed: {error}.", cure))
