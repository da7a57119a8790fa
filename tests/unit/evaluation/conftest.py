from tests.unit.cli.conftest import cli, project  # noqa: F401
