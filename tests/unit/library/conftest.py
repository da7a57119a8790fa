from tests.unit.runtime.harness import no_backoff  # noqa: F401
