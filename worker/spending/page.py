"""One record's replies and ties in the journal, as its runs see them."""

import hashlib
from collections import Counter
from collections.abc import Callable

import msgspec

from worker.formats import strictjson
from worker.providers.calls import Call, Reply
from worker.spending.entries import Replied, Returned, Tie, entries_in
from worker.spending.journal import Journal


def page_key(*place: object) -> str:
    return hashlib.blake2b(repr(place).encode(), digest_size=12).hexdigest()


def digest_of(provider: str, call: Call) -> str:
    prefix = call.prefix
    if "digest" not in prefix.encoded:
        prefix.encoded["digest"] = hashlib.blake2b(prefix.spelled_out(), digest_size=10)
    digest = prefix.encoded["digest"].copy()
    digest.update(strictjson.encode((provider, call.turns, call.output_tokens)))
    return str(digest.hexdigest())


class Page(msgspec.Struct, eq=False):
    journal: Journal
    key: str
    # False while another worker may have taken the record over, as after a freeze.
    is_own: Callable[[], bool] = lambda: True
    leads_to_job: bool = False  # a step of its request may use a `batch` provider
    was_tried: bool = False
    is_read: bool = False
    replies: list[Replied] = []  # that an earlier run got, and this one has yet to replay
    ties: dict[tuple[str, int], Tie] = {}  # by call and turn
    results: dict[str, bytes] = {}  # by call id
    _turns: dict[str, int] = {}  # the next of each call
    _had: list[int] = []  # hashes of the lines that it has replayed or kept itself
    _last_read: int = 0  # the hash of that text. The items of an `each` all read the same

    async def read(self) -> bool:
        """False if the store is away."""
        text, self.was_tried = await self.journal.read(self.key), True
        if text and hash(text) != self._last_read:
            self._last_read = hash(text)
            self._take_in(text)
        self.is_read |= text is not None
        return text is not None

    def _take_in(self, text: str) -> None:
        self.replies, had = [], Counter(self._had)
        for entry in entries_in(text, Replied | Tie | Returned):
            match entry:
                case Replied() if had[known := hash(entry.line())]:
                    # Two workers that wait for the same job both keep its one reply.
                    had[known] -= entry.turn is None
                case Replied() if entry.turn is None or entry not in self.replies:
                    self.replies.append(entry)
                case Tie():
                    self.ties.setdefault((entry.call, entry.turn), entry)
                case Returned():
                    self.results[entry.call_id] = entry.raw

    def replay(self, digest: str) -> Reply | None:
        for place, entry in enumerate(self.replies):
            if entry.call == digest:
                if entry.turn is not None:
                    self._turns[digest] = entry.turn + 1
                self._had.append(hash(entry.line()))
                return self.replies.pop(place).reply
        return None

    def next_turn(self, digest: str) -> int:
        """An earlier run may have left one out, since it started again before it was tied."""
        least = self._turns.get(digest, 0)
        turn = min((n for call, n in self.ties if call == digest and n >= least), default=least)
        self._turns[digest] = turn + 1
        return turn

    async def keep(self, digest: str, reply: Reply, turn: int | None = None) -> None:
        try:
            line = Replied(digest, reply, turn).line()
        except TypeError:  # a plugin's provider may sign a reply with anything
            return
        self._had.append(hash(line))
        if turn is not None:  # another worker may have kept the same one
            self.replies = [e for e in self.replies if (e.call, e.turn) != (digest, turn)]
        await self.journal.append(self.key, line)
