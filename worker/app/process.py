"""The worker as a process of its own. Only here are signals, limits and the collector touched."""

import asyncio
import atexit
import contextlib
import gc
import logging
import math
import os
import signal
import sys
import threading
import weakref

from worker.app.runtime import Runtime
from worker.app.service import Service
from worker.app.settings import Settings
from worker.catalog.snapshot import Catalog, Snapshot
from worker.observe.outlet import Outlet

log = logging.getLogger(__name__)
_COLLECT_EVERY = 10.0
_MANY_INTENTS = 200


def unblock_standard_error() -> None:
    """Before logging is set up. A file has no reader to wait for, so it is written at once."""
    if not sys.stderr.seekable():
        sys.stderr = outlet = Outlet(sys.stderr.fileno())
        atexit.register(outlet.drain)


def _allow_many_connections() -> float:
    """Each call in flight is a socket, and the usual soft limit is 1,024. Returns the new one."""
    if sys.platform == "win32":
        return math.inf
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard % 2**63, 65536)), hard))
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0] % 2**63


def fit_calls_to_descriptors(settings: Settings, limit: float) -> None:
    """So that calls leave enough for Kafka and the probes. Each producer has its own connections,
    and under `exactly_once` each partition has a producer."""
    room = limit * (0.5 if settings.kafka.delivery == "exactly_once" else 0.75)
    runs = 2 * settings.concurrency  # each with a shadow
    wanted = {name: min(one.max_concurrency, runs) for name, one in settings.providers.items()}
    if (total := sum(wanted.values())) > room:
        for name, provider in settings.providers.items():
            provider.max_concurrency = max(1, int(wanted[name] * room / total))
        calls = {name: one.max_concurrency for name, one in settings.providers.items()}
        cause = f"the process may open only {limit:,} descriptors: raise `ulimit -Hn`"
        log.warning("max_concurrency_lowered", extra={"providers": calls, "cause": cause})


def tune_garbage_collection(catalog: Catalog, concurrency: int) -> None:
    """A request in flight holds about a hundred objects, and leaves hardly any in cycles.

    Python's thresholds take each wave of new requests for growth, and walk them all for nothing.
    So the threshold goes above any wave, and a timer bounds how long real garbage stays.
    """
    gc.freeze()
    gc.set_threshold(20_000 + 150 * concurrency)

    known = weakref.WeakSet(catalog.snapshot)

    def after_reload(snapshot: Snapshot) -> None:
        # Each collection would walk them all, and stop the event loop meanwhile. Frozen objects
        # are still freed when their last reference goes.
        if sum(intent not in known for intent in snapshot) >= _MANY_INTENTS:
            gc.freeze()
        known.update(snapshot)

    def collect() -> None:
        if gc.get_count()[0] > 1000:
            gc.collect()
        asyncio.get_running_loop().call_later(_COLLECT_EVERY, collect)

    catalog.subscribe(after_reload)
    collect()


def _exit(status: int) -> None:
    """At once: a thread in a validator or a local model cannot be cancelled, and may be long."""
    sys.stderr.drain() if isinstance(sys.stderr, Outlet) else sys.stderr.flush()
    os._exit(status)


async def serve_until_stopped(runtime: Runtime) -> None:
    """Ends the process."""
    fit_calls_to_descriptors(runtime.settings, _allow_many_connections())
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
        tune_garbage_collection(runtime.catalog, runtime.settings.concurrency)
        waits = [asyncio.create_task(event.wait()) for event in (stop, service.failed)]
        await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        begin_to_stop()
    end()
