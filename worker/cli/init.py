"""`init`: a starter configuration and example intents."""

import shlex
import shutil
from pathlib import Path
from typing import Annotated

from typer import Argument

from worker.cli.options import ConfigPath
from worker.cli.terminal import tell
from worker.errors import WorkerError, file_errors


def starter_folder() -> Path:
    """Holds `config/` and `intents/`: inside the package in a wheel, beside it in a clone."""
    package = Path(__file__).parents[1]
    return package / "starter" if (package / "starter").is_dir() else package.parent


def command(
    folder: Annotated[Path, Argument(metavar="DIR", help="Made if it is not there.")],
    config: ConfigPath = None,
) -> None:
    """Write a starter DIR/config/worker.yaml and DIR/intents/. It overwrites nothing."""
    starter = starter_folder()
    sources = [starter / "config/worker.yaml", *sorted((starter / "intents").rglob("*.*"))]
    copies = {folder / source.relative_to(starter): source for source in sources}
    if taken := next((path for path in copies if path.exists()), None):
        raise WorkerError(f"{taken} is already there, so nothing was written.")
    with file_errors("written"):
        for path, source in copies.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, path)
            print(path)
    tell(f"Next: cd {shlex.quote(str(folder))} && intent-worker check")
