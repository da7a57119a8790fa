"""Tells of names in a route that find nothing. They raise no error, and may cost or skip much."""

import asyncio
import logging
from collections.abc import Iterable

from worker.records.intake import FAILS_WHEN, Intake
from worker.records.reading import Read, Skip

log = logging.getLogger(__name__)
_SECONDS_TO_WAIT = 2.0  # after the first that `when` skips


class Misspellings:
    """It looks at a route's events until one has run."""

    def __init__(self, name: str, intake: Intake) -> None:
        self.is_watching = bool(intake.route.when or intake.route.cdc or intake.route.tenant)
        self._name = name
        self._intake = intake
        self._skipped = 0
        self._told: set[str] = set()

    def tell(self, causes: Iterable[str]) -> None:
        """Each once."""
        for cause in (one for one in causes if one not in self._told):
            self._told.add(cause)
            log.warning("name_not_found", extra={"route": self._name, "cause": cause})

    def saw(self, read: Read) -> None:
        if read.outcome is FAILS_WHEN:
            if not self._skipped:
                nulls = self._intake.nulls_in_when(read)
                asyncio.get_running_loop().call_later(_SECONDS_TO_WAIT, self._tell_of_when, nulls)
            self._skipped += 1
        elif read.types and not isinstance(read.outcome, Skip):
            self.tell(self._intake.misspellings(read))
            self.is_watching = False

    def _tell_of_when(self, nulls: list[str]) -> None:
        if self.is_watching:
            about = {"route": self._name, "when": self._intake.route.when, "skipped": self._skipped}
            log.warning("when_skips_everything", extra=about | {"null": nulls})
