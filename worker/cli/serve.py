"""`serve`: the worker."""

from worker.app.runtime import Runtime
from worker.cli.arguments import run_async
from worker.cli.options import ConfigPath
from worker.errors import ConfigError
from worker.observe import logs


def command(config: ConfigPath = None) -> None:
    """Run requests from Kafka until SIGTERM or Ctrl-C."""
    from worker.app import process  # its imports would slow other commands

    runtime = Runtime.from_config(config)
    problems = runtime.catalog.problems
    if problems and runtime.settings.catalog.strict:
        advice = "Not starting with problems in the catalog; `catalog.strict: false` allows it."
        raise ConfigError("\n".join([*map(str, problems), advice]))
    process.unblock_standard_error()
    logs.configure(runtime.settings.log)
    run_async(process.serve_until_stopped(runtime))
