import pytest

from tests.unit.kafka import stand_ins
from tests.unit.kafka.world import World


@pytest.fixture(params=["at_least_once", "exactly_once"])
def delivery(request):
    return request.param


@pytest.fixture
def world(delivery, jumping_clock, monkeypatch):
    monkeypatch.setattr("worker.app.service.Group", stand_ins.Group)
    return World(delivery)
