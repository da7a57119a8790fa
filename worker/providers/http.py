"""One POST to a provider, with a bounded response. Whatever goes wrong is a ProviderError.

It uses aiohttp, since httpx's pool slows down sharply with many calls in flight.
"""

import contextlib
import errno
import ipaddress
import ssl
import urllib.request
from collections.abc import Callable, Mapping
from pathlib import Path

import aiohttp
import httpx
from yarl import URL

from worker.providers.calls import Cause, ProviderError
from worker.providers.settings import ProviderSettings

_MAX_RESPONSE_BYTES = 8 * 1024 * 1024
# No call was made, so none can have been paid for.
NEVER_CONNECTED = (
    *(aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.ClientHttpProxyError),
    *(httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError),
)
Response = tuple[int, Mapping[str, str], bytearray]  # status, headers in any letter case, body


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
        except (aiohttp.ClientError, httpx.RequestError, OSError) as error:
            detail = self._hide(in_words(error, url))
            if isinstance(error, NEVER_CONNECTED):
                raise ProviderError(Cause.NO_CONNECTION, detail) from None
            raise ProviderError(Cause.SERVER_ERROR, f"the connection broke: {detail}") from None

    async def close(self) -> None:
        if isinstance(self._network, aiohttp.ClientSession):
            await self._network.close()


async def _through(transport: httpx.AsyncBaseTransport, request: httpx.Request) -> Response:
    response = await transport.handle_async_request(request)
    async with contextlib.aclosing(response):
        received = bytearray()
        async for chunk in response.aiter_bytes():
            received += chunk
            _check_size(received)
    return response.status_code, response.headers, received


def _check_size(received: bytearray) -> None:
    if len(received) > _MAX_RESPONSE_BYTES:
        raise ProviderError(
            Cause.BAD_REQUEST, "the reply passed the limit of 8 MiB", blames_input=True
        )
