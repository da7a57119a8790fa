"""`check`: the problems of the configuration and the catalog."""

from pathlib import Path
from typing import Annotated

import typer

from worker.app.runtime import Runtime
from worker.app.settings import DEFAULT_PATH
from worker.catalog import changes
from worker.catalog.files import SUFFIXES, CatalogSettings
from worker.cli.arguments import AsJson, ConfigPath
from worker.cli.terminal import err, out, plain, print_json
from worker.errors import WorkerError
from worker.formats import datafiles

Against = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR",
        help="An earlier intents folder, or its project. Also report definitions that changed "
        "under the same version, and result shapes that would break their readers.",
        show_default=False,
    ),
]


def check(config: ConfigPath = None, as_json: AsJson = False, against: Against = None) -> None:
    """Report every problem of the intent files. Needs no secret and no network."""
    runtime = Runtime.from_config(config)
    snapshot = runtime.catalog.snapshot
    problems = list(snapshot.problems)
    if against:
        folder, recursive = _earlier_catalog(against, runtime.settings.catalog)
        earlier, unread = changes.read_earlier(folder, recursive, runtime.types)
        unsafe, gone = changes.compare(earlier, snapshot, runtime.types)
        problems += unsafe
        for note in (*unread, *gone, f"Compared with {len(earlier)} in {folder}."):
            err.print(plain(note), soft_wrap=True)
    if as_json:
        print_json(problems, indent=2)
    else:
        for problem in problems:
            out.print(plain(str(problem)), soft_wrap=True)
    loaded = f"{len(snapshot)} intent{'s' * (len(snapshot) != 1)} loaded"
    err.print(f"{loaded}, {len(problems) or 'no'} problem{'s' * (len(problems) != 1)}.")
    raise typer.Exit(1 if problems else 0)


def _earlier_catalog(given: Path, current: CatalogSettings) -> tuple[Path, bool]:
    """The folder of intent files, and whether its subfolders count."""
    if not given.is_dir():
        raise WorkerError(f"--against needs a folder, and {given} is none.")
    config = given / DEFAULT_PATH
    try:
        # The file alone: the environment, or a path that leads outside, names today's catalog.
        if config.is_file():
            match datafiles.parse(datafiles.read_limited(config), str(config)).data:
                case {"catalog": {"path": str(path)} as catalog}:
                    folder = (config.parent / path).resolve()
                    if folder.is_relative_to(given.resolve()):
                        return folder, catalog.get("recursive") is not False
        holds_intents = any(path.name.lower().endswith(SUFFIXES) for path in given.iterdir())
    except OSError as error:
        raise WorkerError(f"{error.filename} cannot be read: {error.strerror}.") from None
    is_project = (given / "intents").is_dir() and not holds_intents
    return given / "intents" if is_project else given, current.recursive
