"""Whether a value that fits the shape may be published, whoever gave it."""

import copy
import logging
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from msgspec import UNSET, Struct, UnsetType

from worker.catalog.intent import Intent
from worker.checks.citations import Citation
from worker.checks.issues import MOST_PER_CHECK, Issue, errors, summarize
from worker.checks.registries import ValidatorRegistry, run_validator
from worker.concurrency.threads import unless_quick
from worker.formats import strictjson
from worker.providers.calls import Reply, Turn
from worker.runtime import prompt
from worker.runtime.budget import Budget
from worker.runtime.calling import ModelCalls
from worker.runtime.plan import Outline
from worker.runtime.repeats import Asked
from worker.runtime.request import Request
from worker.runtime.result import Stop
from worker.runtime.tool_rounds import what_tools_returned
from worker.runtime.veil import Veil
from worker.runtime.waits import in_time

log = logging.getLogger(__name__)
_NOT_REPEATED = "The calls that were left would have repeated the judge's last at temperature 0."


class Checker(Struct, eq=False):
    """Of one run. Its attributes describe the value that it checked last."""

    _intent: Intent
    _plan: Outline
    request: Request
    _budget: Budget
    _validators: ValidatorRegistry
    is_rejected: bool = False  # by a rule that allows no other attempt
    typed: Any = None  # as the request's `as_type`
    citations: tuple[Citation, ...] | UnsetType = UNSET
    is_validating: bool = False
    _judged: tuple[Asked, list[Issue]] | None = None  # the last case, and the verdict on it

    def find_validators(self) -> None:
        """So that one is found missing before a call is paid for."""
        for name in self._plan.definition.validators:
            self._validators.resolve(name)

    async def check(
        self, value: Any, tool_rounds: tuple[Turn, ...] = (), veil: Veil | None = None
    ) -> list[Issue]:
        """Type, rules, validators. Each stage runs only if those before it have passed."""
        own, wanted = self._intent.shape.converter, self.request.as_type
        typed, issues = own.convert(value) if own else (value, [])
        if wanted and not issues:
            is_own = own and own.target is wanted.target
            self.typed, issues = (typed, []) if is_own else wanted.convert(value)
        if issues:
            return issues
        intent, given, attached = self._intent, self.request.input, self.request.attached
        returned = what_tools_returned(tool_rounds, veil) if tool_rounds else ()
        evidence = given, attached.has_unsearched, returned, attached.searched
        if attached.searched or intent.cites:
            cited: dict[str, Citation] = {}
            size = attached.characters + len(strictjson.encode(given))
            began, apply = time.monotonic(), partial(intent.apply_rules, cited=cited)
            broken = await unless_quick(size, partial(apply, value, *evidence))
            self._budget.extend(time.monotonic() - began)  # it may have queued behind a longer text
            self.citations = tuple(cited.values()) if intent.cites else UNSET
        else:
            broken = intent.apply_rules(value, *evidence)
        for rule, found in broken:
            issues += found
            self.is_rejected |= not rule.spec.retry and bool(errors(found))
        for name in () if errors(issues) else self._plan.definition.validators:
            issues += await self._validate(name, copy.deepcopy(typed))
        return issues

    async def _validate(self, name: str, typed: Any) -> list[Issue]:
        async def findings() -> list[str]:
            try:
                return await run_validator(self._validators.resolve(name), typed)
            except (Exception, SystemExit) as error:
                log.exception("validator_raised", extra={"request_id": self.request.id})
                cause = f"The validator {name} raised {type(error).__name__}."
                issue = Issue(source="validator", code=name, message=cause)
                raise Stop("internal_error", cause, issue) from None

        self.is_validating = True
        try:
            messages = await in_time(self._budget, findings())
        finally:
            self.is_validating = False
        return [
            Issue(source="validator", code=name, message=strictjson.encodable(message))
            for message in messages[:MOST_PER_CHECK]
        ]

    async def judge(
        self, question: Turn, value: Any, calls: ModelCalls, count: Callable[[Reply], None]
    ) -> list[Issue]:
        """An unreadable verdict never passes: the judge is asked again while calls are left."""
        plan, veil = calls.plan, calls.veil
        assert plan.judge
        way = plan.judge, plan.judge_format
        case = (prompt.judge_turn(question, veil.hide(value) if veil else value),)
        if self._judged and self._judged[0].is_repeated_by(*way, case, plan.takes_fallback):
            return self._judged[1].copy()
        asking: tuple[Turn, ...] = case
        while True:
            target, call_format, reply = await calls.reply(*way, asking, (), plan.takes_fallback)
            count(reply)
            if reply.finish == "refused":
                message = f"The judge refused: {why_refused(reply)}"
                issue = Issue(source="judge", code="refused", message=message)
                raise Stop("refused", message, issue)
            verdict = call_format.codec.read(reply, self._budget.output_tokens)
            if not verdict.issues:
                break
            message = f"The judge's verdict could not be read. {summarize(verdict.issues)}"
            calls.issues.append(Issue(source="judge", code="unreadable", message=message))
            last = Asked(target, call_format.prefix, asking)
            asking = prompt.ask_again(case, strictjson.encodable(reply.text), verdict.issues)
            self._budget.check(time.monotonic())
            if last.is_repeated_by(*way, asking, plan.takes_fallback):
                raise Stop("model_calls_exhausted", _NOT_REPEATED)
        issues = [] if verdict.value["pass"] else _findings(verdict.value["findings"], veil)
        self._judged = Asked(target, call_format.prefix, case), issues.copy()
        return issues


def _findings(written: list[str], veil: Veil | None) -> list[Issue]:
    findings = [finding for finding in written if finding.strip()]
    if veil:
        findings, _ = veil.restore(findings)
    return [
        Issue(source="judge", code="criteria", message=finding[:2000])
        for finding in findings[:MOST_PER_CHECK] or ["The judge did not pass the answer."]
    ]


def why_refused(reply: Reply) -> str:
    return strictjson.encodable(reply.text[:500]).strip() or "no reason was given."
