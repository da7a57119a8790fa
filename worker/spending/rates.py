"""`rate.shared`: the processes that call one provider agree on their shares through the store.

No call waits for the store. Each process posts a note about twice a second, and reads the others'.
"""

import asyncio
import contextlib
import hashlib
import logging
import random
import time
import uuid
from collections.abc import AsyncIterator, Iterable

import msgspec

from worker.concurrency.tasks import cancel_and_wait, until
from worker.providers.pacing.shares import NOTE_SECONDS, Claim, Pace, Pool, Share
from worker.providers.upstream import Upstream
from worker.spending.store import Store, StoreError

log = logging.getLogger(__name__)
_EVERY = 0.5
_LONGEST_START = 0.5  # seconds for which the first calls wait to know their share


class _Note(msgspec.Struct):
    claims: dict[str, Claim] = {}  # for requests and for tokens
    paces: dict[str, Pace] = {}  # by model


def _readable(notes: Iterable[bytes]) -> list[_Note]:
    found = []
    for note in notes:
        with contextlib.suppress(ValueError):  # a later release may write another kind
            found.append(msgspec.json.decode(note, type=_Note))
    return found


class SharedRate:
    """This process's part in one provider's rate."""

    def __init__(self, upstream: Upstream, store: Store) -> None:
        self._upstream, self._store = upstream, store
        # Not the address itself, which may hold a password.
        address = hashlib.sha256((upstream.settings.base_url or "").encode()).hexdigest()[:12]
        self._key, self._member = f"rate/{upstream.name}/{address}", uuid.uuid4().hex
        rate, now = upstream.settings.rate, time.monotonic()
        self._shares = {
            name: Share(limit / 60, bucket, now)
            for name, limit, bucket in (
                ("requests", rate.requests_per_minute, upstream.requests),
                ("tokens", rate.tokens_per_minute, upstream.tokens),
            )
            if limit and bucket
        }
        self._pools: dict[str, Pool] = {}
        self.rounds = 0

    async def run(self) -> None:
        while True:
            try:
                await self._meet()
            except StoreError:
                self._do_without()
            except Exception:
                log.exception("rate_not_shared", extra={"provider": self._upstream.name})
                self._do_without()
            self._upstream.admit_waiters()
            self.rounds += 1
            if self.rounds > 1:  # the first only shows who else is there
                await asyncio.sleep(_EVERY * random.uniform(0.9, 1.1))

    async def leave(self) -> None:
        """Frees its share at once."""
        if not self._store.trouble:
            with contextlib.suppress(StoreError):
                await self._store.meet(self._key, self._member, b"{}", NOTE_SECONDS)

    async def _meet(self) -> None:
        note = msgspec.json.encode(self._note(time.monotonic()))
        notes = await self._store.meet(self._key, self._member, note, NOTE_SECONDS)
        others = _readable(text for member, text in notes.items() if member != self._member)
        now = time.monotonic()
        for name, share in self._shares.items():
            share.on_met([other.claims[name] for other in others if name in other.claims], now)
        # A process that has not called a model yet starts at its share, and not with a flood.
        for model in {*self._pools, *(model for other in others for model in other.paces)}:
            paces = [other.paces[model] for other in others if model in other.paces]
            self._pool(model).on_met(paces, now)

    def _pool(self, model: str) -> Pool:
        if model not in self._pools:
            self._pools[model] = Pool(self._upstream.target(model).circuit.learnt)
        return self._pools[model]

    def _note(self, now: float) -> _Note:
        upstream, note = self._upstream, _Note()
        for name, share in self._shares.items():
            note.claims[name] = share.note(upstream.queued_for(share.bucket, now), now)
        for model, target in upstream.targets.items():
            queued = target.waiting if target.circuit.learnt.holds_back(now) else 0
            if pace := self._pool(model).note(queued, now):
                note.paces[model] = pace
        return note

    def _do_without(self) -> None:
        for share in self._shares.values():
            share.on_away(time.monotonic())
        for pool in self._pools.values():
            pool.on_away()


@contextlib.asynccontextmanager
async def sharing_rates(upstreams: Iterable[Upstream], store: Store) -> AsyncIterator[None]:
    """Of those providers that ask for it."""
    rates = [SharedRate(one, store) for one in upstreams if one.settings.rate.shared]
    tasks = [asyncio.create_task(rate.run(), name="shared rate") for rate in rates]
    try:
        await until(lambda: all(rate.rounds > 1 for rate in rates), _LONGEST_START)
        yield
    finally:
        await cancel_and_wait(*tasks)
        await asyncio.gather(*(rate.leave() for rate in rates))
