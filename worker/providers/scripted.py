"""A provider that answers from a script, for tests of intents and of what is built on them."""

import asyncio
import inspect
from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

from pydantic import Field

from worker.formats import strictjson
from worker.formats.datafiles import DataFile
from worker.formats.durations import Duration
from worker.formats.sections import Section, validate
from worker.providers.calls import Call, Cause, ProviderError, Reply
from worker.providers.provider import Provider
from worker.providers.settings import ProviderSettings


class _Script(Section):
    replies: list[Any] = Field(default_factory=list)
    when: dict[str, list[Any]] = Field(default_factory=dict)
    delay: Duration = 0


@dataclass(frozen=True)
class Delayed:
    seconds: float
    step: Any


def _steps(script: Iterable[Any]) -> deque[Any]:
    """A text or an object on its own is one step, not a step for each letter or key."""
    return deque([script] if isinstance(script, str | Mapping) else script)


class ScriptedProvider(Provider):
    """Each call takes the next step, and the last step repeats.

    A step is the reply's text, a value to send as JSON, a `Reply`, a `ProviderError` to raise, a
    `Delayed` step, or a function (sync or async) from the `Call` to a step. `when` gives separate
    scripts, each for the calls whose input contains its key. `calls` keeps the latest 10,000.
    """

    def __init__(
        self,
        replies: Iterable[Any] = (),
        *,
        when: Mapping[str, Iterable[Any]] | None = None,
        delay: float = 0,
    ) -> None:
        self.calls: deque[Call] = deque(maxlen=10_000)
        self._delay = delay
        self._scripts = {key: _steps(steps) for key, steps in (when or {}).items()}
        self._scripts.setdefault("", _steps(replies))

    @classmethod
    def from_settings(cls, settings: ProviderSettings) -> Self:
        script = validate(_Script, DataFile("options", settings.options))
        return cls(script.replies, when=script.when, delay=script.delay)

    async def complete(self, call: Call) -> Reply:
        self.calls.append(call)
        question = call.turns[call.question_at].text
        steps = next(steps for key, steps in self._scripts.items() if key in question)
        if not steps:
            cause = "the script has no reply for this input"
            raise ProviderError(Cause.BAD_REQUEST, cause, blames_input=True)
        step = Delayed(self._delay, steps.popleft() if len(steps) > 1 else steps[0])
        return await self._play(step, call)

    async def _play(self, step: Any, call: Call) -> Reply:
        if isinstance(step, Delayed):
            await asyncio.sleep(step.seconds)
            return await self._play(step.step, call)
        if callable(step):
            outcome = step(call)
            step = await outcome if inspect.isawaitable(outcome) else outcome
            return await self._play(step, call)
        if isinstance(step, Exception):
            raise step.with_traceback(None)
        if isinstance(step, Reply):
            return step
        text = step if isinstance(step, str) else strictjson.dumps(step)
        return Reply(text, "stop", call.estimate_input_tokens(), len(text) // 4 + 1)
