"""Finds the intents of an earlier checkout, for `check --against`."""

from pathlib import Path

from worker.app.settings import DEFAULT_PATH
from worker.catalog.files import SUFFIXES, CatalogSettings
from worker.errors import WorkerError, file_errors
from worker.formats import datafiles


def earlier_catalog(given: Path, current: CatalogSettings) -> tuple[Path, bool]:
    """The folder of intent files, and whether its subfolders count."""
    if not given.is_dir():
        raise WorkerError(f"--against needs a folder, and {given} is none.")
    config = given / DEFAULT_PATH
    with file_errors("read"):
        # The file alone: the environment, or a path that leads outside, names today's catalog.
        if config.is_file():
            match datafiles.parse(datafiles.read_limited(config), str(config)).data:
                case {"catalog": {"path": str(path)} as catalog}:
                    folder = (config.parent / path).resolve()
                    if folder.is_relative_to(given.resolve()):
                        return folder, catalog.get("recursive") is not False
        holds_intents = any(path.name.lower().endswith(SUFFIXES) for path in given.iterdir())
    is_project = (given / "intents").is_dir() and not holds_intents
    return given / "intents" if is_project else given, current.recursive
