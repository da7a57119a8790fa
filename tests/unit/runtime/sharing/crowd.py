"""A runtime with memory, and a model that takes a second for each call."""

import asyncio
import itertools
import time
from contextlib import asynccontextmanager

from msgspec.structs import replace

from tests.unit.runtime.harness import intent
from worker import InMemoryCatalog, Runtime, ValidatorRegistry
from worker.kafka.consuming.admission import Admission
from worker.kafka.consuming.slots import Slot, Slots
from worker.providers import ProviderError, Reply
from worker.runtime.policy import Policy
from worker.runtime.request import read_request
from worker.runtime.retries import Patience
from worker.testing import ScriptedProvider

PATIENT = Policy(Patience.OUTAGES, may_give_up=True)
HASTY = Policy(Patience.NOTHING)
GOOD, WRONG = '{"bay": 4}', '{"bay": "no"}'


class Crowd:
    """`says(call)` gives the model's text, or its error."""

    def __init__(self, says):
        self.says, self.takes, self.calls, self.events = says, 1, [], []
        self.began, self._ids = time.monotonic(), itertools.count()

    @property
    def now(self):
        return time.monotonic() - self.began

    async def answer(self, call):
        self.calls.append(call)
        if isinstance(said := self.says(call), ProviderError):
            await asyncio.sleep(0.01)
            return said
        await asyncio.sleep(self.takes)
        return Reply(said, "stop", 900, 100)

    def ask(self, policy=PATIENT, within=None, slot=None, given="bay 4", inner=None, **keys):
        """`inner` has what no document can say."""
        number = next(self._ids)
        written = {"intent": "T", "input": given, "context": number} | keys
        deadline = within and time.time() + within
        request = replace(read_request(written, f"r-{number}"), deadline=deadline, **inner or {})

        async def submit():
            return (await self.engine.submit(request, policy, slot)).result

        return asyncio.create_task(submit())

    def many(self, count, *args, **keys):
        return asyncio.gather(*(self.ask(*args, **keys) for _ in range(count)))


class Route:
    """Takes requests as a route does, with its real slots."""

    def __init__(self, crowd, concurrency):
        self.admission, self._crowd = Admission(concurrency, 1000, 1000), crowd
        self._may_take = asyncio.Event()
        self.slots = Slots(self.admission, self._may_take)

    async def take(self, **keys):
        while not self.admission.has_room:
            self._may_take.clear()
            await self._may_take.wait()
        self.admission.start(0)
        slot = Slot(self.slots, time.time())

        def end(_):
            slot.end()
            self.admission.hold(0, 0)
            self.admission.release(0)
            self.slots.hand_on()

        task = self._crowd.ask(slot=slot, **keys)
        task.add_done_callback(end)
        return task


@asynccontextmanager
async def crowd_of(says=lambda call: GOOD, provider=None, code=None, **keys):
    crowd = Crowd(says)
    prices = {name: {"input": 1000, "output": 1000} for name in ("m", "spare")}
    default = {"model": "m", "prices": prices} | (provider or {})
    settings = {"memory": {}, "providers": {"default": default}}
    crowd.catalog = InMemoryCatalog([intent(**keys)], validators=ValidatorRegistry(code))
    providers = {"default": ScriptedProvider([crowd.answer])}
    before = asyncio.all_tasks()
    async with Runtime(settings, catalog=crowd.catalog, providers=providers) as crowd.runtime:
        engine = crowd.engine = crowd.runtime.engine
        engine.events.subscribe(crowd.events.append)
        yield crowd
        assert asyncio.all_tasks() == before
    assert engine._sharing._runs == engine.in_flight == engine.waiting.counts == {}


def outcomes(results):
    return [result.outcome for result in results]


def calls_billed(results):
    return [result.usage.model_calls for result in results]
