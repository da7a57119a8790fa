import pytest

from tests.harness.batches import KEY, STAND_INS
from tests.integration.providers.batches.jobs import started


@pytest.fixture(params=STAND_INS)
def server(request, monkeypatch):
    monkeypatch.setenv("STAND_IN_KEY", KEY)
    with STAND_INS[request.param](seconds=None) as server:
        yield server


@pytest.fixture
async def batches(server):
    async with started(server.settings()) as provider:
        yield provider.batches
