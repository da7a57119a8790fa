import asyncio
import logging
import os
import socket
import time
from types import SimpleNamespace

import pytest

from tests.cluster.node import KafkaNode, missing_tools
from worker.observe.logs import _is_not_reported_yet

# As under `serve`. Such a record comes from the garbage collector, at any moment, and formatting
# its traceback calls `ast.parse`. On Python 3.11 that breaks an `ast.parse` that is under way.
logging.getLogger("asyncio").addFilter(_is_not_reported_yet)


def unavailable(reason):
    """A skip, with its reason in the summary. In CI nothing may be skipped."""
    if os.environ.get("CI", "").lower() == "true":
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def need_apache_kafka():
    if missing := missing_tools():
        unavailable(f"needs Apache Kafka, and this machine has no {' and no '.join(missing)}")


@pytest.fixture
async def jumping_clock(monkeypatch):
    """Time passes only while the loop is idle, and at once. It waits for no thread or socket."""
    selector, now = asyncio.get_running_loop()._selector, time.monotonic()
    select, end, epoch = selector.select, now + 20_000, time.time() - now

    def jump(timeout):
        nonlocal now
        now += (timeout or 0) + 1e-6
        assert now < end, "a request waits for ever"
        return select(None if timeout is None else 0)

    monkeypatch.setattr(time, "monotonic", lambda: now)
    monkeypatch.setattr(time, "time", lambda: epoch + now)  # by which deadlines are read
    monkeypatch.setattr(selector, "select", jump)


@pytest.fixture
def dead_address():
    """host:port on loopback that refuses connections, and that nothing else can take."""
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{bound.getsockname()[1]}"


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """Apache Kafka, shared by all tests. Without Java and Maven, the embedded cluster."""
    if missing_tools():
        from confluent_kafka import Producer

        host = Producer({"test.mock.num.brokers": 1, "log_level": 0})
        (broker,) = host.list_topics(timeout=30).brokers.values()
        yield SimpleNamespace(address=f"{broker.host}:{broker.port}", embedded=True)
    else:
        with KafkaNode(tmp_path_factory.mktemp("kafka")) as node:
            yield SimpleNamespace(address=node.address, embedded=False)


@pytest.fixture
def provider():
    from tests.harness.provider import Provider

    with Provider() as server:
        yield server


@pytest.fixture
def any_rig(cluster, provider, tmp_path):
    """For tests that also hold on the embedded cluster."""
    from tests.harness.rig import Rig

    with Rig(tmp_path, cluster.address, provider.url, cluster.embedded) as rig:
        yield rig


@pytest.fixture
def rig(request):
    """On Apache Kafka: delivery promises are proved on nothing else."""
    need_apache_kafka()
    return request.getfixturevalue("any_rig")


@pytest.fixture(params=["at_least_once", "exactly_once"])
def delivery(request, rig):
    rig.configure(kafka={"delivery": request.param})
    return request.param
