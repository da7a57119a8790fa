"""What a record turns out to be: a request, one that is refused, or nothing to run."""

from typing import Any

from msgspec import Struct

from worker.checks.issues import Issue
from worker.records.wire.formats import Typed
from worker.runtime.request import InvalidRequest, Request
from worker.runtime.result import Reason, Stop


class Skip(Struct, frozen=True):
    why: str  # completes "It does not run, since"
    deletes: bool = False  # its key is gone from the table
    leaves_tombstones: bool = False


class Types(Struct, frozen=True):
    """The schemas of an event and of its key, where they have any."""

    event: Typed | None = None
    key: Typed | None = None


class Read(Struct, gc=False):
    outcome: Request | InvalidRequest | Skip
    variables: dict[str, Any] = {}  # `event`, `key` and `row`, as far as they were decoded
    types: Types | None = None  # None where the record is no event

    def forget_event(self) -> None:
        """A request may wait for long, and needs no more of it than the key."""
        if self.variables:
            self.variables = {"key": self.variables.get("key")}


class PlainRefusal(Stop):
    """Its words quote nothing of the record, so they stand under `content: none` too."""

    def __init__(self, summary: str, reason: Reason = "invalid_request") -> None:
        super().__init__(reason, summary, Issue(source="request", code=reason, message=summary))
