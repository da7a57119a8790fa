"""Notices a `when` that lets nothing through, which a misspelt name would do in silence."""

import asyncio
import logging

from worker.records.intake import FAILS_WHEN, Intake
from worker.records.reading import Read, Skip

log = logging.getLogger(__name__)
_SECONDS_TO_WAIT = 2.0  # after the first that it skips


class WhenWatch:
    def __init__(self, name: str, intake: Intake) -> None:
        self._name = name
        self._intake = intake
        self.is_watching = intake.route.when is not None
        self._skipped = 0

    def saw(self, read: Read) -> None:
        if read.outcome is FAILS_WHEN:
            if not self._skipped:
                nulls = self._intake.nulls_in_when(read)
                asyncio.get_running_loop().call_later(_SECONDS_TO_WAIT, self._tell, nulls)
            self._skipped += 1
        elif read.types and not isinstance(read.outcome, Skip):
            self.is_watching = False

    def _tell(self, nulls: list[str]) -> None:
        if self.is_watching:
            self.is_watching = False
            about = {"route": self._name, "when": self._intake.route.when, "skipped": self._skipped}
            log.warning("when_skips_everything", extra=about | {"null": nulls})
