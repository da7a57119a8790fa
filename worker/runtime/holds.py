"""Whether a definition is held, because its provider refuses every request. No I/O and no clock.

A refusal such as a 400 is as a rule one request's fault. The same refusal of five different ones is
a wrong setting, which would otherwise turn the whole backlog into failures.
"""

import heapq
import re
from collections import Counter
from math import inf

from worker.providers.calls import ProviderError

REFUSALS_TO_HOLD = 5
_FIRST_PROBE_AFTER, _LAST_PROBE_AFTER = 0.5, 5.0
_VARYING = re.compile(r"(?<!HTTP )(?<![\w-])(?=[\w-]*\d)[\w-]+")  # ids, counts and times


class Hold:
    """Of one definition, from its first refusal until a request succeeds."""

    def __init__(self) -> None:
        self.refusal: ProviderError | None = None  # while it is held
        self.words = ""  # what the refusals have in common
        self.ends_at = inf
        self.probe_at = inf
        self._probe_wait = _FIRST_PROBE_AFTER
        self._refused: Counter[str] = Counter()  # requests, by the words of the refusal
        self._latest = [-inf] * REFUSALS_TO_HOLD  # when requests' first refused calls began; a heap

    def refused(self, error: ProviderError, max_wait: float, now: float) -> bool:
        """Whether the request is to wait. If not it fails, so none is counted twice."""
        self._refused[words := _VARYING.sub("#", str(error))] += 1
        if self._refused[words] < REFUSALS_TO_HOLD:
            if len(self._refused) > 100:  # refusals that quote their inputs are all different
                self._refused = Counter(dict(self._refused.most_common(50)))
            return False
        if not self.refusal:
            self.ends_at, self.probe_at = now + max_wait, now + self._probe_wait
        # Other requests fail with it in the end, so it has only what they all drew.
        self.refusal, self.words = (
            ProviderError(error.cause, _VARYING.sub("#", error.detail)),
            words,
        )
        return True

    def first_refused(self, call_began: float) -> None:
        heapq.heappushpop(self._latest, call_began)

    def outlasts(self, answered_call_began: float) -> bool:
        """Refusals overtake answers, so what lies between them goes by when the calls began.

        With five refusals after it, the answer may be from before the settings went wrong.
        """
        return self.refusal is not None and answered_call_began <= self._latest[0]

    def probed(self, now: float) -> None:
        self._probe_wait = min(2 * self._probe_wait, _LAST_PROBE_AFTER)
        self.probe_at = now + self._probe_wait
