"""The places from which the worker reads, and whose fault it is when a read fails."""

import logging
import random
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from math import inf
from typing import TypeVar

from msgspec import Struct

from worker.documents.backends import Backend, BackendError, Bucket, Folder, Names
from worker.documents.errors import AwayError, DocumentError
from worker.documents.pointers import read_pointer
from worker.documents.settings import StorageSettings
from worker.errors import ConfigError, missing_extra

log = logging.getLogger(__name__)
T = TypeVar("T")
_FAILURES_TO_REST = 5
_PROBE_EVERY = 2.0
FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 10.0
LONGEST_FAILING = 900.0  # for which one file may fail while the others are read


class Entry:
    """Raises ConfigError."""

    def __init__(self, name: str, settings: StorageSettings) -> None:
        self.name = name
        self.folder = settings.folder
        self.max_bytes = settings.max_bytes
        self.bytes_read = 0
        self.last_read: Names = ()
        self.trouble: str | None = None  # of the last try, if that failed
        self._failures = 0  # in a row
        self._probe_at = self._kept_until = -inf
        if cause := missing_extra("obstore", "documents"):
            raise ConfigError(f"storage.{name} {cause}.")
        try:
            self.backend: Backend = (Folder if self.folder.scheme == "file" else Bucket)(settings)
        except BackendError as error:
            raise ConfigError(f"storage.{name}: {error}.") from None

    async def look(self) -> Names | None:
        """Any file that it holds. Raises BackendError, also where it is not there."""
        try:
            return await self.backend.first()
        except FileNotFoundError:
            raise BackendError("there is no such folder") from None

    @contextmanager
    def turn(self, is_first: bool) -> Iterator[None]:
        """Raises AwayError. In an outage one request at a time tries, however many wait.

        Files that have not been tried go first, since the others may be what is wrong.
        """
        if self._failures < _FAILURES_TO_REST:
            yield
            return
        now = time.monotonic()
        self._kept_until = now + 2 * _PROBE_EVERY if is_first else self._kept_until
        if now < self._probe_at or (now < self._kept_until and not is_first):
            raise self.away(random.uniform(0.5, 1) * _PROBE_EVERY, self.trouble)
        self._probe_at = inf
        try:
            yield
        finally:
            self._probe_at = time.monotonic() + _PROBE_EVERY

    async def serves_other_than(self, names: Names) -> bool:
        """Whether the file that was read last can still be read."""
        if self.last_read and self.last_read != names:
            with suppress(BackendError, FileNotFoundError, DocumentError):
                await self.backend.read(self.last_read, 0)
                self.answered()
                return True
        return False

    def away(self, seconds: float, cause: str | None) -> AwayError:
        return AwayError(f"The storage '{self.name}' cannot be read: {cause}.", seconds)

    def failed(self, error: BackendError) -> None:
        if not self.trouble:
            log.error("storage_away", extra={"storage": self.name, "cause": str(error)})
        self.trouble, self._failures = str(error), self._failures + 1

    def answered(self) -> None:
        if self.trouble:
            log.info("storage_back", extra={"storage": self.name})
        self.trouble, self._failures = None, 0


class StoredFile(Struct, eq=False):
    """One request's tries at one file. Its methods raise DocumentError and AwayError."""

    entry: Entry
    _names: Names
    failures: int = 0
    _fails_alone_since: float = inf

    async def size(self) -> int:
        size = await self._try(lambda: self.entry.backend.size(self._names))
        if size > (most := self.entry.max_bytes):
            cause = f"has {size:,} bytes; max_bytes of the storage '{self.entry.name}' is {most:,}"
            raise DocumentError("too_large", cause)
        return size

    async def read(self, size: int) -> bytes:
        entry = self.entry
        if (content := await self._try(lambda: entry.backend.read(self._names, size))) is None:
            raise AwayError(f"A file in the storage '{entry.name}' grew while it was read.", 1)
        entry.answered()
        entry.last_read = self._names
        entry.bytes_read += len(content)
        return content

    async def _try(self, work: Callable[[], Awaitable[T]]) -> T:
        entry = self.entry
        try:
            try:
                return await work()
            except FileNotFoundError:
                await self._make_sure_of_folder()
                raise DocumentError("missing", f"is not in the storage '{entry.name}'") from None
        except BackendError as error:
            self.failures += 1
            if await entry.serves_other_than(self._names):
                # Never the first time, which may have been the last moment of an outage.
                seconds = time.monotonic() - self._fails_alone_since
                if seconds >= (0 if error.is_refusal else LONGEST_FAILING):
                    cause = f"is refused by the storage '{entry.name}', unlike other files: {error}"
                    raise DocumentError("refused", cause) from None
                self._fails_alone_since = min(self._fails_alone_since, time.monotonic())
            else:
                self._fails_alone_since = inf
                entry.failed(error)
            pause = min(FIRST_PAUSE * 2 ** min(self.failures - 1, 10), _LONGEST_PAUSE)
            raise entry.away(pause, str(error)) from None

    async def _make_sure_of_folder(self) -> None:
        """A wrong bucket, or a volume that is not mounted, would fail the whole backlog."""
        try:
            await self.entry.look()
        except BackendError as error:
            if error.status != 403:  # who may not list has no way to tell
                raise BackendError(str(error)) from None
        self.entry.answered()


class Storage:
    """Raises ConfigError."""

    def __init__(self, settings: Mapping[str, StorageSettings]) -> None:
        self.entries = [Entry(name, one) for name, one in settings.items()]
        self._deepest_first = sorted(self.entries, key=lambda entry: -len(entry.folder.names))

    def find(self, url: str) -> StoredFile:
        """Raises DocumentError. No I/O."""
        try:
            pointer = read_pointer(url)
        except ValueError as error:
            raise DocumentError("not_allowed", f"lies in no `storage`: its url {error}") from None
        for entry in self._deepest_first:
            if names := pointer.below(entry.folder):
                return StoredFile(entry, names)
        raise DocumentError("not_allowed", "lies in no `storage` of the configuration")
