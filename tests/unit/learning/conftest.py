import pytest

from tests.harness.learning import School


@pytest.fixture
def school(tmp_path):
    return School(tmp_path)
