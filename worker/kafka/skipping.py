"""Notices a `when` that lets nothing through, which a misspelt name would do in silence."""

import asyncio
import logging

from worker.records.intake import FAILS_WHEN
from worker.records.picking import Picker
from worker.records.reading import Read, Skip
from worker.records.routes import RouteSettings

log = logging.getLogger(__name__)
_SECONDS_TO_WAIT = 2.0  # after the first that it skips


class WhenWatch:
    def __init__(self, name: str, route: RouteSettings) -> None:
        self._name = name
        self._when = route.expressions().get("when")
        self.is_watching = self._when is not None
        self._skipped = 0

    def saw(self, read: Read) -> None:
        if read.outcome is FAILS_WHEN and self._when:
            if not self._skipped:
                nulls = Picker(read.variables).nulls(self._when)
                asyncio.get_running_loop().call_later(_SECONDS_TO_WAIT, self._tell, nulls)
            self._skipped += 1
        elif read.types and not isinstance(read.outcome, Skip):
            self.is_watching = False

    def _tell(self, nulls: list[str]) -> None:
        if self.is_watching and self._when:
            self.is_watching = False
            about = {"route": self._name, "when": self._when.source, "skipped": self._skipped}
            log.warning("when_skips_everything", extra=about | {"null": nulls})
