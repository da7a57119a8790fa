"""What several commands do with their arguments."""

import asyncio
import contextlib
import os
import sys
import time
from collections.abc import Coroutine, Iterable
from pathlib import Path
from typing import Any, TypeVar

from typer import BadParameter

from worker.app.project import Project
from worker.catalog.snapshot import Snapshot
from worker.cli.terminal import tell
from worker.documents.files import attachment_of, has_known_ending
from worker.errors import IntentNotFoundError, WorkerError, file_errors
from worker.formats import strictjson
from worker.formats.durations import parse_duration, parse_time
from worker.observe import logs
from worker.schema.nodes import Node

T = TypeVar("T")
P = TypeVar("P", bound=Project)


def load(kind: type[P], config: Path | None) -> P:
    """A project or a runtime, with the log set up as its configuration says."""
    project = kind.from_config(config)
    logs.configure(project.settings.log)
    return project


def split_version(name: str) -> tuple[str, str | None]:
    intent, _, version = name.partition("@")
    return intent, version or None


def read_input(text: str, name: str, snapshot: Snapshot, is_json: bool) -> Any:
    try:
        text = sys.stdin.buffer.read().decode("utf-8-sig") if text == "-" else text
        text.encode()
    except UnicodeError:
        raise WorkerError("The input is not UTF-8 text.") from None
    with contextlib.suppress(IntentNotFoundError):  # `send` may name one that only a worker has
        is_json |= "string" not in Node(snapshot.describe(*split_version(name)).input).types
    try:
        return strictjson.loads(text) if is_json else text
    except strictjson.JsonError as error:
        raise WorkerError(f"{name} takes JSON here, and TEXT is not JSON: {error}.") from None


def read_question(
    text: str | None, files: list[str] | None, name: str, snapshot: Snapshot, is_json: bool
) -> dict[str, Any]:
    """A request's `input`, and its `attachments` if it has any."""
    if text is None and not files:
        raise BadParameter("give TEXT, or a file with --attach.")
    if text and has_known_ending(text) and os.path.isfile(text):
        tell(
            f"Note: TEXT is the name of a file. To send the file, write --attach {text}.", "yellow"
        )
    attached = {"attachments": list(map(attachment_of, files))} if files else {}
    return {"input": "" if text is None else read_input(text, name, snapshot, is_json), **attached}


def moment(option: str, written: str | None, default: float) -> float:
    if written is None:
        return default
    with contextlib.suppress(ValueError):
        if not written.strip().isdigit():  # a year or an epoch time is not meant as seconds ago
            return time.time() - parse_duration(written)
    if (parsed := parse_time(written)) is not None:
        return parsed
    raise WorkerError(
        f"{option} must be a time with its zone, such as 2027-01-05T10:00:00Z, "
        f"or how long ago, such as 2h; not '{written}'."
    )


def check_writable(report: Path, cases: Iterable[Path]) -> None:
    """Before any call is paid for."""
    if report.resolve() in map(Path.resolve, cases):
        raise WorkerError(f"{report} holds the cases; write the report to another file.")
    with file_errors("written", report):
        is_new = not report.exists()
        report.open("ab").close()
        if is_new:
            report.unlink()


def run_async(work: Coroutine[Any, Any, T]) -> T:
    if sys.platform == "win32":
        return asyncio.run(work)
    import uvloop

    return uvloop.run(work)
