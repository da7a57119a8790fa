"""What a request comes into the engine with, and what it keeps when it starts again."""

import math
from collections.abc import Callable
from typing import Any

from msgspec import Struct

from worker.catalog.intent import Intent
from worker.catalog.snapshot import Snapshot
from worker.runtime.budget import Budget
from worker.runtime.policy import Policy
from worker.runtime.request import Request
from worker.runtime.result import Result, Usage
from worker.runtime.waiting import Slot
from worker.spending.page import Page

# Told of each run of a step, with the versions that the step had.
Follower = Callable[[Request, Result[Any], Intent, Snapshot], None]


class Ticket(Struct, eq=False):
    policy: Policy
    slot: Slot | None = None
    page: Page | None = None  # of its record, in the journal
    follower: Follower | None = None
    current: Callable[[], Intent | None] = lambda: None  # the definition that it would get now
    is_outdated: Callable[[], bool] | None = None  # where that is not all there is to it
    spent: list[Usage] = []  # beside what its last run has counted
    # The rest is for the run of a step.
    path: str = ""  # such as `parts[3]/title`
    outer: Budget | None = None
    seconds: float = math.inf  # what is left of the outer `timeout`, before and after the run
    has_paid: bool = False  # to give it up, or to start it again, would waste other runs' calls


def differs(intent: Intent, current: Callable[[], Intent | None]) -> bool:
    return (now := current()) is None or now.standing != intent.standing
