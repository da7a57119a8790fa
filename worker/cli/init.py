"""`init`: a starter configuration and example intents."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from worker.app.starter import left_to_do, starter_files
from worker.cli.options import ConfigPath
from worker.cli.terminal import tell
from worker.errors import WorkerError, file_errors, hint
from worker.providers.vendors import VENDORS

_VENDORS = f"{', '.join(VENDORS)}. Default: a small model inside the worker."


def command(
    folder: Annotated[Path, Argument(metavar="DIR", help="Made if it is not there.")],
    config: ConfigPath = None,
    provider: Annotated[str | None, Option(metavar="VENDOR", help=_VENDORS)] = None,
) -> None:
    """Write a starter DIR/config/worker.yaml and DIR/intents/. It overwrites nothing."""
    vendor = VENDORS.get((provider or "").lower())
    if provider is not None and not vendor:
        raise WorkerError(f"There is no vendor '{provider}'.{hint(provider, VENDORS)}")
    files = {folder / path: content for path, content in starter_files(vendor).items()}
    if taken := next((path for path in files if path.exists()), None):
        raise WorkerError(f"{taken} is already there, so nothing was written.")
    with file_errors("written"):
        for path, content in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
            print(path)
    for step in left_to_do(vendor) if vendor else ():
        tell(step)
    tell(f"Next: cd {shlex.quote(str(folder))} && intent-worker {'doctor' if vendor else 'check'}")
