"""Runs a file of requests side by side, and hands over their results in the file's order."""

import asyncio
import codecs
import contextlib
import re
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from itertools import chain, islice
from typing import Any, BinaryIO

from worker.app.runtime import Runtime
from worker.errors import WorkerError
from worker.runtime.engine import Handled
from worker.runtime.policy import Policy
from worker.runtime.request import decode_request
from worker.runtime.result import Result
from worker.runtime.retries import Patience

_MOST_HELD = 10_000  # finished documents behind a slow one
_OPENS_DOCUMENT = re.compile(rb"\[\s*(\{.*)?|\{(.*([{\[]|[^}],))?")
_WHOLE_OBJECT = re.compile(rb"\{.*\}")
_Line = tuple[int, bytes]


def request_lines(stream: BinaryIO) -> Iterator[_Line]:
    """Raises WorkerError for a file that is not JSON Lines at all."""
    lines = _filled_lines(stream)
    opening = list(islice(lines, 1))
    if opening and _OPENS_DOCUMENT.fullmatch(first := opening[0][1]):
        opening += islice(lines, 1)  # only now, since a pipe may wait for the first document
        if first == b"[" or not _WHOLE_OBJECT.fullmatch(opening[-1][1]):
            is_array = first.startswith(b"[")
            form = "is a JSON array" if is_array else "spreads an object over several lines"
            raise WorkerError(
                f"The file {form}, and batch reads JSON Lines: one request on each line. "
                f"`jq -c '.{'[]' * is_array}'` converts it."
            )
    yield from opening
    yield from lines


def _filled_lines(stream: BinaryIO) -> Iterator[_Line]:
    for number, line in enumerate(chain.from_iterable(map(bytes.splitlines, stream)), 1):
        if number == 1 and line.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise WorkerError("The file is UTF-16, and JSON Lines is UTF-8: save it as that.")
        if content := line.removeprefix(codecs.BOM_UTF8).strip():
            yield number, content


class Batch:
    """`advance` is called as each run ends. An outage stops the batch, and `outage` says why."""

    def __init__(self, runtime: Runtime, concurrency: int, advance: Callable[[], None]) -> None:
        self.outage: str | None = None
        self._engine = runtime.engine
        self._policy = Policy(
            Patience.RATE_LIMITS, max_request_bytes=runtime.settings.max_request_bytes
        )
        self._advance = advance
        self._run_slots = threading.Semaphore(concurrency)
        self._result_slots = threading.Semaphore(concurrency + _MOST_HELD)
        self._started: asyncio.Queue[tuple[int, asyncio.Task[Handled]] | Exception | None]
        self._started = asyncio.Queue()

    async def results(self, lines: Iterator[_Line]) -> AsyncIterator[tuple[int, Result[Any]]]:
        """Each with the number of its line."""
        loop = asyncio.get_running_loop()
        # A thread, since a pipe may keep its next line back until it has seen a document.
        threading.Thread(target=self._read, args=(lines, loop), daemon=True).start()
        held: list[tuple[int, Result[Any]]] = []
        while entry := await self._started.get():
            if isinstance(entry, Exception):
                raise entry
            number, handled = entry[0], await entry[1]
            held.append((number, handled.result))
            self._result_slots.release()
            # A run that an outage ended is yielded only if a later one finished, to keep the order.
            if not handled.outage:
                for numbered in held:
                    yield numbered
                held.clear()

    def _read(self, lines: Iterator[_Line], loop: asyncio.AbstractEventLoop) -> None:
        ending = None
        with contextlib.suppress(RuntimeError):  # the loop is closed
            try:
                for line in lines:
                    self._result_slots.acquire()
                    self._run_slots.acquire()
                    if self.outage:
                        break
                    loop.call_soon_threadsafe(self._start, *line)
            except (WorkerError, OSError) as error:
                ending = WorkerError(str(error))
            loop.call_soon_threadsafe(self._started.put_nowait, ending)

    def _start(self, number: int, line: bytes) -> None:
        if not self.outage:
            self._started.put_nowait((number, asyncio.create_task(self._run(number, line))))

    async def _run(self, number: int, line: bytes) -> Handled:
        request = decode_request(line, f"line-{number}", self._policy)
        handled = await self._engine.submit(request, self._policy)
        if handled.outage and not self.outage:
            self.outage = handled.outage
            self._started.put_nowait(None)
        self._run_slots.release()
        self._advance()
        return handled
