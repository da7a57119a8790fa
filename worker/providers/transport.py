"""An httpx transport over aiohttp.

httpx's own pool slows down sharply with many calls in flight. This one also tells "never
connected" from "cut off in mid-call", which decides whether a call may have been paid for.
"""

import ssl
import urllib.request
from collections.abc import AsyncIterator, Mapping
from pathlib import Path

import aiohttp
import httpx
from yarl import URL

from worker.providers.posting import MAX_REPLY_BYTES, Answer, Post, too_large

_CONNECT_TIMEOUT = aiohttp.ClientTimeout(total=None, sock_connect=10)
_NEVER_CONNECTED = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError)


def _as_httpx_error(error: Exception, url: URL) -> httpx.RequestError:
    if isinstance(error, aiohttp.ClientHttpProxyError):  # its text holds the proxy's password
        return httpx.ProxyError(f"the proxy answered {error.status}")
    if isinstance(error, _NEVER_CONNECTED):
        return httpx.ConnectError(str(error).replace(str(url), url.host or ""))
    kind = httpx.ReadTimeout if isinstance(error, TimeoutError) else httpx.ReadError
    return kind(type(error).__name__)


class _Body(httpx.AsyncByteStream):
    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self._response = response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        content = self._response.content
        try:
            while not content.at_eof():
                yield await content.readany()
        except (aiohttp.ClientError, OSError) as error:
            raise httpx.ReadError(str(error) or type(error).__name__) from error

    async def aclose(self) -> None:
        self._response.release()


class AiohttpTransport(httpx.AsyncBaseTransport):
    """Needs a running event loop. It sets no overall timeout: callers have their own."""

    def __init__(self, ca_file: Path | None = None, proxy: str | None = None) -> None:
        self._proxy = proxy
        verify = ssl.create_default_context(cafile=ca_file) if ca_file else True
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=httpx.create_ssl_context(verify)),
            timeout=_CONNECT_TIMEOUT,
            cookie_jar=aiohttp.DummyCookieJar(),
        )

    def _find_route(self, address: httpx.URL) -> tuple[URL, str | None]:
        # aiohttp's own `trust_env` would look the proxy up again, in a thread, for every call.
        url = URL(str(address), encoded=True)
        if self._proxy or urllib.request.proxy_bypass(f"{url.host}:{url.port}"):
            return url, self._proxy
        proxy = urllib.request.getproxies().get(url.scheme)
        return url, f"http://{proxy}" if proxy and "://" not in proxy else proxy

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        url, proxy = self._find_route(request.url)
        limits = request.extensions.get("timeout", {})
        try:
            response = await self._session.request(
                request.method,
                url,
                headers=request.headers.multi_items(),
                data=await request.aread() or None,
                proxy=proxy,
                allow_redirects=False,
                timeout=aiohttp.ClientTimeout(
                    sock_connect=limits.get("connect"), sock_read=limits.get("read")
                ),
                auto_decompress=False,  # httpx decodes, as it does over any transport
            )
        except (aiohttp.ClientError, OSError) as error:
            raise _as_httpx_error(error, url) from None
        return httpx.Response(response.status, headers=response.raw_headers, stream=_Body(response))

    def post_to(self, address: httpx.URL) -> Post:
        """What `post_through` does with this transport, without making httpx's objects."""
        url, proxy = self._find_route(address)
        request = self._session.request

        async def post(headers: Mapping[str, str], body: bytes) -> Answer:
            try:
                response = await request(
                    "POST", url, headers=headers, data=body, proxy=proxy, allow_redirects=False
                )
                try:
                    content, chunks, size = response.content, [], 0
                    while not content.at_eof():
                        chunks.append(await content.readany())
                        size += len(chunks[-1])
                        if size > MAX_REPLY_BYTES:
                            raise too_large()
                finally:
                    response.release()
            except (aiohttp.ClientError, OSError) as error:
                raise _as_httpx_error(error, url) from None
            return response.status, response.headers, b"".join(chunks)

        return post

    async def aclose(self) -> None:
        await self._session.close()
