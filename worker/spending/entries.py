"""The lines of the journal's pages. A line that cannot be read is passed over. No I/O."""

import contextlib
import json
import re
from collections.abc import Iterator
from typing import Any

import msgspec

from worker.providers.calls import Reply
from worker.spending.drafts import Reservation


class Entry(msgspec.Struct, frozen=True, omit_defaults=True, tag=str.lower, tag_field="is"):
    def line(self) -> str:
        try:
            return msgspec.json.encode(self).decode() + "\n"
        except UnicodeEncodeError:  # a reply may hold half a character
            return json.dumps(msgspec.to_builtins(self)) + "\n"


class Replied(Entry, frozen=True):
    """Replies to equal calls stand in the order of their places in the run."""

    call: str  # its digest
    reply: Reply
    turn: int | None = None  # of the tie, if it came from a job


class Tie(Entry, frozen=True):
    """Puts a call into a job. Where two workers tie the same turn, the first line holds."""

    call: str
    turn: int  # how many jobs it has been in before
    token: str  # the worker's own name for the job
    reservation: Reservation | None = None

    def call_id(self, page: str) -> str:
        """It names the page, so whoever collects the job knows where each result belongs."""
        return f"{self.token}-{page}-{self.call}-{self.turn}"


def page_of(call_id: str, token: str) -> str | None:
    """None for an id that no tie to this job has made."""
    found = re.fullmatch(rf"{token}-(\w+)-\w+-\d+", call_id)
    return found[1] if found else None


class Returned(Entry, frozen=True):
    """A job's result for one call, as the vendor wrote it."""

    call_id: str
    raw: bytes


def entries_in(page: str, kinds: Any) -> Iterator[Any]:
    for line in page.split("\n")[:-1]:
        with contextlib.suppress(ValueError):
            yield msgspec.convert(json.loads(line), kinds)
