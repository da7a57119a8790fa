"""Background tasks that are named and watched: one that dies stops the worker."""

import asyncio
import contextlib
import logging
from collections.abc import Callable, Coroutine
from typing import Any

log = logging.getLogger(__name__)


def is_own_cancellation(error: BaseException) -> bool:
    """Users' code also raises CancelledError when it awaits something else that was cancelled."""
    task = asyncio.current_task()
    return isinstance(error, asyncio.CancelledError) and (task is None or task.cancelling() > 0)


def wake(future: "asyncio.Future[Any]") -> None:
    if not future.done():
        future.set_result(None)


async def until(condition: Callable[[], bool], seconds: float | None = None) -> None:
    """Returns when the condition holds, or the time is up."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            while not condition():
                await asyncio.sleep(0.01)


async def cancel_and_wait(*tasks: "asyncio.Task[Any] | None") -> None:
    """Cancels again until they end: some of aiokafka's take one cancel as a cue to tidy up."""
    remaining = {task for task in tasks if task}
    while remaining:
        for task in remaining:
            task.cancel()
        done, remaining = await asyncio.wait(remaining, timeout=0.2)
        for task in done:
            if not task.cancelled():
                task.exception()


class Supervisor:
    def __init__(self, on_death: Callable[[str], None]) -> None:
        self._on_death = on_death
        self._running: set[asyncio.Task[None]] = set()

    def start(self, name: str, work: Coroutine[Any, Any, None]) -> "asyncio.Task[None]":
        task = asyncio.create_task(work, name=name)
        self._running.add(task)
        task.add_done_callback(self._ended)
        return task

    def _ended(self, task: "asyncio.Task[None]") -> None:
        self._running.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self.died(task.get_name(), error)

    def died(self, name: str, error: BaseException) -> None:
        log.critical("task_died", exc_info=error, extra={"task": name})
        self._on_death(name)

    async def stop(self, seconds: float) -> None:
        """Cancels every task, and after `seconds` again until it ends."""
        for task in self._running:
            task.cancel()
        if self._running:
            await asyncio.wait(self._running, timeout=seconds)
        await cancel_and_wait(*self._running)
