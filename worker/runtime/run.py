"""One run: who answers. A person, memory, the specialist or the model."""

import time
from collections.abc import Sequence
from typing import Any

from msgspec import UNSET, Struct

from worker.checks.issues import errors
from worker.formats import strictjson
from worker.providers.calls import Turn
from worker.redaction.detectors import DetectorError
from worker.runtime import prompt
from worker.runtime.attempts import Attempts
from worker.runtime.calling import ModelCalls
from worker.runtime.consulting import Consultant
from worker.runtime.errand import Errand
from worker.runtime.memory import Memory
from worker.runtime.plan import Shown
from worker.runtime.result import Answerer, Stop, refusal
from worker.runtime.veil import Veil


class Run(Struct, eq=False):
    _errand: Errand
    _calls: ModelCalls
    _memory: Memory | None
    _consultant: Consultant
    _shown: Sequence[Shown] = ()  # the examples that were chosen for this input

    async def answer(self) -> None:
        """Leaves the accepted value in the errand, from the first who has one. Raises Stop."""
        errand, memory, text = self._errand, self._memory, self._user_turn()
        plan, request, attached = errand.plan, errand.request, errand.request.attached
        if request.answer is not UNSET:
            return await errand.take_persons_answer()
        if self._calls.veil:
            question = await self._hidden(self._calls.veil)
        else:
            question = Turn("user", prompt.with_texts(text, attached.shown), attached.files)
        key = Memory.key(plan, request) if memory else ""
        if memory and await self._recalls(memory, key):
            return None
        if plan.consults and await self._specialist_answers(question, text):
            return None
        try:
            attempt = await Attempts(errand, self._calls, self._shown).until_one_passes(question)
        except Stop as stop:
            if errand.attempts and stop.failure.reason != "provider_error":
                errand.waiter.served()
            raise
        errand.waiter.served()
        if memory and not self._calls.used_fallback:
            seconds = self._time_for_memory()
            await memory.keep(key, plan, attempt, errand.draft, errand.confidence, seconds)
        return None

    def _user_turn(self) -> str:
        errand = self._errand
        for choice in errand.plan.shape.choices:
            if choice.ids == []:
                raise refusal("internal_error", f"{choice.source.name} has no item to choose from.")
        try:
            return errand.intent.user_turn(errand.request.input, bool(errand.request.attachments))
        except Exception as error:
            raise _prompt_fails("this input", error) from None

    async def _hidden(self, veil: Veil) -> Turn:
        intent, request = self._errand.intent, self._errand.request
        try:
            return Turn("user", await veil.question(intent, request.input, request.attached))
        except (DetectorError, Stop):
            raise
        except Exception as error:
            raise _prompt_fails("this input once it has placeholders", error) from None

    async def _recalls(self, memory: Memory, key: str) -> bool:
        entry = await memory.recall(key, self._errand.plan, self._time_for_memory())
        return entry is not None and await self._accepts("memory", *entry)

    def _time_for_memory(self) -> float:
        """A store that hangs must leave the model most of the time that there is."""
        errand = self._errand
        return (errand.wanted_for or errand.budget.time_left)(time.monotonic()) / 4

    async def _specialist_answers(self, question: Turn, text: str) -> bool:
        errand = self._errand
        value, sureness, examples = await self._consultant.consult(
            errand.intent, errand.plan, errand.request, text, self._calls
        )
        if sureness is not None and await self._accepts("specialist", value, sureness, question):
            return True
        self._shown = examples()
        return False

    async def _accepts(
        self, who: Answerer, value: Any, sureness: float | None, unjudged: Turn | None = None
    ) -> bool:
        """A value that costs nothing. If it fails a check, the model is asked as if without it."""
        errand = self._errand
        issues = await errand.check(value)
        if unjudged and errand.plan.judge and not errors(issues):
            issues += await errand.checker.judge(unjudged, value, self._calls, lambda _: None)
        if errors(issues):
            return False
        errand.answered_by, errand.draft, errand.confidence = who, value, sureness
        errand.issues = [*self._calls.issues, *issues]
        self._calls.issues.clear()
        return True


def _prompt_fails(what: str, error: Exception) -> Stop:
    cause = strictjson.encodable(str(error)[:200])
    return refusal("invalid_request", f"The prompt fails on {what}: {cause}.")
