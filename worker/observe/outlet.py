"""Standard error for a worker: a reader that stops reading must not stop the event loop."""

import contextlib
import io
import logging
import os
import threading
import time

log = logging.getLogger(__name__)
_MOST_BYTES = 8 * 1024 * 1024
_LINGER = 0.01  # lets lines gather, since each wake costs the event loop a turn


class Outlet(io.TextIOBase):
    """A thread does the writing. While too much waits for it, new text is dropped and counted."""

    encoding = "utf-8"

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._waiting: list[bytes] = []
        self._size = 0  # of that, and of what is being written
        self._dropped = 0
        self._changed = threading.Condition()
        threading.Thread(target=self._keep_writing, name="log", daemon=True).start()

    def fileno(self) -> int:
        return self._descriptor

    def isatty(self) -> bool:
        return os.isatty(self._descriptor)

    def write(self, text: str) -> int:
        content = text.encode(errors="backslashreplace")
        with self._changed:
            if self._size > _MOST_BYTES:
                self._dropped += content.count(b"\n")
            else:
                self._waiting.append(content)
                self._size += len(content)
                self._changed.notify_all()
        return len(text)

    def drain(self, seconds: float = 0.4) -> None:
        """Before the process ends."""
        with self._changed:
            self._changed.wait_for(lambda: not self._size, seconds)

    def _keep_writing(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting)
                waiting, self._waiting = self._waiting, []
            self._write_all(content := b"".join(waiting))
            with self._changed:
                self._size -= len(content)
                dropped = self._dropped if self._size < _MOST_BYTES / 2 else 0
                self._dropped -= dropped
                self._changed.notify_all()
            if dropped:
                log.warning("log_lines_dropped", extra={"lines": dropped})
            time.sleep(_LINGER)

    def _write_all(self, content: bytes) -> None:
        rest = memoryview(content)
        with contextlib.suppress(OSError):  # the reader is gone
            while rest:
                try:
                    rest = rest[os.write(self._descriptor, rest) :]
                except BlockingIOError:
                    time.sleep(_LINGER)
