"""A request that waits for a shared run."""

import asyncio
from contextvars import Context, copy_context

from msgspec import Struct, field

from worker.concurrency.tasks import wake
from worker.runtime.errand import Errand
from worker.runtime.retries import Patience
from worker.runtime.sharing.terms import Terms


class Member(Struct, eq=False):
    errand: Errand
    context: Context = field(default_factory=copy_context)  # with its span
    # False where it has no `timeout`, or the run's is its own and began with it.
    watches_timeout: bool = False
    _sleep: "asyncio.Future[None] | None" = None

    @property
    def terms(self) -> Terms:
        errand = self.errand
        as_type = errand.request.as_type
        return Terms(errand.budget.limits, errand.patience, as_type and as_type.target)

    @property
    def is_patient(self) -> bool:
        """Whether waits for a provider use none of its `timeout`."""
        return self.errand.patience is not Patience.NOTHING

    @property
    def leaves_at(self) -> float:
        """The moment at which it leaves, even if the run only waits until then."""
        budget = self.errand.budget
        if self.watches_timeout and not self.is_patient:
            return min(budget.ends_at, budget.expires_at)
        return budget.expires_at

    def time_left(self, now: float) -> float:
        budget = self.errand.budget
        return budget.time_left(now) if self.watches_timeout else budget.expires_at - now

    async def sleep(self, seconds: float | None) -> None:
        loop = asyncio.get_running_loop()
        over = self._sleep = loop.create_future()
        timer = None if seconds is None else loop.call_later(seconds, wake, over)
        try:
            await over
        finally:
            if timer:
                timer.cancel()

    def wake(self) -> None:
        if self._sleep:
            wake(self._sleep)
