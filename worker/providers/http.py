"""One request to a provider, with a bounded response. Whatever goes wrong is a ProviderError.

It uses aiohttp, since httpx's pool slows down sharply with many calls in flight.
"""

import asyncio
import contextlib
import errno
import ipaddress
import ssl
import urllib.request
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import aiohttp
import httpx
from yarl import URL

from worker.providers.calls import MAX_REPLY_BYTES, Cause, ProviderError, reply_too_large
from worker.providers.settings import ProviderSettings

_SLICE_BYTES = 256 * 1024
_BROKEN = (aiohttp.ClientError, httpx.RequestError, OSError)
# No call was made, so none can have been paid for.
NEVER_CONNECTED = (
    *(aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.ClientHttpProxyError),
    *(httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError),
)
Response = tuple[int, Mapping[str, str], bytearray]  # status, headers in any letter case, body


class Stream(NamedTuple):
    """A response whose body is still to come."""

    status: int
    headers: Mapping[str, str]
    chunks: AsyncIterator[bytes]

    async def read(self) -> Response:
        received = bytearray()
        async for chunk in self.chunks:
            received += chunk
            _check_size(received)
        return self.status, self.headers, received


def new_session(ca_file: Path | None = None) -> aiohttp.ClientSession:
    """Needs a running event loop. It sets no overall timeout: callers have their own."""
    verify = ssl.create_default_context(cafile=ca_file) if ca_file else True
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, ssl=httpx.create_ssl_context(verify)),
        timeout=aiohttp.ClientTimeout(total=None, sock_connect=10),
        cookie_jar=aiohttp.DummyCookieJar(),
    )


def proxy_for(url: URL) -> str | None:
    """From the environment. aiohttp's `trust_env` would look it up in a thread for every call."""
    proxies = urllib.request.getproxies()
    proxy = proxies.get(url.scheme)
    if not proxy or urllib.request.proxy_bypass(f"{url.host}:{url.port}"):
        return None
    if any(_is_in(url.host or "", entry) for entry in proxies.get("no", "").split(",")):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _is_in(host: str, network: str) -> bool:
    """urllib knows no CIDR in NO_PROXY. A name is not resolved to see whether it is in one."""
    try:
        bare = network.strip().replace("[", "").replace("]", "")
        return ipaddress.ip_address(host) in ipaddress.ip_network(bare, strict=False)
    except ValueError:
        return False


def in_words(error: Exception, url: URL) -> str:
    """Without the address or the proxy's, either of which may hold a password."""
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return f"the proxy answered {error.status}"
    if getattr(error, "errno", None) in (errno.EMFILE, errno.ENFILE):
        return "the worker has run out of file descriptors: raise `ulimit -Hn`"
    if isinstance(error, (*NEVER_CONNECTED, httpx.RequestError)):
        return str(error).replace(str(url), url.host or "")
    return type(error).__name__


class Endpoint:
    def __init__(
        self,
        base_url: str,
        hide: Callable[[str], str],
        settings: ProviderSettings,
        transport: httpx.AsyncBaseTransport | None,
    ) -> None:
        """`hide` takes secrets out of an error's text. A `transport` stands in for the network."""
        self._urls: dict[str, URL] = {}  # parsed once; all are on the host of `base_url`
        self._hide = hide
        self._proxy = settings.proxy or proxy_for(URL(base_url, encoded=True))
        self._network = transport or new_session(settings.ca_file)

    async def post(self, address: str, headers: Mapping[str, str], body: bytes) -> Response:
        """Spelled out: `async with`, `async for` and a bare `bytes` each cost 1% of a request."""
        if (url := self._urls.get(address)) is None:
            url = self._urls[address] = URL(address, encoded=True)
        try:
            if not isinstance(self._network, aiohttp.ClientSession):
                request = httpx.Request("POST", address, headers=headers, content=body)
                return await _through(self._network, request)
            data = aiohttp.BytesPayload(body)
            response = await self._network.request(
                "POST", url, headers=headers, data=data, proxy=self._proxy, allow_redirects=False
            )
            try:
                received = bytearray()
                while not response.content.at_eof():
                    received += await response.content.readany()
                    _check_size(received)
            finally:
                response.release()
            return response.status, response.headers, received
        except _BROKEN as error:
            raise self._explained(error, url) from None

    @contextlib.asynccontextmanager
    async def stream(
        self, method: str, address: str, headers: Mapping[str, str], body: Sequence[bytes] = ()
    ) -> AsyncIterator[Stream]:
        """For bodies of any size, in either direction. The pieces of `body` are never joined."""
        url, content = URL(address, encoded=True), _in_slices(body) if body else None
        if body:
            headers = {**headers, "content-length": str(sum(map(len, body)))}
        try:
            if isinstance(self._network, aiohttp.ClientSession):
                async with self._network.request(
                    method,
                    url,
                    headers=headers,
                    data=content,
                    proxy=self._proxy,
                    allow_redirects=False,
                ) as response:
                    yield Stream(response.status, response.headers, response.content.iter_any())
            else:
                request = httpx.Request(method, address, headers=headers, content=content)
                answer = await self._network.handle_async_request(request)
                async with contextlib.aclosing(answer):
                    yield Stream(answer.status_code, answer.headers, answer.aiter_bytes())
        except _BROKEN as error:
            raise self._explained(error, url) from None

    def _explained(self, error: Exception, url: URL) -> ProviderError:
        detail = self._hide(in_words(error, url))
        if isinstance(error, NEVER_CONNECTED):
            return ProviderError(Cause.NO_CONNECTION, detail)
        return ProviderError(Cause.SERVER_ERROR, f"the connection broke: {detail}")

    async def close(self) -> None:
        if isinstance(self._network, aiohttp.ClientSession):
            await self._network.close()


async def _through(transport: httpx.AsyncBaseTransport, request: httpx.Request) -> Response:
    response = await transport.handle_async_request(request)
    async with contextlib.aclosing(response):
        return await Stream(response.status_code, response.headers, response.aiter_bytes()).read()


async def _in_slices(pieces: Sequence[bytes]) -> AsyncIterator[bytes]:
    """A socket's buffer would copy a large piece whole, and small ones would cost a write each."""
    held = bytearray()
    for piece in pieces:
        for start in range(0, len(piece), _SLICE_BYTES):
            held += piece[start : start + _SLICE_BYTES]
            if len(held) >= _SLICE_BYTES:
                yield bytes(held)
                held.clear()
                await asyncio.sleep(0)  # a fast socket never makes the writer wait
    if held:
        yield bytes(held)


def _check_size(received: bytearray) -> None:
    if len(received) > MAX_REPLY_BYTES:
        raise reply_too_large()
