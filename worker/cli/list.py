"""`list`: the catalog."""

import sys

from rich.table import Table

from worker.app.project import Project
from worker.cli.options import AsJson, ConfigPath
from worker.cli.terminal import err, out, plain, print_json


def command(config: ConfigPath = None, as_json: AsJson = False) -> None:
    """List the intents and their versions."""
    snapshot = Project.from_config(config).catalog.snapshot
    rows = [
        {
            "name": intent.name,
            "version": intent.version,
            "state": snapshot.state(intent),
            "shape": intent.shape.label,
            "source": intent.source,
            "description": " ".join(intent.describe().description.split()),
        }
        for intent in snapshot
    ]
    if as_json:
        print_json(rows, indent=2)
    elif not sys.stdout.isatty():
        for row in rows:
            print(*row.values(), sep="\t")
    elif rows:
        table = Table(box=None, pad_edge=False)
        for column in rows[0]:
            table.add_column(column.title(), no_wrap=column == "name", overflow="fold")
        for row in rows:
            table.add_row(*map(plain, row.values()))
        out.print(table)
    if snapshot.problems:
        err.print(f"Problems: {len(snapshot.problems)}. `intent-worker check` lists them.")
