"""All that may differ between the ways in which requests reach `Engine.submit`."""

from collections.abc import Callable

import msgspec

from worker.concurrency.allowance import Allowance
from worker.runtime.result import Origin
from worker.runtime.retries import Patience


class Policy(msgspec.Struct, frozen=True):
    patience: Patience
    ephemeral_patience: Patience = Patience.NOTHING  # for intents of that level
    max_request_bytes: int | None = None
    may_run: Callable[[str], bool] | None = None  # by an intent's name. None allows all
    has_audit: bool = True  # without it, critical intents are refused
    # By where a request comes from, whether it may bring a person's `answer`. None allows none.
    takes_answer: Callable[[Origin | None], bool] | None = None
    may_raise_limits: bool = False  # else a request's limits only tighten the intent's
    # False where the caller tells observers itself, once the document is delivered.
    reports_finished: bool = True
    # True where a request may end with no result, since it stays in Kafka or nobody needs it.
    may_give_up: bool = False
    is_expendable: bool = False  # it never queues, and is cancelled for a request that has to
    allowance: Allowance | None = None  # a route's. All other requests share the engine's

    def patience_at(self, level: str) -> Patience:
        return self.ephemeral_patience if level == "ephemeral" else self.patience


LIBRARY = Policy(Patience.NOTHING, may_raise_limits=True)  # also `run` and MCP
# An ephemeral intent would spend its calls on a rate limit that the evaluation itself causes.
EVALUATION = Policy(Patience.RATE_LIMITS, ephemeral_patience=Patience.RATE_LIMITS)
SHADOW = Policy(Patience.NOTHING, reports_finished=False, may_give_up=True, is_expendable=True)
