"""The command line: a module for each command, with a function `command`."""

import csv
import io
import os
import sys
from importlib import import_module
from importlib.metadata import version
from typing import Annotated

from typer import Exit, Option, Typer

from worker.errors import WorkerError

app = Typer(
    help="Runs LLM tasks from Kafka under budgets, and checks every answer.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
_COMMANDS = (
    "serve demo init run batch send redrive check doctor describe export mcp plugins sources list "
    "eval learn try why spend"
)
for name in _COMMANDS.split():
    app.command(name)(import_module(f"worker.cli.{name}").command)


def _print_version(asked: bool) -> None:
    if asked:
        print(version("intent-worker"))
        raise Exit


@app.callback()
def _options(
    _: Annotated[
        bool, Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def _fill_closed_streams() -> None:
    """Else a socket gets the number of one, and with it whatever a library prints."""
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:
            os.dup2(os.open(os.devnull, os.O_RDWR), number)
            setattr(sys, name, os.fdopen(number, "w" if number else "r"))


def main() -> None:
    _fill_closed_streams()
    # A local model would draw its own log and progress bars over ours.
    os.environ.setdefault("RUST_LOG", "off")
    os.environ.setdefault("MISTRALRS_NO_PROGRESS", "1")
    csv.field_size_limit(2**30)  # an input can be longer than the default, of 128 KiB
    if isinstance(sys.stdout, io.TextIOWrapper):  # as Python does for standard error
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="intent-worker")
    except WorkerError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
    except BrokenPipeError:  # `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
