"""The command line: a file for each command."""

import os
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from worker.cli import (
    batch,
    check,
    demo,
    describe,
    eval,
    export,
    init,
    listing,
    mcp,
    plugins,
    redrive,
    run,
    send,
    serve,
    sources,
)
from worker.errors import WorkerError

app = typer.Typer(
    help="Runs LLM tasks from Kafka under budgets, and checks every answer.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    serve.serve,
    demo.demo,
    init.init,
    run.run,
    batch.batch,
    send.send,
    redrive.redrive,
    check.check,
    describe.describe,
    export.export,
    mcp.mcp,
    plugins.plugins,
    sources.sources,
):
    app.command()(command)
app.command("list")(listing.list_intents)
app.command("eval")(eval.evaluate)


def _print_version(asked: bool) -> None:
    if asked:
        print(version("intent-worker"))
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    # A local model would draw its own log and progress bars over ours.
    os.environ.setdefault("RUST_LOG", "off")
    os.environ.setdefault("MISTRALRS_NO_PROGRESS", "1")
    try:
        app(prog_name="intent-worker")
    except WorkerError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
    except BrokenPipeError:  # `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
