"""Has PDFs parsed in other processes, so that one which hangs or crashes costs only its request."""

import asyncio
import contextlib
import logging
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import msgspec

from worker.documents.errors import AwayError, DocumentError, Fault
from worker.errors import missing_extra

log = logging.getLogger(__name__)
LIBRARY = "pypdfium2"
AT_ONCE = 2
MOST_SECONDS = 30.0
MOST_MEMORY = 256 * 1024 * 1024  # beside the file itself
MOST_CHARACTERS = 4_000_000
TOO_MUCH_TEXT = f"has more than {MOST_CHARACTERS:,} characters of text"
_FAULTS: dict[Fault, str] = {
    "encrypted": "is an encrypted PDF, which opens only with a password",
    "damaged": "is damaged, or is no PDF",
    "too_large": TOO_MUCH_TEXT,
}
_MOST_KILLS, PAUSE_AFTER_KILL = 3, 2.0
_CRASHES = ("SIGABRT", "SIGBUS", "SIGFPE", "SIGILL", "SIGSEGV", "SIGTRAP")


class _KilledError(DocumentError):
    """By the kernel, which may have been short of memory for another reason."""


class Parsed(msgspec.Struct, frozen=True):
    pages: tuple[str, ...] = ()
    pictured: tuple[int, ...] = ()  # the numbers of the pages whose text lacks what they show
    fault: Fault | None = None


class _Process:
    """Its methods block."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._is_killed = False

    def parse(self, content: bytes, wants_text: bool) -> Parsed:
        job = {
            "size": len(content),
            "characters": MOST_CHARACTERS * wants_text,
            "memory": MOST_MEMORY + len(content),
            "seconds": MOST_SECONDS,
        }
        process = self._process = self._process or _start()
        assert process.stdin
        assert process.stdout
        has_begun = False
        with contextlib.suppress(OSError, ValueError):
            if not self._is_killed:
                process.stdin.write(msgspec.json.encode(job) + b"\n")
                process.stdin.write(content)
                process.stdin.flush()
                if process.stdout.readline() == b"read\n":
                    has_begun = True
                    return msgspec.json.decode(process.stdout.readline(), type=Parsed)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(1)  # its pipes close a moment before it has a status
        raise _why_it_ended(self.close(), has_begun)

    def kill(self) -> None:
        self._is_killed = True
        if self._process and self._process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)

    def close(self) -> int:
        """Its exit status."""
        if not (process := self._process):
            return 0
        self.kill()
        with contextlib.suppress(OSError), process:
            pass
        return process.wait()


def _start() -> "subprocess.Popen[bytes]":
    if cause := missing_extra(LIBRARY, "documents"):
        raise AwayError(f"The text of a PDF {cause}.")
    # None of the worker's secrets, and none of the terminal's signals.
    kept = {name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ}
    try:
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "worker.documents.pdf_process"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=kept | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            start_new_session=True,
        )
    except OSError as error:
        raise AwayError(f"The PDF parser cannot be started: {error.strerror}.") from None


def _why_it_ended(status: int, has_begun: bool) -> DocumentError | AwayError:
    """A fork that was killed while it was idle says nothing about the file."""
    if status == 128 + signal.SIGPROF:
        return DocumentError("damaged", f"kept the PDF parser busy for {MOST_SECONDS:g} seconds")
    if has_begun and status in [128 + signal.Signals[name] for name in _CRASHES]:
        memory = f"{MOST_MEMORY // 2**20} MiB"
        return DocumentError("damaged", f"crashed the PDF parser, or needs more than {memory}")
    if has_begun and status == 128 + signal.SIGKILL:
        return _KilledError(
            "damaged", f"had the PDF parser killed {_MOST_KILLS} times, as for memory"
        )
    return AwayError(f"The PDF parser ended with the status {status}.", 1)


class PdfParser:
    """Its processes start when they are first needed, and end with the worker's pipes."""

    def __init__(self) -> None:
        self._turns = asyncio.Semaphore(AT_ONCE)
        self._threads = ThreadPoolExecutor(AT_ONCE, "pdf")
        self._idle: list[_Process] = []
        self._trouble = ""  # as it was last logged

    async def parse(self, content: bytes, wants_text: bool) -> Parsed:
        """Raises DocumentError and AwayError."""
        for _ in range(_MOST_KILLS - 1):
            try:
                return await self._parse(content, wants_text)
            except _KilledError:
                await asyncio.sleep(PAUSE_AFTER_KILL)
        return await self._parse(content, wants_text)

    async def _parse(self, content: bytes, wants_text: bool) -> Parsed:
        async with self._turns:
            process = self._idle.pop() if self._idle else _Process()
            parsing = asyncio.wrap_future(self._threads.submit(process.parse, content, wants_text))
            try:
                parsed = await asyncio.shield(parsing)
            except BaseException as error:
                if isinstance(error, AwayError) and str(error) != self._trouble:
                    self._trouble = str(error)
                    log.error("pdf_parser_failed", extra={"cause": self._trouble})
                process.kill()
                await asyncio.gather(parsing, return_exceptions=True)
                process.close()
                raise
            self._idle.append(process)
        if parsed.fault:
            raise DocumentError(parsed.fault, _FAULTS[parsed.fault])
        return parsed

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()
