"""Calls back, from a thread of its own, once a folder has changed and gone quiet."""

import logging
import os
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

log = logging.getLogger(__name__)
_RETRY_SECONDS = 0.5
_LONGEST_WAIT = 10.0  # a folder that is never quiet, say for a log file in it, is still read


@dataclass(eq=False)
class Watcher:
    _folder: Path
    _on_change: Callable[[], object]
    _quiet: float  # seconds without a change before it calls back
    recursive: bool = True
    _users: int = 0
    _stop: threading.Event = field(default_factory=threading.Event)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def start(self) -> None:
        """Calls nest: it watches until each has had its `stop`."""
        with self._lock:
            self._users += 1
            if self._users == 1:
                self._stop.clear()
                self._thread = threading.Thread(target=self._run, name="watcher", daemon=True)
                self._thread.start()

    def stop(self) -> None:
        with self._lock:
            self._users -= 1
            if self._users == 0:
                self._stop.set()
                self._thread.join()

    def _identity(self) -> tuple[str, int]:
        return os.path.realpath(self._folder), self._folder.stat().st_ino

    def _run(self) -> None:
        while not self._stop.is_set():
            try:
                self._watch()
            except Exception as error:  # the folder is gone, or the system has no watches left
                was_there = os.path.isdir(self._folder)
                if was_there:
                    log.warning("watch_failed", extra={"path": self._folder, "error": str(error)})
                if self._stop.wait(_RETRY_SECONDS):
                    return
                # A folder that has come back may be half copied: the next watch waits for quiet.
                if was_there or not os.path.isdir(self._folder):
                    self._on_change()

    def _watch(self) -> None:
        """Returns when the folder itself was replaced: a watch stays with the old one."""
        import watchfiles

        identity = self._identity()
        # An edit may have come just before the watch began, so it starts as if after a change.
        first_change: float | None = time.monotonic()
        last_change = time.monotonic()
        for changes in watchfiles.watch(
            identity[0],
            watch_filter=None,  # a ConfigMap changes by renaming a hidden link
            # Its own debounce does not see a second write to the same file as activity.
            debounce=50,
            rust_timeout=100,
            yield_on_timeout=True,
            stop_event=self._stop,
            recursive=self.recursive,
            raise_interrupt=False,
        ):
            now = time.monotonic()
            if changes:
                first_change, last_change = first_change or now, now
            is_quiet = now - last_change >= self._quiet
            if first_change and (is_quiet or now - first_change > self._quiet + _LONGEST_WAIT):
                first_change = None
                self._on_change()
            if self._identity() != identity or (watchfiles.Change.deleted, identity[0]) in changes:
                return
