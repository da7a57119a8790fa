"""`asyncio.timeout` for work that nearly always ends in time.

All limits share one timer. A timer for each model call was a thirtieth of a request's CPU.
"""

import asyncio
from math import inf
from typing import Any

from msgspec import Struct


class Deadlines:
    def __init__(self) -> None:
        self.running: dict[asyncio.Task[Any], float] = {}  # with the loop's time when each is due
        self._loop: asyncio.AbstractEventLoop | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._timer_at = inf

    def after(self, seconds: float) -> "Deadline":
        """To be entered at once, with `with`. A task has one at a time."""
        loop = asyncio.get_running_loop()
        task = asyncio.current_task(loop)
        assert task
        due = self.running[task] = loop.time() + seconds
        if due < self._timer_at or loop is not self._loop:
            self._set_timer(loop, due)
        return Deadline(self, task, task.cancelling())

    def _set_timer(self, loop: asyncio.AbstractEventLoop, due: float) -> None:
        if self._timer and loop is self._loop:
            self._timer.cancel()
        self._loop, self._timer_at = loop, due
        self._timer = loop.call_at(due, self._expire, loop, due) if due < inf else None

    def _expire(self, loop: asyncio.AbstractEventLoop, due: float) -> None:
        now = max(due, loop.time())
        for task in [task for task, at in self.running.items() if at <= now]:
            del self.running[task]
            task.cancel()
        self._set_timer(loop, min(self.running.values(), default=inf))


class Deadline(Struct):
    _deadlines: Deadlines
    _task: "asyncio.Task[Any]"
    _cancelling: int  # requests to cancel the task that came before
    has_expired: bool = False

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.has_expired = self._deadlines.running.pop(self._task, None) is None
        is_only_cause = self.has_expired and self._task.uncancel() <= self._cancelling
        if is_only_cause and kind is asyncio.CancelledError:
            raise TimeoutError
