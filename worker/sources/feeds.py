"""Keeps data sources filled: from a watched file, or from a plugin's function."""

import asyncio
import inspect
import logging
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import Any

from worker.concurrency.tasks import cancel_and_wait
from worker.concurrency.watching import Watcher
from worker.errors import ConfigError, DefinitionError
from worker.formats import datafiles
from worker.sources.files import MAX_SOURCE_BYTES, SourceSettings, read_items
from worker.sources.registry import DataSource, Sources

log = logging.getLogger(__name__)
_QUIET_SECONDS = 0.25
_LOAD_SECONDS = 120.0


def _failed(source: DataSource, cause: str) -> None:
    """A first load that fails stops the start. Later, the last good items stay in use."""
    if not source.loaded:
        raise ConfigError(f"data_sources.{source.name}: {cause}")
    if source.problem != cause:
        log.error("data_source_problem", extra={"source": source.name, "cause": cause})
    source.problem = cause


class FileFeed:
    def __init__(self, source: DataSource, settings: SourceSettings, sources: Sources) -> None:
        assert settings.file
        self._path = settings.file.absolute()
        self._source = source
        self._settings = settings
        self._sources = sources
        self._stamp: tuple[int, ...] | None = None

    def load(self) -> None:
        try:
            status = self._path.stat()
            stamp = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
            if stamp == self._stamp:  # the change was to another file of the folder
                return
            self._stamp = stamp
            content = datafiles.read_limited(self._path, MAX_SOURCE_BYTES)
            self._source.store(read_items(content, self._path.name, self._settings))
        except OSError as error:
            self._stamp = None
            _failed(self._source, f"{self._path} cannot be read: {error.strerror}.")
        except DefinitionError as error:
            _failed(self._source, str(error))
        else:
            self._sources.changes.notify(self._source)

    async def start(self, stack: AsyncExitStack) -> None:
        watcher = Watcher(self._path.parent, self.load, _QUIET_SECONDS, recursive=False)
        watcher.start()
        stack.push_async_callback(asyncio.to_thread, watcher.stop)


@dataclass(eq=False)
class FunctionFeed:
    _source: DataSource
    _fetch: Callable[[], Any]
    _refresh: float | None
    _sources: Sources
    _hide: Callable[[str], str]

    async def _load(self) -> None:
        try:
            async with asyncio.timeout(_LOAD_SECONDS):
                items = await asyncio.to_thread(self._fetch)
                items = await items if inspect.isawaitable(items) else items
                await asyncio.to_thread(self._source.store, items)
        except Exception as error:
            cause = f"{self._source.origin} raised {type(error).__name__}: {self._hide(str(error))}"
            _failed(self._source, cause)
        else:
            self._sources.changes.notify(self._source)

    async def _keep_loading(self, seconds: float) -> None:
        while True:
            await asyncio.sleep(seconds)
            await self._load()

    async def start(self, stack: AsyncExitStack) -> None:
        await self._load()
        if self._refresh:
            task = asyncio.create_task(self._keep_loading(self._refresh))
            stack.push_async_callback(cancel_and_wait, task)
