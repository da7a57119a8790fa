"""Simulated workers that know more of a limit than its 429s."""

from tests.unit.providers.limits import Replica
from worker.providers.pacing.announced import PLENTY, Allowance, AnnouncedRate
from worker.providers.pacing.bucket import Bucket
from worker.providers.pacing.shares import Pool, Share


class Hearing(Replica):
    """Each response says how many of the minute's calls were left."""

    def __init__(self, per_minute, reserve=0.3):
        super().__init__()
        self.per_minute, self.announced = per_minute, AnnouncedRate(reserve)

    def ready_at(self, now):
        return max(super().ready_at(now), self.announced.ready_at(now))

    def admit(self, request, now):
        self.announced.on_sent(now)
        return super().admit(request, now)

    def hear(self, permit, is_served, remaining, now):
        left = int(remaining) / self.per_minute
        scarce = [Allowance(self.per_minute / 60, left)] if left < PLENTY else []
        self.announced.hear(scarce, is_served, permit.began, now)


class Sharing(Replica):
    """`notes` stands in for the store. Without a `limit`, only what is learnt is shared."""

    def __init__(self, notes, limit=None):
        super().__init__()
        self.notes, self.pool = notes, Pool(self.circuit.learnt)
        self.share = limit and Share(limit, Bucket(limit, 0.05), 0)

    def ready_at(self, now):
        return max(super().ready_at(now), self.share.bucket.ready_at() if self.share else 0)

    def admit(self, request, now):
        if self.share:
            self.share.bucket.spend(1, now)
        return super().admit(request, now)

    def tick(self, now):
        pace = self.pool.note(len(self.line) * self.circuit.learnt.holds_back(now), now)
        self.notes[self] = pace, self.share and self.share.note(len(self.line), now)
        others = [note for member, note in self.notes.items() if member is not self]
        self.pool.on_met([pace for pace, _ in others if pace], now)
        if self.share:
            self.share.on_met([claim for _, claim in others], now)


def sharing(count, limit=None):
    notes = {}
    return [Sharing(notes, limit) for _ in range(count)]
