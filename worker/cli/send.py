"""`send`: one request through Kafka."""

import asyncio
import uuid
from typing import Annotated, Any

import typer

from worker.app.runtime import Runtime
from worker.app.settings import Settings
from worker.cli.arguments import (
    AsJson,
    ConfigPath,
    JsonInput,
    Name,
    Text,
    read_input,
    run_async,
    split_version,
)
from worker.cli.terminal import err, plain, print_json, print_result
from worker.errors import WorkerError, hint
from worker.formats import strictjson
from worker.formats.durations import parse_duration
from worker.kafka.settings import RouteSettings
from worker.observe import logs


def _choose_route(settings: Settings, name: str | None, intent: str) -> RouteSettings:
    from worker.kafka.documents import matcher

    routes = {n: route for n, route in settings.routes.items() if route.format == "request"}
    if name is not None and name not in routes:
        raise WorkerError(f"There is no route '{name}' that takes requests.{hint(name, routes)}")
    if not routes:
        raise WorkerError("Every route reads events: none has `format: request`.")
    able = [n for n, route in routes.items() if matcher(route.intents).match(intent)] or [*routes]
    return routes[name or ("default" if "default" in able else able[0])]


def send(
    name: Name,
    text: Text,
    config: ConfigPath = None,
    wait: Annotated[bool, typer.Option("--wait", help="Print the request's document.")] = False,
    timeout: Annotated[str, typer.Option(help="How long --wait waits.")] = "5m",
    key: Annotated[str | None, typer.Option(help="The record's key.")] = None,
    request_id: Annotated[str | None, typer.Option("--id", help="Default: a random one.")] = None,
    route: Annotated[str | None, typer.Option(help="Default: one that may run NAME.")] = None,
    json_input: JsonInput = False,
    as_json: AsJson = False,
) -> None:
    """Produce a request. With --wait, print its document."""
    from worker.kafka.sending import Sender

    runtime = Runtime.from_config(config)
    logs.configure(runtime.settings.log)
    try:
        seconds = parse_duration(timeout)
    except ValueError as error:
        raise WorkerError(f"--timeout {error}.") from None
    intent, version = split_version(strictjson.encodable(name))
    chosen = _choose_route(runtime.settings, route, intent)
    request: dict[str, Any] = {
        "id": strictjson.encodable(request_id or uuid.uuid4().hex),
        "intent": intent,
        "input": read_input(text, name, runtime.catalog.snapshot, json_input),
    } | ({"version": version} if version else {})

    async def exchange() -> int:
        async with runtime.kafka() as connections, Sender(connections, chosen) as sender:
            try:
                async with asyncio.timeout(seconds):
                    with err.status(plain(f"Waiting for a worker to answer {request['id']}")):
                        result = await sender.send(request, key and strictjson.encodable(key), wait)
            except TimeoutError:
                sent = f"is on {chosen.requests}" if sender.sent_to else "may not have been sent"
                err.print(plain(f"No document in {timeout}. The request {request['id']} {sent}."))
                return 1
        if result is None:
            print_json({"id": request["id"], "origin": sender.sent_to})
            return 0
        print_result(result, as_json)
        return 0 if result.success else 1

    raise typer.Exit(run_async(exchange()))
