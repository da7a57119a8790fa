"""The runtime that `run_intent` uses: one for each scope, and none for the process."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from worker.errors import WorkerError


class NoAmbientRuntimeError(WorkerError, RuntimeError):
    pass


@dataclass
class _Frame:
    """Tasks copy the context, so the end of a scope is written where their copies can see it."""

    runtime: Any
    outer: "_Frame | None"


_innermost: ContextVar[_Frame | None] = ContextVar("ambient_runtime", default=None)


@contextmanager
def ambient(runtime: Any) -> Iterator[None]:
    frame = _Frame(runtime, _innermost.get())
    token = _innermost.set(frame)
    try:
        yield
    finally:
        frame.runtime = None
        _innermost.reset(token)


def current() -> Any:
    frame = _innermost.get()
    while frame and frame.runtime is None:
        frame = frame.outer
    if frame is None:
        raise NoAmbientRuntimeError("run_intent needs an open `with runtime.ambient():` around it.")
    return frame.runtime
