"""Workers with a scripted model, on the broker in memory."""

import asyncio
from collections import defaultdict
from contextlib import AsyncExitStack, asynccontextmanager

from tests.unit.kafka import stand_ins
from worker.runtime.events import Finished
from worker.testing import ScriptedProvider, error


class World(stand_ins.Cluster):
    """With a model that says its input back: for "slow…", only once `answer` is called."""

    def __init__(self, delivery):
        super().__init__()
        self.delivery, self.calls, self.finished = delivery, [], []
        self._answered = defaultdict(asyncio.Event)
        self.spare_is_down = True
        self.seconds = lambda: 0.01

    async def _complete(self, call):
        self.calls.append(text := call.turns[0].text)
        await (self._answered[text].wait() if "slow" in text else asyncio.sleep(self.seconds()))
        if text.startswith("spare") and self.spare_is_down:
            return error("unavailable")
        return {"long": "x" * 5000, "down": error("unavailable")}.get(text, text)

    def answer(self, text):
        self._answered[text].set()

    def _observe(self, event):
        self.finished += [event.result.id] if isinstance(event, Finished) else []

    @asynccontextmanager
    async def workers(self, *shares, **route):
        """One for each share of partitions. It yields the first."""
        parts = ScriptedProvider([self._complete]), [self._observe], self.delivery
        runtimes, services = zip(
            *(self.service(*parts, **route) for _ in shares or [0]), strict=True
        )
        self.groups, self.services = [], services
        async with AsyncExitStack() as stack:
            for one in (*runtimes, *services):
                await stack.enter_async_context(one)
            await self.rebalance(*shares or [[0]])
            yield services[0]
        assert not any(service.health.not_alive() for service in services)
        assert not self.committed_early


async def until(condition):
    async with asyncio.timeout(3000):
        while not condition():
            await asyncio.sleep(0.05)


async def all_that_can_happen():
    await asyncio.sleep(20)  # on the jumping clock


def troubles(worker):
    return "; ".join(worker.health.not_ready())


def counts(worker):
    admission = worker.routes[0].workload.admission
    return admission.running, admission.held, admission.bytes
