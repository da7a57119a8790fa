import os

import pytest

from tests.unit.runtime.harness import no_backoff  # noqa: F401


@pytest.fixture(autouse=True)
def no_proxies(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
