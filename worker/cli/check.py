"""`check`: the problems of the configuration and the catalog."""

import typer

from worker.assembly import Runtime
from worker.cli.arguments import AsJson, ConfigPath
from worker.cli.terminal import err, out, plain, print_json


def check(config: ConfigPath = None, as_json: AsJson = False) -> None:
    """Report every problem of the intent files. Needs no secret and no network."""
    snapshot = Runtime.from_config(config).catalog.snapshot
    problems = snapshot.problems
    if as_json:
        print_json(problems, indent=2)
    else:
        for problem in problems:
            out.print(plain(str(problem)), soft_wrap=True)
    loaded = f"{len(snapshot)} intent{'s' * (len(snapshot) != 1)} loaded"
    err.print(f"{loaded}, {len(problems) or 'no'} problem{'s' * (len(problems) != 1)}.")
    raise typer.Exit(1 if problems else 0)
