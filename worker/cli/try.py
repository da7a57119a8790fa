"""`try`: what a route makes of an event. It commits and publishes nothing."""

import sys
from contextlib import AsyncExitStack
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import UNSET
from typer import Argument, Exit, Option

from worker.app.runtime import Runtime
from worker.app.trial import Trial, Tried
from worker.cli.arguments import load, run_async
from worker.cli.options import AsJson, ConfigPath
from worker.cli.terminal import print_json, show, show_indented, show_result
from worker.errors import WorkerError, file_errors
from worker.formats import strictjson
from worker.records.choosing import choose_route
from worker.records.reading import Read, Skip
from worker.records.routes import RouteSettings
from worker.runtime.result import Origin

_FILE = "One event; - reads standard input. JSON may stand for a registry's format."


def command(
    file: Annotated[Path | None, Argument(metavar="[FILE]", help=_FILE, show_default=False)] = None,
    config: ConfigPath = None,
    route: Annotated[str | None, Option(help="Default: the only one, else `default`.")] = None,
    key: Annotated[str | None, Option(help="The key of the event in FILE.")] = None,
    intent: Annotated[str | None, Option(help="Its `intent` header.")] = None,
    last: Annotated[int, Option(min=1, help="Without FILE: how many of the topic's records.")] = 5,
    run: Annotated[
        bool, Option("--run", help="Also call the model, and show document and outputs.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Show what a route makes of an event, or of its topic's last few. Publishes nothing."""
    if not file and (key or intent):
        raise WorkerError("--key and --intent describe the event in FILE, and none is given.")
    runtime = load(Runtime, config)
    settings = runtime.settings.routes[choose_route(runtime.settings.routes, route)]
    trial = Trial(runtime, settings)
    value = None
    if file:
        with file_errors("read", file):
            value = sys.stdin.buffer.read() if str(file) == "-" else file.read_bytes()

    async def work() -> bool:
        async with AsyncExitStack() as stack:
            stack.push_async_callback(runtime.formats.close)
            if value is None:
                reads = await _last_of(runtime, trial, settings, last)
            else:
                headers = [("intent", intent.encode())] if intent else []
                read = await trial.read_written(value, key.encode() if key else None, headers)
                reads = [(Origin(settings.requests, 0, 0), read)]
            if run:
                await stack.enter_async_context(runtime)
            all_is_well = True
            for origin, read in reads:
                tried = trial.describe(origin, read)
                if run:
                    await trial.run(read, tried)
                succeeds = tried.document.success if tried.document else tried.runs
                all_is_well &= succeeds or isinstance(read.outcome, Skip)
                if as_json or not sys.stdout.isatty():
                    print_json(tried)
                else:
                    _show(tried, str(file or origin.label))
            return all_is_well

    raise Exit(0 if run_async(work()) else 1)


async def _last_of(
    runtime: Runtime, trial: Trial, route: RouteSettings, count: int
) -> list[tuple[Origin, Read]]:
    from worker.kafka.scanning import scanning

    async with runtime.kafka() as cluster, scanning(cluster, [route.requests]) as scanner:
        # Markers of transactions take up offsets too, and the first may follow a delete.
        if not (records := await scanner.last(route.requests, 2 * count + 2)):
            raise WorkerError(f"{route.requests} has no record. Give an event in a FILE.")
        in_order = sorted(records, key=lambda one: (one.origin.partition, one.origin.offset))
        before = {later.origin: earlier for earlier, later in pairwise(in_order)}
        return [
            (one.origin, await trial.read(one, before.get(one.origin))) for one in records[-count:]
        ]


def _show_json(title: str, value: Any) -> None:
    if value is not UNSET:
        show(title, "dim")
        show_indented(msgspec.json.format(strictjson.encode(value), indent=2).decode())


def _show(tried: Tried, title: str) -> None:
    show(title, "bold")
    _show_json("Key", tried.key)
    _show_json("Event", tried.event)
    _show_json("Request", tried.request)
    show(tried.why_not or "It runs.", "green" if tried.runs else "yellow")
    for note in tried.notes:
        show(note, "yellow")
    if tried.document:
        show_result(tried.document)
    for output in tried.outputs or ():
        _show_json(f"Output to {output['topic']}", output["value"])
    show("")
