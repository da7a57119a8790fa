"""`batch`: a request a line in, a document a line out, in order."""

import asyncio
import codecs
import contextlib
import os
import sys
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any, BinaryIO

import typer

from worker.app.runtime import Runtime
from worker.cli.arguments import ConfigPath, run_async
from worker.cli.terminal import err, plain, print_json, progress_bar
from worker.errors import WorkerError
from worker.observe import logs
from worker.runtime.calling import Patience
from worker.runtime.engine import Policy
from worker.runtime.request import decode_request
from worker.runtime.result import Result

_MOST_HELD = 10_000  # finished documents behind a slow one
_Line = tuple[int, bytes]


def batch(
    file: Annotated[str, typer.Argument(help="JSON Lines, a request each; - is standard input.")],
    config: ConfigPath = None,
    concurrency: Annotated[int, typer.Option(min=1, help="Requests that run at once.")] = 64,
) -> None:
    """Run a file of requests without Kafka, and print a document a line, in order."""
    runtime = Runtime.from_config(config)
    logs.configure(runtime.settings.log)
    try:
        source = os.dup(sys.stdin.fileno()) if file == "-" else file
        stream = open(source, "rb")  # noqa: SIM115
    except OSError as error:
        raise WorkerError(f"{file} cannot be read: {error.strerror}.") from None
    total = None
    if file != "-" and Path(file).is_file():
        total = sum(1 for _ in _lines(stream))
        stream.seek(0)
    with progress_bar() as bar:
        task = bar.add_task("Running", total=total)
        work = _Batch(runtime, concurrency, lambda: bar.advance(task))
        run_async(work.run(_lines(stream)))
    counts = ", ".join(f"{count} {outcome}" for outcome, count in work.outcomes.most_common())
    printed = f"{work.outcomes.total()} document{'s' * (work.outcomes.total() != 1)}"
    err.print(f"{printed}: {counts}." if counts else f"{printed}.")
    if work.outage:
        stopped = f"Stopped after line {work.printed_line}; later lines got no document."
        if not work.printed_line:
            stopped = "No line got a document."
        err.print(plain(f"{work.outage} {stopped}", "red"), soft_wrap=True)
    raise typer.Exit(1 if work.outage or work.outcomes.keys() - {"success"} else 0)


def _lines(stream: BinaryIO) -> Iterator[_Line]:
    for number, line in enumerate(stream, 1):
        if number == 1 and line.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise WorkerError("The file is UTF-16, and JSON Lines is UTF-8: save it as that.")
        if content := line.removeprefix(codecs.BOM_UTF8).strip():
            yield number, content


def is_outage(result: Result[Any]) -> bool:
    return any(issue.code == "outage" for issue in result.issues[-1:])


class _Batch:
    def __init__(self, runtime: Runtime, concurrency: int, advance: Callable[[], None]) -> None:
        self.outcomes: Counter[str] = Counter()
        self.outage: str | None = None
        self.printed_line = 0
        self._runtime = runtime
        self._advance = advance
        self._slots = threading.Semaphore(concurrency)
        self._room = threading.Semaphore(concurrency + _MOST_HELD)
        self._started: asyncio.Queue[tuple[int, asyncio.Task[Any]] | Exception | None]
        self._started = asyncio.Queue()

    async def run(self, lines: Iterator[_Line]) -> None:
        async with self._runtime:
            loop = asyncio.get_running_loop()
            # A thread, since a pipe may keep its next line back until it has seen a document.
            threading.Thread(target=self._read, args=(lines, loop), daemon=True).start()
            cut_short: list[tuple[int, Result[Any]]] = []
            while entry := await self._started.get():
                if isinstance(entry, Exception):
                    raise entry
                cut_short.append((entry[0], result := await entry[1]))
                self._room.release()
                # What an outage ended is printed only to keep later, paid documents in line.
                if not is_outage(result):
                    for self.printed_line, document in cut_short:
                        print_json(document)
                        self.outcomes[document.outcome] += 1
                    cut_short.clear()

    def _read(self, lines: Iterator[_Line], loop: asyncio.AbstractEventLoop) -> None:
        ending = None
        with contextlib.suppress(RuntimeError):  # the loop is closed
            try:
                for line in lines:
                    self._room.acquire()
                    self._slots.acquire()
                    if self.outage:
                        break
                    loop.call_soon_threadsafe(self._start, *line)
            except (WorkerError, OSError) as error:
                ending = WorkerError(str(error))
            loop.call_soon_threadsafe(self._started.put_nowait, ending)

    def _start(self, number: int, line: bytes) -> None:
        if not self.outage:
            self._started.put_nowait((number, asyncio.create_task(self._one(number, line))))

    async def _one(self, number: int, line: bytes) -> Result[Any]:
        request = decode_request(line, f"line-{number}", self._runtime.settings.max_request_bytes)
        result, _ = await self._runtime.engine.handle(request, Policy(Patience.RATE_LIMITS))
        if result.failure and is_outage(result) and not self.outage:
            self.outage = result.failure.summary
            self._started.put_nowait(None)
        self._slots.release()
        self._advance()
        return result
