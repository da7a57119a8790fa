"""`run`: one request, without Kafka."""

import uuid
from typing import Any

from typer import Exit

from worker.app.runtime import Runtime
from worker.cli.arguments import load, read_question, run_async, split_version
from worker.cli.options import AsJson, Attach, ConfigPath, JsonInput, Name, Text
from worker.cli.terminal import err, plain, print_result
from worker.runtime.result import Result


def command(
    name: Name,
    text: Text = None,
    config: ConfigPath = None,
    attach: Attach = None,
    json_input: JsonInput = False,
    as_json: AsJson = False,
) -> None:
    """Run one request, without Kafka."""
    runtime = load(Runtime, config)
    intent, version = split_version(name)
    request_id = uuid.uuid4().hex
    # Before a model takes seconds to load. The id decides whether a canary takes the request.
    runtime.catalog.snapshot.resolve(intent, version, key=request_id)
    asked = read_question(text, attach, name, runtime.catalog.snapshot, json_input)

    async def once() -> Result[Any]:
        async with runtime:
            return await runtime.run(intent, version=version, id=request_id, **asked)

    with err.status(plain(f"Running {name}")):
        result = run_async(once())
    print_result(result, as_json)
    raise Exit(0 if result.success else 1)
