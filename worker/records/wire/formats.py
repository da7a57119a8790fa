"""Records to values and back, in each format. It is for one event loop, and no other thread."""

import asyncio
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import NamedTuple, Protocol

from cachetools import LRUCache
from referencing.exceptions import Unresolvable

from worker.errors import ConfigError, needs_extra
from worker.formats import strictjson
from worker.records.wire import connect, json_records
from worker.records.wire.errors import (
    RegistryError,
    SchemaNeededError,
    UnreadableError,
    UnusableSchemaError,
)
from worker.records.wire.guessing import not_in_format
from worker.records.wire.plain import read_json, read_text
from worker.records.wire.registry import Registry, Source
from worker.records.wire.settings import REGISTERED, Format, RegistrySettings
from worker.records.wire.typed import HEADER_BYTES, Decoded, Reader, Typed, Writer
from worker.schema.plain import Json

__all__ = ["Decoded", "Formats", "Typed", "Writer"]

_KEPT_BYTES = 16 * 1024 * 1024  # of schemas' text
_LEAST_BYTES = 16 * 1024  # that a schema counts as, so that at most 1,024 are kept
_LOAD_SECONDS = 60.0  # for a schema with all its references
_NAMES = {"avro": "Avro", "protobuf": "Protobuf", "json_schema": "JSON Schema"}
_MODULES = {
    "avro": ["fastavro"],
    "protobuf": ["fastavro", "grpc_tools", "google.protobuf", "google.type"],
}
_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, Unresolvable)
_NO_EXTRA = needs_extra("registry")


class _Schema(Protocol):
    def reader(self) -> Reader: ...
    def writer(self, schema_id: int) -> Writer: ...


class _Loaded(NamedTuple):
    format: str
    read: Reader | str  # or why it cannot be used
    size: int


class Formats:
    def __init__(self, settings: RegistrySettings | None) -> None:
        self._client = Registry(settings) if settings else None
        self._envelopes = connect.Envelopes()
        self._loaded: LRUCache[int, _Loaded] = LRUCache(_KEPT_BYTES, lambda one: one.size)
        self._loading: dict[int, asyncio.Task[None]] = {}

    def require(self, formats: Iterable[Format]) -> None:
        """Raises ConfigError unless this machine has what these formats take."""
        for format in sorted(REGISTERED.intersection(formats)):
            if self._client is None:
                raise ConfigError(f"`format: {format}` needs the section `schema_registry`.")
            if not all(map(_is_installed, _MODULES.get(format, []))):
                raise ConfigError(f"`format: {format}` {_NO_EXTRA}.")
            self._client.check()

    def read(self, format: Format, payload: bytes) -> Decoded:
        """Raises UnreadableError, or SchemaNeededError until `load` has been awaited."""
        if format == "json":
            return Decoded(read_json(payload), None)
        if format == "text":
            return Decoded(read_text(payload), None)
        if format == "connect_json":
            return self._envelopes.read(payload)
        # An id is a signed int. Asked for any other number, a registry does not say "unknown".
        if len(payload) < HEADER_BYTES or payload[0] or payload[1] > 127:
            statement = f"The record is not {_NAMES[format]} in a registry's wire format"
            raise not_in_format(statement, payload, *REGISTERED)
        schema_id = int.from_bytes(payload[:HEADER_BYTES])
        try:
            found, read, _ = self._loaded[schema_id]
        except KeyError:
            raise SchemaNeededError(schema_id) from None
        if found != format and found in _NAMES:
            raise UnreadableError(
                f"The record's schema (id {schema_id}) is {_NAMES[found]}, not {_NAMES[format]}: "
                f"set `format: {found}`."
            )
        if isinstance(read, str):
            raise UnreadableError(f"The record's schema (id {schema_id}) cannot be used: {read}.")
        return read(payload)

    async def load(self, schema_id: int) -> None:
        """One try, which those who ask at the same time share. Raises RegistryError."""
        if schema_id in self._loaded:
            return
        if (task := self._loading.get(schema_id)) is None:
            task = self._loading[schema_id] = asyncio.create_task(self._load(schema_id))
            # Every caller may be gone by then, and an error that nobody took would be logged.
            task.add_done_callback(lambda done: done.cancelled() or done.exception())
        await asyncio.shield(task)

    async def _load(self, schema_id: int) -> None:
        registry, size = self._registry, 0
        try:
            async with asyncio.timeout(_LOAD_SECONDS):
                if (entry := await registry.by_id(schema_id)) is None:
                    cause = f"{registry.name} has no schema with the id {schema_id}."
                    raise RegistryError(f"{cause} Check that producers use this one.", "unknown")
                read: Reader | str
                try:
                    source = await registry.with_references(entry)
                    with _parsing():
                        read, size = (await _parse(source)).reader(), source.size
                except UnusableSchemaError as error:
                    read = str(error)
        except TimeoutError:
            cause = f"took more than {_LOAD_SECONDS:g} s to give the schema {schema_id}"
            raise RegistryError(f"{registry.name} {cause}. Check its load.", "away") from None
        finally:
            del self._loading[schema_id]
        size = min(max(size, _LEAST_BYTES), _KEPT_BYTES // 16)
        self._loaded[schema_id] = _Loaded(entry.format, read, size)

    async def knows(self, schema_id: int) -> bool:
        """Asks the registry, whatever is loaded."""
        return await self._registry.by_id(schema_id) is not None

    async def ping(self) -> str:
        """What there is to say of a registry that answers."""
        count = len(await self._registry.subjects())
        return f"{self._registry.name} answers, and has {count:,} subject{'s' * (count != 1)}."

    async def latest(self, format: Format, subject: str) -> Writer | None:
        """A writer for the subject's latest schema. None if there is no such subject."""
        if format not in REGISTERED or (version := await self._registry.latest(subject)) is None:
            return None
        name = f"The latest schema of the subject '{subject}'"
        if version.format != format:
            other = _NAMES.get(version.format, "of an unknown type")
            cure = "change the output's `format`, or its topic"
            raise RegistryError(f"{name} is {other}, not {_NAMES[format]}: {cure}.", "refused")
        try:
            source = await self._registry.with_references(version)
            with _parsing():
                return (await _parse(source)).writer(version.id)
        except UnusableSchemaError as error:
            raise RegistryError(f"{name} cannot be used: {error}.", "refused") from None

    async def writer(
        self, format: Format, subject: str, json_schema: Json, *, register: bool = True
    ) -> Writer:
        """A writer for values of this schema, which is registered where the format takes that.

        Without `register`, the registry is only asked whether it would take it.
        """
        if format == "protobuf":
            if found := await self.latest(format, subject):
                return found
            cause = f"The registry has no subject '{subject}', and no Protobuf schema is derived"
            raise RegistryError(f"{cause}: register one there.", "refused")
        try:
            with _parsing():
                wanted = json_records.JsonSchema(json_schema)
                plain = wanted.writer(None)  # which also finds a schema that is malformed
                if format == "json":
                    return plain
                if format == "connect_json":
                    return connect.writer(wanted.kind)
                text = strictjson.encode(_derive(format, subject, wanted, json_schema)).decode()
                schema = await _parse(Source(format, text))
                schema.writer(0)  # so that nothing unusable is registered
        except UnusableSchemaError as error:
            cause = f"The schema for '{subject}' cannot be written as {format}: {error}."
            raise RegistryError(cause, "refused") from None
        try:
            return schema.writer(await self._registry.register(subject, format, text, register))
        except RegistryError as error:
            raise RegistryError(f"Subject '{subject}': {error.cause}", error.kind) from None

    async def close(self) -> None:
        tasks = list(self._loading.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        self._loading.clear()
        if self._client:
            await self._client.close()

    @property
    def _registry(self) -> Registry:
        if self._client is None:
            raise RegistryError("The configuration has no section `schema_registry`.", "away")
        return self._client


def _is_installed(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except ImportError:  # its parent is missing
        return False


@contextmanager
def _parsing() -> Iterator[None]:
    """A registry need not check what it is given, so a schema may be malformed in any way."""
    try:
        yield
    except UnusableSchemaError:
        raise
    except ImportError:
        raise UnusableSchemaError(f"it {_NO_EXTRA}") from None
    except RecursionError:
        raise UnusableSchemaError("it is nested too deeply") from None
    except strictjson.JsonError as error:
        raise UnusableSchemaError(f"it is not JSON: {error}") from None
    except _MALFORMED as error:
        raise UnusableSchemaError(f"it is malformed ({type(error).__name__})") from None


async def _parse(source: Source) -> _Schema:
    if source.format == "avro":
        from worker.records.wire.avro.schema import AvroSchema

        return AvroSchema(source)
    if source.format == "protobuf":
        from worker.records.wire.protobuf.compiling import compile_file
        from worker.records.wire.protobuf.schema import ProtobufSchema

        return ProtobufSchema(await compile_file(source))
    if source.format == "json_schema":
        return json_records.parse(source)
    raise UnusableSchemaError("it is neither Avro, Protobuf nor JSON Schema")


def _derive(format: Format, subject: str, wanted: json_records.JsonSchema, given: Json) -> object:
    if format == "json_schema":
        return json_records.derive(given)
    if format == "avro":
        from worker.records.wire.avro.deriving import derive

        return derive(wanted.kind, subject)
    raise UnusableSchemaError("that format has no schemas")
