"""`send`: one request through Kafka."""

import asyncio
import uuid
from typing import Annotated, Any

from typer import Exit, Option

from worker.app.project import Project
from worker.cli.arguments import load, read_question, run_async, split_version
from worker.cli.options import AsJson, Attach, ConfigPath, JsonInput, Name, Text
from worker.cli.terminal import err, plain, print_json, print_result, tell
from worker.errors import WorkerError
from worker.formats import strictjson
from worker.formats.durations import format_duration, parse_duration
from worker.records.choosing import choose_route


def command(
    name: Name,
    text: Text = None,
    config: ConfigPath = None,
    wait: Annotated[bool, Option("--wait", help="Print the request's document.")] = False,
    timeout: Annotated[str, Option(help="How long --wait waits.")] = "5m",
    key: Annotated[str | None, Option(help="The record's key.")] = None,
    request_id: Annotated[str | None, Option("--id", help="Default: a random one.")] = None,
    route: Annotated[str | None, Option(help="Default: one that may run NAME.")] = None,
    attach: Attach = None,
    json_input: JsonInput = False,
    context: Annotated[str | None, Option(metavar="JSON", help="Its context.")] = None,
    tenant: Annotated[str | None, Option(help="Whose request it is.")] = None,
    as_json: AsJson = False,
) -> None:
    """Produce a request. With --wait, print its document."""
    from worker.kafka.sending import Sender

    project = load(Project, config)
    try:
        seconds = parse_duration(timeout)
    except ValueError as error:
        raise WorkerError(f"--timeout {error}.") from None
    intent, version = split_version(strictjson.encodable(name))
    routes = project.settings.routes
    chosen = routes[choose_route(routes, route, intent, for_requests=True)]
    request: dict[str, Any] = {
        "id": strictjson.encodable(request_id or uuid.uuid4().hex),
        "intent": intent,
        **read_question(text, attach, name, project.catalog.snapshot, json_input),
    } | ({"version": version} if version else {})
    if tenant:
        request["tenant"] = strictjson.encodable(tenant)
    try:
        request |= {} if context is None else {"context": strictjson.loads(context)}
    except strictjson.JsonError as error:
        raise WorkerError(f"--context is not JSON: {error}.") from None

    async def exchange() -> int:
        async with project.kafka() as cluster:
            sender = Sender(cluster, chosen)
            try:
                async with asyncio.timeout(seconds):
                    with err.status(plain(f"Waiting for a worker to answer {request['id']}")):
                        result = await sender.send(request, key and strictjson.encodable(key), wait)
            except TimeoutError:
                sent = f"is on {sender.topic}" if sender.sent_to else "may not have been sent"
                waited = format_duration(seconds)
                tell(f"No document in {waited}. The request {request['id']} {sent}.")
                return 1
        if result is None:
            print_json({"id": request["id"], "origin": sender.sent_to})
            return 0
        print_result(result, as_json)
        return 0 if result.success else 1

    raise Exit(run_async(exchange()))
