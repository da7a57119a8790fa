"""/metrics, /healthz and /readyz. They answer from the event loop, so a blocked loop shows."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from worker.errors import ConfigError
from worker.observe.health import Health
from worker.observe.metrics import Metrics
from worker.observe.settings import HttpSettings


def _verdict(faults: list[str]) -> web.Response:
    return web.Response(status=503 if faults else 200, text="\n".join(faults or ["ok"]) + "\n")


@asynccontextmanager
async def serving(settings: HttpSettings, metrics: Metrics, health: Health) -> AsyncIterator[str]:
    """Yields the address that it listens on."""

    async def scrape(_: web.Request) -> web.Response:
        text = await metrics.exposition()
        return web.Response(body=text, headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})

    async def alive(_: web.Request) -> web.Response:
        return _verdict(health.not_alive())

    async def ready(_: web.Request) -> web.Response:
        return _verdict(health.not_ready())

    app = web.Application()
    app.add_routes(
        [web.get("/metrics", scrape), web.get("/healthz", alive), web.get("/readyz", ready)]
    )
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, settings.host, settings.port).start()
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error
            address = f"{settings.host}:{settings.port}"
            raise ConfigError(f"http: cannot listen on {address}: {cause}.") from None
        yield f"http://{settings.host}:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()
