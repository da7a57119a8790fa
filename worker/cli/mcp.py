"""`mcp`: the visible intents as tools for agents."""

import contextlib
import signal
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from typer import Option

from worker.app.runtime import Runtime
from worker.cli.arguments import load, run_async
from worker.cli.options import ConfigPath
from worker.errors import WorkerError, needs_extra
from worker.formats.credentials import Secret

DEFAULT_PORT = 8765


def command(
    config: ConfigPath = None,
    http: Annotated[
        bool, Option("--http", help="Streamable HTTP, not stdio. The options below imply it.")
    ] = False,
    host: Annotated[
        str | None, Option(help="Default: 127.0.0.1. Beyond loopback it needs a token.")
    ] = None,
    port: Annotated[int | None, Option(min=0, max=65535, help=f"Default: {DEFAULT_PORT}.")] = None,
    token_env: Annotated[
        str | None, Option(help="The environment variable that holds the bearer token.")
    ] = None,
    token_file: Annotated[Path | None, Option(help="Or the file that holds it.")] = None,
) -> None:
    """Serve the visible intents as MCP tools."""
    if find_spec("mcp") is None:
        raise WorkerError(f"This command {needs_extra('mcp')}.")
    if token_env and token_file:
        raise WorkerError("Give --token-env or --token-file, not both.")
    from worker.agents import server, transports  # the SDK is slow to import

    http |= any(option is not None for option in (host, port, token_env, token_file))
    address, token = host or "127.0.0.1", Secret("token", token_env, token_file)
    transports.check_exposure(address, token)
    runtime = load(Runtime, config)

    async def serve() -> None:
        async with runtime:
            tools = server.IntentServer(runtime)
            if http:
                # uvicorn raises the signal again once it has stopped, before plugins have closed.
                signal.signal(signal.SIGTERM, lambda *_: None)
                number = DEFAULT_PORT if port is None else port
                await transports.serve_http(tools, address, number, token)
            else:
                await transports.serve_stdio(tools)

    with contextlib.suppress(KeyboardInterrupt):
        run_async(serve())
