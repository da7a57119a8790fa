"""The two kinds of storage: a folder of this machine, and a bucket."""

import asyncio
import errno
import os
import re
import stat
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any, Protocol, TypeVar

from worker.documents.errors import DocumentError
from worker.documents.settings import StorageSettings

T = TypeVar("T")
LONGEST_READ = 30.0  # of a folder
Names = tuple[str, ...]  # below the entry's folder
_STATUS = re.compile(r"non-2xx status code: ((\d{3})[\w ]*)")
_CODE = re.compile(r"<Code>(\w+)</Code>")
_SILENCE = timedelta(seconds=10)


class BackendError(Exception):
    """Its message names no file. `status` is HTTP's, or what HTTP would say of a folder."""

    def __init__(self, cause: str, status: int = 0) -> None:
        super().__init__(cause)
        self.status = status

    @property
    def is_refusal(self) -> bool:
        return 400 <= self.status < 500 and self.status not in (408, 429)


class Backend(Protocol):
    """Its methods raise BackendError, FileNotFoundError and DocumentError."""

    async def size(self, names: Names) -> int: ...

    async def read(self, names: Names, most: int) -> bytes | None:
        """None if it has more bytes than that."""

    async def first(self) -> Names | None:
        """Any file that the folder holds."""


class Folder:
    def __init__(self, settings: StorageSettings) -> None:
        self._root = Path("/", *settings.folder.names)
        self._threads = ThreadPoolExecutor(4, "storage")  # a mount that hangs keeps only these

    async def _in_thread(self, work: Callable[..., T], *arguments: Any) -> T:
        try:
            async with asyncio.timeout(LONGEST_READ):
                return await asyncio.wrap_future(self._threads.submit(work, *arguments))
        except TimeoutError:
            raise BackendError(f"no answer in {LONGEST_READ:g} seconds") from None

    async def size(self, names: Names) -> int:
        return await self._in_thread(self._size, names)

    async def read(self, names: Names, most: int) -> bytes | None:
        content = await self._in_thread(self._read, names, most)
        return content if len(content) <= most else None

    async def first(self) -> Names | None:
        def look() -> Names | None:
            with _os_errors(), os.scandir(self._root) as entries:
                return next(((e.name,) for e in entries if e.is_file(follow_symlinks=False)), None)

        return await self._in_thread(look)

    def _size(self, names: Names) -> int:
        with self._opened(names) as descriptor:
            return os.fstat(descriptor).st_size

    def _read(self, names: Names, most: int) -> bytes:
        with self._opened(names) as descriptor, open(descriptor, "rb", closefd=False) as file:
            return file.read(most + 1)

    @contextmanager
    def _opened(self, names: Names) -> Iterator[int]:
        """Links are followed only while they stay inside, and none that is made meanwhile."""
        with _os_errors():
            root = Path(os.path.realpath(self._root))
            if not (path := Path(os.path.realpath(root.joinpath(*names)))).is_relative_to(root):
                raise DocumentError("not_allowed", "is a link that leads out of its storage")
            descriptor = os.open(root, os.O_RDONLY)
            try:
                for name in path.relative_to(root).parts:
                    flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK  # a pipe would block
                    descriptor, above = os.open(name, flags, dir_fd=descriptor), descriptor
                    os.close(above)
                if not stat.S_ISREG(os.fstat(descriptor).st_mode):
                    raise FileNotFoundError
                yield descriptor
            finally:
                os.close(descriptor)


@contextmanager
def _os_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        no_file = (None, errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ENAMETOOLONG, errno.ENXIO)
        if error.errno in no_file:
            raise FileNotFoundError from None
        raise BackendError(str(error.strerror), 403 * isinstance(error, PermissionError)) from None


class Bucket:
    """Raises BackendError. The library takes credentials from the environment or the platform."""

    def __init__(self, settings: StorageSettings) -> None:
        from obstore import store

        scheme, bucket, self._folder = settings.folder
        kinds: dict[str, Any] = {"s3": store.S3Store, "gs": store.GCSStore, "az": store.AzureStore}
        given = {"base_url" if scheme == "gs" else "endpoint": settings.endpoint}
        given["region"] = settings.region
        with _library_errors():
            self._store = kinds[scheme](
                bucket,
                **{key: value for key, value in given.items() if value},
                # Only an endpoint that the operator has named can be plain HTTP.
                client_options={"allow_http": True, "read_timeout": _SILENCE, "timeout": "5m"},
                retry_config={"max_retries": 2, "retry_timeout": _SILENCE},
            )

    def _key(self, names: Names) -> str:
        return "/".join((*self._folder, *names))

    async def size(self, names: Names) -> int:
        with _library_errors():
            return int((await self._store.head_async(self._key(names)))["size"])

    async def read(self, names: Names, most: int) -> bytes | None:
        with _library_errors():
            response = await self._store.get_async(self._key(names))
            return bytes(await response.bytes_async()) if response.meta["size"] <= most else None

    async def first(self) -> Names | None:
        with _library_errors():
            async for files in self._store.list(self._key(()) or None, chunk_size=10):
                paths = (file["path"].split("/") for file in files if file["size"])
                return next((tuple(path[len(self._folder) :]) for path in paths), None)
        return None


@contextmanager
def _library_errors() -> Iterator[None]:
    """The library tells a status only in its message, which also has the file's name."""
    try:
        yield
    except FileNotFoundError:
        raise
    except Exception as error:
        said = str(error).partition("\n\nDebug source")[0]
        if not (status := _STATUS.search(said.rpartition(" - Server returned ")[2])):
            is_slow = "kind: Timeout" in str(error)
            raise BackendError(
                "no answer in time" if is_slow else said.rpartition(" - ")[2][:200]
            ) from None
        code = "".join(f" ({one})" for one in _CODE.findall(said)[:1])
        raise BackendError(f"HTTP {status[1]}{code}", int(status[2])) from None
