import pytest

from tests.conftest import need_apache_kafka, unavailable
from tests.connect.postgres import programs
from tests.connect.stack import running


@pytest.fixture(scope="session")
def stack(tmp_path_factory):
    need_apache_kafka()
    if not programs():
        unavailable("needs PostgreSQL's server: `make test-connect` installs it")
    with running(tmp_path_factory.mktemp("stack")) as started:
        yield started
