"""`check`: the problems of the configuration and the catalog."""

from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from worker.app.notes import notes_on
from worker.app.project import Project
from worker.app.settings import DEFAULT_PATH
from worker.catalog import changes
from worker.cli.options import AsJson, ConfigPath
from worker.cli.terminal import print_json, show, tell
from worker.formats.words import counted

Against = Annotated[
    Path | None,
    Option(
        metavar="DIR",
        help="An earlier intents folder, or its project. Also report definitions that changed "
        "under the same version, and result shapes that would break their readers.",
        show_default=False,
    ),
]


def command(config: ConfigPath = None, as_json: AsJson = False, against: Against = None) -> None:
    """Report every problem of the intent files. Needs no secret and no network."""
    project = Project.from_config(config)
    snapshot = project.catalog.snapshot
    problems = list(snapshot.problems)
    if against:
        recursive = project.settings.catalog.recursive
        folder, recursive, learned = changes.find_earlier(
            against, against / DEFAULT_PATH, recursive
        )
        earlier, unread = changes.read_earlier(folder, recursive, learned, project.types)
        unsafe, gone = changes.compare(earlier, snapshot, project.types)
        problems += unsafe
        for note in (*unread, *gone, f"Compared with {len(earlier)} in {folder}."):
            tell(note)
    for note in notes_on(project):
        tell(note)
    if as_json:
        print_json(problems, indent=2)
    else:
        for problem in problems:
            show(str(problem))
    found = counted(len(problems), "problem") if problems else "no problems"
    tell(f"{counted(len(snapshot), 'intent')} loaded, {found}.")
    raise Exit(1 if problems else 0)
