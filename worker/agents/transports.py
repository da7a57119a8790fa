"""MCP over standard input and output, and over streamable HTTP."""

import asyncio
import logging

import uvicorn
from mcp.server.stdio import stdio_server
from mcp.server.transport_security import TransportSecuritySettings
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from worker.agents.access import bears, in_url, is_loopback, listen
from worker.agents.server import IntentServer
from worker.errors import ConfigError
from worker.formats.credentials import Secret

log = logging.getLogger(__name__)


def check_exposure(host: str, token: Secret) -> None:
    """Raises ConfigError for an address beyond loopback with no token."""
    if token.get() is None and not is_loopback(host):
        raise ConfigError(
            f"'{host}' is not a loopback address, so it needs a bearer token: "
            "give --token-env or --token-file."
        )


async def serve_stdio(server: IntentServer) -> None:
    async with stdio_server() as (read, write), asyncio.TaskGroup() as tasks:
        announcing = tasks.create_task(server.announce_changes())
        await server.run(read, write, server.create_initialization_options())
        announcing.cancel()


async def serve_http(server: IntentServer, host: str, port: int, token: Secret) -> None:
    check_exposure(host, token)
    name, listener = in_url(host), listen(host, port)
    # Without a token, only the Host and Origin headers keep a web page from calling in.
    names = [one + end for one in (name, "localhost", "127.0.0.1", "[::1]") for end in ("", ":*")]
    security = TransportSecuritySettings(
        enable_dns_rebinding_protection=token.get() is None,
        allowed_hosts=names,
        allowed_origins=[f"http://{one}" for one in names],
    )
    app = _guarded(server.streamable_http_app(transport_security=security), token)
    config = uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=5)
    log.info("mcp_listening", extra={"url": f"http://{name}:{listener.getsockname()[1]}/mcp"})
    async with asyncio.TaskGroup() as tasks:
        announcing = tasks.create_task(server.announce_changes())
        await uvicorn.Server(config).serve([listener])
        announcing.cancel()


def _guarded(app: ASGIApp, token: Secret) -> ASGIApp:
    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        expected = None if scope["type"] == "lifespan" else token.get()
        if expected and not bears(dict(scope["headers"]).get(b"authorization", b""), expected):
            challenge = {"WWW-Authenticate": "Bearer"}
            refusal = PlainTextResponse("A valid bearer token is needed.", 401, challenge)
            return await refusal(scope, receive, send)
        return await app(scope, receive, send)

    return guard
