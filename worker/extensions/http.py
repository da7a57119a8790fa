"""Carries plugins' httpx requests over aiohttp, whose pool stays fast with many in flight."""

from collections.abc import AsyncIterator

import aiohttp
import httpx
from yarl import URL

from worker.providers.http import NEVER_CONNECTED, in_words, new_session, proxy_for


class _Body(httpx.AsyncByteStream):
    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self._response = response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            async for chunk in self._response.content.iter_any():
                yield chunk
        except (aiohttp.ClientError, OSError) as error:
            kind = httpx.ReadTimeout if isinstance(error, TimeoutError) else httpx.ReadError
            raise kind(str(error) or type(error).__name__) from error

    async def aclose(self) -> None:
        self._response.release()


class AiohttpTransport(httpx.AsyncBaseTransport):
    def __init__(self) -> None:
        self._session = new_session()

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        url, limits = URL(str(request.url), encoded=True), request.extensions.get("timeout", {})
        try:
            response = await self._session.request(
                request.method,
                url,
                headers=request.headers.multi_items(),
                data=await request.aread() or None,
                proxy=proxy_for(url),
                allow_redirects=False,
                timeout=aiohttp.ClientTimeout(
                    sock_connect=limits.get("connect"), sock_read=limits.get("read")
                ),
                auto_decompress=False,  # httpx decodes, as it does over any transport
            )
        except aiohttp.ClientHttpProxyError as error:
            raise httpx.ProxyError(in_words(error, url)) from None
        except NEVER_CONNECTED as error:
            raise httpx.ConnectError(in_words(error, url)) from None
        except (aiohttp.ClientError, OSError) as error:
            kind = httpx.ReadTimeout if isinstance(error, TimeoutError) else httpx.ReadError
            raise kind(in_words(error, url)) from None
        return httpx.Response(response.status, headers=response.raw_headers, stream=_Body(response))

    async def aclose(self) -> None:
        await self._session.close()
