"""`serve`: the worker."""

import asyncio
import contextlib
import gc
import os
import signal
import sys
import threading

from worker.app.runtime import Runtime
from worker.cli.arguments import ConfigPath, run_async
from worker.errors import ConfigError
from worker.observe import logs

_COLLECT_EVERY = 10.0


def serve(config: ConfigPath = None) -> None:
    """Run requests from Kafka until SIGTERM or Ctrl-C."""
    runtime = Runtime.from_config(config)
    problems = runtime.catalog.problems
    if problems and runtime.settings.catalog.strict:
        advice = "Not starting with problems in the catalog; `catalog.strict: false` allows it."
        raise ConfigError("\n".join([*map(str, problems), advice]))
    logs.configure(runtime.settings.log)
    _allow_many_connections()
    run_async(_serve(runtime))


def _allow_many_connections() -> None:
    """Each call in flight is a socket, and the usual soft limit is 1,024."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard % 2**63, 65536)), hard))


def _tune_garbage_collection(concurrency: int) -> None:
    """A request in flight holds about a hundred objects, and leaves hardly any in cycles.

    Python's thresholds take each wave of new requests for growth, and walk them all for nothing.
    So the threshold goes above any wave, and a timer bounds how long real garbage stays.
    """
    gc.freeze()
    gc.set_threshold(20_000 + 150 * concurrency)

    def collect() -> None:
        if gc.get_count()[0] > 1000:
            gc.collect()
        asyncio.get_running_loop().call_later(_COLLECT_EVERY, collect)

    collect()


def _exit(status: int) -> None:
    """At once: a thread in a validator or a local model cannot be cancelled, and may be long."""
    sys.stderr.flush()
    os._exit(status)


async def _serve(runtime: Runtime) -> None:
    from worker.app.service import (
        Service,  # Kafka's and aiohttp's imports would slow other commands
    )

    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    service = Service(runtime)

    def begin_to_stop(*_: object) -> None:
        if not service.address:  # still loading, so there is nothing to lose
            _exit(0)
        if not stop.is_set():
            loop.call_soon_threadsafe(stop.set)
            last_resort = threading.Timer(runtime.settings.shutdown_timeout + 0.5, end)
            last_resort.daemon = True
            last_resort.start()

    def end() -> None:
        _exit(1 if service.failed.is_set() else 0)

    for name in (signal.SIGTERM, signal.SIGINT):
        signal.signal(name, begin_to_stop)
    async with runtime, service:
        _tune_garbage_collection(sum(r.concurrency for r in runtime.settings.routes.values()))
        waits = [asyncio.create_task(event.wait()) for event in (stop, service.failed)]
        await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        begin_to_stop()
    end()
