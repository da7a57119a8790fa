"""A client of Confluent's Schema Registry API. It tries once, and talks to one address only."""

import asyncio
import base64
import ssl
from dataclasses import dataclass, field
from typing import Any, TypeVar
from urllib.parse import quote

import aiohttp
import msgspec
from yarl import URL

from worker.errors import ConfigError
from worker.formats.credentials import Secret, without_secrets
from worker.providers.http import in_words, new_session, proxy_for
from worker.records.wire.errors import RegistryError, UnusableSchemaError
from worker.records.wire.settings import RegistrySettings

_SECONDS = 10.0  # for one request, with its wait for a turn
_MOST_AT_ONCE = 16
_MOST_BYTES = 8 * 1024 * 1024  # of a reply, and of a schema with all that it refers to
_MOST_REFERENCES = 200
_MEDIA_TYPE = "application/vnd.schemaregistry.v1+json"
_NOT_FOUND = (40401, 40402, 40403)  # subject, version, schema. A bare 404 is a wrong url
_TYPES = {"avro": "AVRO", "protobuf": "PROTOBUF", "json_schema": "JSON"}
_FORMATS = {name: format for format, name in _TYPES.items()}
_CHECK_URL = "Check schema_registry.url"
_ON_REJECTION = "Change the schema, or the subject's compatibility, or use another topic"

T = TypeVar("T")


@dataclass(eq=False)
class Source:
    """A schema's text, and those that it refers to by the names that it knows them by."""

    format: str
    text: str
    references: dict[str, "Source"] = field(default_factory=dict)
    size: int = 0  # with its references


class _Reference(msgspec.Struct):
    name: str
    subject: str
    version: int


class Entry(msgspec.Struct, rename="camel"):
    schema: str
    schema_type: str | None = None
    references: list[_Reference] | None = None

    @property
    def format(self) -> str:
        return _FORMATS.get(self.schema_type or "AVRO", "unknown")


class Version(Entry, kw_only=True):
    id: int


class _Registered(msgspec.Struct):
    id: int


class _Verdict(msgspec.Struct):
    is_compatible: bool


class _Refusal(msgspec.Struct):
    error_code: int | None = None
    message: str | None = None


class Registry:
    """Every method raises RegistryError. None means that the registry has no such thing."""

    def __init__(self, settings: RegistrySettings) -> None:
        self._settings = settings
        self._password = Secret("schema_registry.password", settings.password_env)
        self._session: aiohttp.ClientSession | None = None
        self._proxy: str | None = None
        self._turns = asyncio.Semaphore(_MOST_AT_ONCE)
        self.name = f"The schema registry at {settings.url}"

    def check(self) -> None:
        """Raises ConfigError for a password or a file that cannot be had."""
        self._password.get()
        if path := self._settings.ca_file:
            try:
                ssl.create_default_context(cafile=path)
            except OSError as error:
                is_read = isinstance(error, ssl.SSLError)
                cause = (
                    "holds no certificate in PEM"
                    if is_read
                    else f"cannot be read: {error.strerror}"
                )
                raise ConfigError(f"schema_registry.ca_file: {path} {cause}.") from None

    async def subjects(self) -> list[str]:
        return await self._expect(list[str], "subjects")

    async def by_id(self, schema_id: int) -> Entry | None:
        return await self._ask(Entry, f"schemas/ids/{schema_id}")

    async def latest(self, subject: str) -> Version | None:
        return await self._ask(Version, f"{_path(subject)}/versions/latest")

    async def register(self, subject: str, format: str, text: str, for_real: bool = True) -> int:
        """It looks first, which takes no right to write. Not `for_real`, a new one has the id 0."""
        body = {"schema": text} | ({} if format == "avro" else {"schemaType": _TYPES[format]})
        if found := await self._ask(_Registered, _path(subject), body):
            return found.id
        if for_real:
            return (await self._expect(_Registered, f"{_path(subject)}/versions", body)).id
        verdict = await self._ask(_Verdict, f"compatibility/{_path(subject)}/versions/latest", body)
        if verdict and not verdict.is_compatible:
            cause = "would reject the schema, as incompatible with the subject's latest"
            raise RegistryError(f"{self.name} {cause}. {_ON_REJECTION}.", "refused")
        return 0

    async def with_references(self, entry: Entry) -> Source:
        """Also raises UnusableSchemaError."""
        root = Source(entry.format, entry.schema, size=len(entry.schema))
        known: dict[tuple[str, int], Source] = {}
        waiting = [(root, entry)]
        for source, one in waiting:
            for reference in one.references or ():
                if (key := (reference.subject, reference.version)) not in known:
                    if len(known) >= _MOST_REFERENCES or root.size > _MOST_BYTES:
                        raise UnusableSchemaError("its references are too many or too large")
                    found = await self._referred(*key)
                    known[key] = Source(root.format, found.schema)
                    root.size += len(found.schema)
                    waiting.append((known[key], found))
                source.references[reference.name] = known[key]
        return root

    async def _referred(self, subject: str, version: int) -> Entry:
        found = await self._ask(Entry, f"{_path(subject)}/versions/{version}?deleted=true")
        if found is None:
            raise self._away(
                f"lacks version {version} of the subject '{subject}', which another schema refers "
                "to. Restore it"
            )
        return found

    async def _expect(self, shape: type[T], path: str, body: Any = None) -> T:
        if (found := await self._ask(shape, path, body)) is None:
            raise self._away(f"answered 404. {_CHECK_URL}")
        return found

    async def _ask(self, shape: type[T], path: str, body: Any = None) -> T | None:
        status, reply = await self._exchange(path, body)
        if status == 200:
            try:
                return msgspec.json.decode(reply, type=shape)
            except (ValueError, RecursionError):
                raise self._away(f"gave an answer that is not a registry's. {_CHECK_URL}") from None
        try:
            refusal = msgspec.json.decode(reply, type=_Refusal)
        except (ValueError, RecursionError):
            refusal = _Refusal()
        if status == 404 and refusal.error_code in _NOT_FOUND:
            return None
        if body and (status in (409, 422) or (status == 400 and refusal.error_code)):
            said = self._hide(refusal.message or f"status {status}")
            reason = " ".join(said.split())[:1000].rstrip(".")
            raise RegistryError(
                f"{self.name} rejected the schema: {reason}. {_ON_REJECTION}.", "refused"
            )
        if status in (401, 403):
            right = "register schemas" if body and path.endswith("/versions") else "read schemas"
            cure = f"Check schema_registry.username and password_env, and that the user may {right}"
        elif status == 429 or status >= 500:
            cure = "Check that it is healthy"
        else:
            cure = _CHECK_URL + (": no redirect is followed" if 300 <= status < 400 else "")
            cure += ": Apicurio's ends in /apis/ccompat/v6 or v7" if status == 404 else ""
        raise self._away(f"answered {status}. {cure}")

    async def _exchange(self, path: str, body: Any) -> tuple[int, bytearray]:
        url = URL(f"{str(URL(self._settings.url)).rstrip('/')}/{path}", encoded=True)
        headers = {"Accept": f"{_MEDIA_TYPE}, application/json"}
        headers |= {"Content-Type": _MEDIA_TYPE} if body else {}
        try:
            if login := self._login():
                headers["Authorization"] = f"Basic {login}"
            if self._session is None:
                self.check()
                self._session, self._proxy = new_session(self._settings.ca_file), proxy_for(url)
            request = self._session.request
            async with (
                asyncio.timeout(_SECONDS),
                self._turns,
                request(
                    "POST" if body else "GET",
                    url,
                    headers=headers,
                    data=body and msgspec.json.encode(body),
                    proxy=self._proxy,
                    allow_redirects=False,
                ) as response,
            ):
                reply = bytearray()
                async for chunk in response.content.iter_any():
                    reply += chunk
                    if len(reply) > _MOST_BYTES:
                        raise self._away(f"gave an answer of more than 8 MiB. {_CHECK_URL}")
                return response.status, reply
        except ConfigError as error:
            raise RegistryError(str(error), "away") from None
        except TimeoutError:
            raise self._away(f"did not answer in {_SECONDS:g} s. Check that it runs") from None
        except (aiohttp.ClientError, OSError) as error:
            is_tls = isinstance(error, aiohttp.ClientSSLError)
            cure = f"{_CHECK_URL} and ca_file" if is_tls else f"{_CHECK_URL}, and that it runs"
            raise self._away(f"cannot be reached: {in_words(error, url)}. {cure}") from None

    def _login(self) -> str | None:
        if password := self._password.get():
            return base64.b64encode(f"{self._settings.username}:{password}".encode()).decode()
        return None

    def _hide(self, text: str) -> str:
        logins = filter(None, [self._login()])
        return self._password.hide(without_secrets(text, logins, in_answer=False))

    def _away(self, cause: str) -> RegistryError:
        return RegistryError(f"{self.name} {self._hide(cause)}.", "away")

    async def close(self) -> None:
        if session := self._session:
            self._session = None
            await session.close()


def _path(subject: str) -> str:
    return f"subjects/{quote(subject, safe='')}"
