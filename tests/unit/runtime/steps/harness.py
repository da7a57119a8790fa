"""A runtime with the intent `P`, whose steps run `Upper`, `Twice` and `Count`."""

import asyncio
import json
from contextlib import asynccontextmanager

from worker import InMemoryCatalog, Runtime
from worker.providers import Reply
from worker.records.routes import RouteSettings
from worker.runtime.request import read_request
from worker.testing import ScriptedProvider

SERVING = RouteSettings().policy(2**20)
_WORK = {"Upper": str.upper, "Lower": str.lower, "Twice": lambda text: text * 2}
_WORK["Count"] = lambda text: json.dumps({"n": len(text)})
COUNT = {"kind": "schema", "schema": {"type": "object", "properties": {"n": {"type": "integer"}}}}


def leaf(name, **keys):
    return (
        {"name": name, "instruction": name} | ({"shape": COUNT} if name == "Count" else {}) | keys
    )


def step(intent, **keys):
    return {"id": intent.partition("@")[0].lower(), "intent": intent} | keys


def pipeline(*steps, **keys):
    return {"name": "P", "steps": list(steps)} | keys


class Model:
    """Each call costs 1, and could cost 2. `before(task, text)` may give a reply of its own."""

    def __init__(self):
        self.calls, self.open, self.most_open = [], 0, 0
        self.seconds, self.before = 1, lambda task, text: None

    async def __call__(self, call):
        task, text = call.prefix.system.split()[0], call.turns[0].text
        self.calls.append((task, text))
        self.open += 1
        self.most_open = max(self.most_open, self.open)
        try:
            await asyncio.sleep(self.seconds)
        finally:
            self.open -= 1
        return self.before(task, text) or Reply(_WORK[task](text), "stop", 100, 10)


class Bench:
    def __init__(self, runtime, model):
        self.runtime, self.catalog, self.model, self.events = runtime, runtime.catalog, model, []
        runtime.engine.events.subscribe(self.events.append)

    async def run(self, input="ab", policy=SERVING, follower=None, **keys):
        request = read_request({"intent": "P", "input": input} | keys, "r")
        return (await self.runtime.engine.submit(request, policy, follower=follower)).result


@asynccontextmanager
async def bench(*definitions, max_concurrency=64, **settings):
    """A definition with the name of one of the three takes its place, unless it has a version."""
    own = {one["name"] for one in definitions if "version" not in one}
    leaves = [leaf(name) for name in ("Upper", "Twice", "Count") if name not in own]
    provider = {"model": "m", "prices": {"m": {"input": 0, "output": 100_000}}}
    provider["max_concurrency"] = max_concurrency
    base = {"providers": {"default": provider}, "limits": {"output_tokens": 20}}
    catalog, model = InMemoryCatalog([*leaves, *definitions]), Model()
    providers = {"default": ScriptedProvider([model])}
    async with Runtime(base | settings, catalog=catalog, providers=providers) as runtime:
        yield Bench(runtime, model)


def summary(result):
    return [(one.id, one.outcome, one.usage.model_calls) for one in result.steps]
