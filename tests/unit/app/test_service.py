import asyncio
import socket
import threading

import pytest

from worker import ConfigError, Runtime
from worker.app.service import Service
from worker.testing import ScriptedProvider


@pytest.fixture
def taken_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener.getsockname()[1]


def runtime_for(dead_address, port):
    settings = {
        "kafka": {"bootstrap_servers": dead_address},
        "tracing": {"endpoint": f"http://{dead_address}"},
        "http": {"host": "127.0.0.1", "port": port},
    }
    return Runtime(settings, providers={"default": ScriptedProvider()})


def held(runtime):
    listeners = runtime.engine.events, runtime.catalog._listeners, runtime.sources.changes
    exporters = [thread for thread in threading.enumerate() if "Otel" in thread.name]
    return [len(one._callbacks) for one in listeners], len(exporters), len(asyncio.all_tasks())


async def test_a_service_that_cannot_start_undoes_what_it_began(dead_address, taken_port):
    async with runtime_for(dead_address, taken_port) as runtime:
        before = held(runtime)
        with pytest.raises(ConfigError, match="cannot listen"):
            await Service(runtime).__aenter__()
        assert held(runtime) == before


async def test_a_closed_service_leaves_no_subscription_task_or_thread(dead_address):
    async with runtime_for(dead_address, 0) as runtime:
        before = held(runtime)
        async with Service(runtime):
            assert all(now > then for now, then in zip(held(runtime), before, strict=True))
        assert held(runtime) == before
