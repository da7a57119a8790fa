"""What a request comes into the engine with, and what it keeps when it starts again."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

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


class Kept(NamedTuple):
    """The run of a step that had succeeded when its request had to start again."""

    question: object
    result: Result[Any]


class Ticket(Struct, eq=False):
    policy: Policy
    slot: Slot | None = None
    page: Page | None = None  # of its record, in the journal
    follower: Follower | None = None
    is_outdated: Callable[[], bool] = lambda: False  # it would get another definition now
    spent: list[Usage] = []  # beside what its last run has counted
    kept: dict[str, Kept] = {}  # by `path`
    # The rest is for the run of a step.
    path: str = ""  # such as `parts[3]/title`
    outer: Budget | None = None
    seconds: float = math.inf  # what is left of the outer `timeout`. The run takes its time off
