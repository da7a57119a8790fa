"""Runtimes on one store, each standing for a worker, and requests as a route would submit them."""

import asyncio
import json
from contextlib import AsyncExitStack

from worker import InMemoryCatalog, Runtime, ValidatorRegistry
from worker.providers import Reply
from worker.records.routes import RouteSettings
from worker.runtime.request import read_request
from worker.spending.accounts import UNITS
from worker.spending.page import Page, page_key
from worker.testing import ScriptedProvider

SERVING = RouteSettings().policy(2**20)
# Only output costs. An answer costs 1, and its worst case is 10.
PRICES = {"m": {"input": 0, "output": 100_000}}
LIMITS = {"output_tokens": 100}


def paid(text="yes"):
    return Reply(text if isinstance(text, str) else json.dumps(text), "stop", 100, 10)


async def hang(_):
    await asyncio.Event().wait()


async def eventually(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.01)


class Worker:
    def __init__(self, runtime, model):
        self.runtime, self.model, self.engine = runtime, model, runtime.engine
        self.tasks = []

    def submit(self, text="x", policy=SERVING, record=None, is_own=lambda: True, **keys):
        """`record` names its place in Kafka, and so its page."""
        request = read_request({"intent": "T", "input": text} | keys, text)
        page = Page(self.engine.office.journal, page_key(record), is_own) if record else None

        async def run():
            return (await self.engine.submit(request, policy, page=page)).result

        self.tasks.append(asyncio.create_task(run()))
        return self.tasks[-1]

    def waiting(self, reason):
        return sum(n for key, n in self.engine.waiting.counts.items() if key[2] == reason)

    async def spent(self, name=0):
        """By the ledger, once this worker's settlements are in it."""
        ledger = self.engine.office.ledger
        await eventually(lambda: not ledger._settlements)
        number = ledger._number
        ledger._has_work.set()
        await eventually(lambda: ledger._number > number and not ledger._unconfirmed)
        head = ledger.known.heads[ledger.overall[name].book]
        return (head.total + head.lost) / UNITS

    async def stop(self):
        for task in self.tasks:
            task.cancel()
        await asyncio.gather(*self.tasks, return_exceptions=True)
        await self.runtime.__aexit__()

    async def crash(self):
        """Nothing more of it reaches the store."""

        async def never(*_):
            raise OSError("killed")

        store = self.engine.office.store
        store._post = store._turn_pages = never
        for desk in self.engine.office.desks.values():
            for submission in desk._submissions.values():
                submission.cancel()
        await self.stop()


class Workers(AsyncExitStack):
    def __init__(self, backend):
        super().__init__()
        self.backend = backend

    async def start(self, steps=(paid(),), intent=None, provider=None, code=None, **settings):  # noqa: B008
        """`provider` is a stand-in's settings, in place of the scripted `steps`."""
        model = None if provider else ScriptedProvider(steps)
        default = (provider or {"kind": "scripted", "model": "m"}) | {"prices": PRICES}
        base = {
            "store": self.backend.settings | {"timeout": settings.pop("timeout", 20)},
            "data_dir": str(self.backend.folder),
            "limits": LIMITS,
            "providers": {"default": default} | settings.pop("providers", {}),
        }
        definition = {"name": "T", "instruction": "Say."} | (intent or {})
        runtime = Runtime(
            base | settings,
            catalog=InMemoryCatalog([definition], validators=ValidatorRegistry(code)),
            providers={"default": model} if model else {},
        )
        worker = Worker(await runtime.__aenter__(), model)
        self.push_async_callback(worker.stop)
        return worker
