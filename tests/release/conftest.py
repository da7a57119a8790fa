import pytest

from tests.release.comparing import RELEASES, load


@pytest.fixture(params=RELEASES)
def surface(request):
    return load(request.param, "surface")


@pytest.fixture(params=RELEASES)
def stored(request):
    return load(request.param, "stored")
