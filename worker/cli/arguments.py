"""Options and arguments that several commands share."""

import asyncio
import contextlib
import sys
from collections.abc import Coroutine
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from worker.catalog.snapshot import Snapshot
from worker.errors import IntentNotFoundError, WorkerError
from worker.formats import strictjson
from worker.schema.nodes import Node

T = TypeVar("T")

ConfigPath = Annotated[
    Path | None,
    typer.Option(
        "--config",
        "-c",
        help="The configuration. Default: $INTENT_WORKER_CONFIG, else config/worker.yaml.",
        show_default=False,
    ),
]
Name = Annotated[str, typer.Argument(metavar="NAME", help="An intent, or NAME@VERSION.")]
Text = Annotated[str, typer.Argument(metavar="TEXT", help="The input; - reads standard input.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, also at a terminal.")]
JsonInput = Annotated[
    bool,
    typer.Option(
        "--json-input", help="TEXT is JSON. Implied where the intent's input cannot be a string."
    ),
]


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


def run_async(work: Coroutine[Any, Any, T]) -> T:
    if sys.platform == "win32":
        return asyncio.run(work)
    import uvloop

    return uvloop.run(work)
