"""The API's sockets. No caller keeps one for ever, and all together leave enough for Kafka."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping

from aiohttp import web

from worker.agents.http_api import bodies

IDLE_SECONDS = 75.0  # above the 60 of most load balancers, which must be the ones to close
SPARE_CONNECTIONS = 512  # beyond `concurrency`: those that are idle, or are being refused


class Connections(web.Server):
    """Cancels the handler of a caller who hangs up."""

    def __init__(
        self, handler: Callable[[web.BaseRequest], Awaitable[web.Response]], concurrency: int
    ) -> None:
        super().__init__(
            handler,
            handler_cancellation=True,
            keepalive_timeout=IDLE_SECONDS,  # also for headers that never end
            auto_decompress=False,
            access_log=None,
        )
        self._most = concurrency + SPARE_CONNECTIONS

    def connection_made(self, handler: web.RequestHandler, transport: asyncio.Transport) -> None:
        super().connection_made(handler, transport)
        # So that `answer` ends only when the kernel has all of it, and the process may exit.
        transport.set_write_buffer_limits(0)
        if len(self.connections) > self._most:
            transport.close()


async def answer(
    call: web.BaseRequest,
    status: int,
    body: bytes,
    media_type: str,
    headers: Mapping[str, str] | None = None,
    *,
    is_last: bool = False,
) -> web.Response:
    """Writes it, since aiohttp would wait without end for a caller who does not read."""
    response = web.Response(status=status, body=body, content_type=media_type, headers=headers)
    # Whoever awaited "100 Continue" sends no body now, and a next request would be taken for it.
    if is_last or not call.content.is_eof():
        response.force_close()
    try:
        async with asyncio.timeout(bodies.GRACE_SECONDS + len(body) / bodies.SLOWEST_RATE):
            await response.prepare(call)
            await response.write_eof()
    except (TimeoutError, ConnectionError):
        if call.transport:
            call.transport.abort()
    return response
