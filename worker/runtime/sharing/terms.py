"""What a shared run may spend, and whose its failure is. No I/O and no clock."""

from math import inf
from typing import NamedTuple

from worker.catalog.definition import Limits
from worker.runtime.result import Reason
from worker.runtime.retries import Patience

# The limits of which more might have prevented a failure that no patience would have.
_LIMITS_BEHIND: dict[Reason, tuple[str, ...]] = {
    "attempts_exhausted": ("attempts", "output_tokens"),
    "unsure": ("attempts", "output_tokens"),
    "cost_exhausted": ("cost",),
    "abstained": (),
    "refused": (),
    "rejected": (),
    "invalid_request": (),
    "internal_error": (),
}


class Terms(NamedTuple):
    limits: Limits
    patience: Patience
    as_type: object = None

    def is_more_patient_than(self, other: "Terms") -> bool:
        return bool(self.patience.value > other.patience.value)

    def would_fail_too(self, reason: Reason, tried: "Terms") -> bool:
        """Whether a run on these terms is pointless, after one on others has failed.

        Not for a lack of time, of which each request has its own.
        """
        if tried.as_type not in (None, self.as_type):
            return False
        if reason in _LIMITS_BEHIND:
            return not any(self._has_more(limit, tried) for limit in _LIMITS_BEHIND[reason])
        if self.is_more_patient_than(tried):
            return False
        if reason == "model_calls_exhausted":
            return not self._has_more("model_calls", tried)
        return self.limits.output_tokens == tried.limits.output_tokens  # a call can ask too much

    def _has_more(self, limit: str, other: "Terms") -> bool:
        return (getattr(self.limits, limit) or inf) > (getattr(other.limits, limit) or inf)


def limits_of_run(first: Limits, intents: Limits) -> Limits:
    """Those of the request that begins it, but a shorter timeout must not cut off others' call."""
    if (first.timeout or inf) >= (intents.timeout or inf):
        return first
    return first.model_copy(update={"timeout": intents.timeout})
