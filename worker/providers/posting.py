"""One POST with a bounded reply, through any httpx transport."""

from collections.abc import Mapping
from typing import Protocol

import httpx

from worker.providers.calls import Cause, ProviderError

MAX_REPLY_BYTES = 8 * 1024 * 1024
Answer = tuple[int, Mapping[str, str], bytes]  # status, headers in any letter case, body


class Post(Protocol):
    async def __call__(self, headers: Mapping[str, str], body: bytes) -> Answer:
        """Raises httpx's errors, and ProviderError for a reply that is too large."""
        ...


def too_large() -> ProviderError:
    return ProviderError(Cause.BAD_REQUEST, "the reply passed the limit of 8 MiB")


def post_through(transport: httpx.AsyncBaseTransport, url: httpx.URL) -> Post:
    async def post(headers: Mapping[str, str], body: bytes) -> Answer:
        request = httpx.Request("POST", url, headers=headers, content=body)
        response = await transport.handle_async_request(request)
        received = bytearray()
        try:
            async for chunk in response.aiter_bytes():
                received += chunk
                if len(received) > MAX_REPLY_BYTES:
                    raise too_large()
        finally:
            await response.aclose()
        return response.status_code, response.headers, bytes(received)

    return post
