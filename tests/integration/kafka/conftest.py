import pytest

from tests.cluster.nodes import KafkaCluster
from tests.conftest import need_apache_kafka
from tests.harness.proxy import Proxy


@pytest.fixture(scope="module")
def proxy():
    need_apache_kafka()
    with Proxy() as proxy:
        yield proxy


@pytest.fixture(scope="module")
def kafka(tmp_path_factory):
    """Three nodes, which miss one of them sooner than by default."""
    need_apache_kafka()
    quick = {"broker.session.timeout.ms": 5000, "broker.heartbeat.interval.ms": 500}
    with KafkaCluster(tmp_path_factory.mktemp("kafka"), properties=quick, forwarded=True) as kafka:
        yield kafka
