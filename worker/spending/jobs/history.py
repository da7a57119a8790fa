"""What has become of one job, on a page of the store that any worker may add to.

Lines are only appended, and whoever writes one reads the page back. So all workers agree on what
came first, and one that was frozen finds out that its job has been given up.
"""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from worker.providers.calls import Cause
from worker.spending.entries import Entry, entries_in
from worker.spending.store import Store, StoreError

_RETRY_SECONDS = 0.5


class Creating(Entry, frozen=True):
    """Written before each try to create it, with the times between which that can happen."""

    since: float
    until: float
    count: int


class Created(Entry, frozen=True):
    id: str


class Absent(Entry, frozen=True):
    """No job came of so many tries. It does not hold if there has been another meanwhile."""

    tries: int


class Over(Entry, frozen=True):
    """Its results are on their records' pages."""

    cause: Cause | None = None  # of its failure as a whole
    is_free: bool = False  # whether it is certain that none of its calls was run


Ending = Absent | Over


@dataclass
class History:
    tries: int = 0
    creating: Creating | None = None  # the last try
    id: str | None = None
    ending: Ending | None = None

    @classmethod
    def on(cls, page: str) -> "History":
        history = cls()
        for entry in entries_in(page, Creating | Created | Absent | Over):
            match entry:
                case _ if history.ending:
                    break
                case Creating():
                    history.tries, history.creating = history.tries + 1, entry
                case Created():
                    history.id = history.id or entry.id
                case Absent() if history.id or entry.tries != history.tries:
                    pass
                case _:
                    history.ending = entry
        return history


class Pages:
    """The store as jobs use it: they wait for it, since to guess might pay twice."""

    def __init__(self, store: Store) -> None:
        self._store = store

    async def turn(self, append: Mapping[str, str], read: Sequence[str] = ()) -> dict[str, str]:
        """A line may be appended twice."""
        while True:
            try:
                return await self._store.turn_pages(append, (), read)
            except StoreError:
                await asyncio.sleep(_RETRY_SECONDS)

    async def history(self, token: str, entry: Entry | None = None) -> History:
        append = {f"job-{token}": entry.line()} if entry else {}
        if isinstance(entry, Created):
            append[f"id-{entry.id}"] = "\n"
        return History.on((await self.turn(append, [f"job-{token}"])).get(f"job-{token}", ""))

    async def is_known(self, job_id: str) -> bool:
        return bool(await self.turn({}, [f"id-{job_id}"]))
