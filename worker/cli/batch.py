"""`batch`: a request a line in, a document a line out, in order."""

import os
import sys
from collections import Counter
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from worker.app.batch import Batch, request_lines
from worker.app.runtime import Runtime
from worker.cli.arguments import load, run_async
from worker.cli.options import ConfigPath
from worker.cli.terminal import print_json, progress_bar, tell
from worker.errors import file_errors
from worker.formats.words import counted


def command(
    file: Annotated[str, Argument(help="JSON Lines, a request each; - is standard input.")],
    config: ConfigPath = None,
    concurrency: Annotated[int, Option(min=1, help="Requests that run at once.")] = 64,
) -> None:
    """Run a file of requests without Kafka, and print a document a line, in order."""
    runtime = load(Runtime, config)
    with file_errors("read", file):
        source = os.dup(sys.stdin.fileno()) if file == "-" else file
        stream = open(source, "rb")  # noqa: SIM115
    total = None
    if file != "-" and Path(file).is_file():
        total = sum(1 for _ in request_lines(stream))
        stream.seek(0)
    outcomes, last_line = Counter[str](), 0

    async def print_all() -> None:
        nonlocal last_line
        async with runtime:
            async for last_line, result in work.results(request_lines(stream)):  # noqa: B007
                print_json(result)
                outcomes[result.outcome] += 1

    with progress_bar("Running", total) as advance:
        work = Batch(runtime, concurrency, advance)
        run_async(print_all())
    counts = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common())
    printed = counted(outcomes.total(), "document")
    tell(f"{printed}: {counts}." if counts else f"{printed}.")
    if work.outage:
        stopped = f"Stopped after line {last_line}; later lines got no document."
        tell(f"{work.outage} {stopped if last_line else 'No line got a document.'}", "red")
    raise Exit(1 if work.outage or outcomes.keys() - {"success"} else 0)
