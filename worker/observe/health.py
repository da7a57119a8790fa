"""Whether the worker's loops still run, and what keeps it from being ready."""

import logging
import math
import time

log = logging.getLogger(__name__)


class Watchdog:
    """A loop says how long its next step may take. Every wait for a broker has a time limit,
    so a broker that is away makes steps fail, not overrun."""

    due = math.inf

    def expect_within(self, seconds: float) -> None:
        self.due = time.monotonic() + seconds

    def rest(self) -> None:
        """The loop waits for work, which may take any time."""
        self.due = math.inf


class Health:
    def __init__(self) -> None:
        self.phase: str | None = "starting"  # None while it serves
        self._watchdogs: dict[str, Watchdog] = {}
        self._troubles: dict[str, str] = {}
        self._dead: list[str] = []

    def watchdog(self, name: str) -> Watchdog:
        self._watchdogs[name] = Watchdog()
        return self._watchdogs[name]

    def died(self, name: str) -> None:
        self._dead.append(f"{name} has died")

    def report(self, subject: str, trouble: str | None) -> None:
        """Sets or clears what is wrong with a subject. Each change is logged once."""
        if trouble is None:
            if self._troubles.pop(subject, None):
                log.info("trouble_over", extra={"subject": subject})
        elif self._troubles.get(subject) != trouble:
            self._troubles[subject] = trouble
            log.error("trouble", extra={"subject": subject, "cause": trouble})

    def not_alive(self) -> list[str]:
        now = time.monotonic()
        stuck = [name for name, watchdog in self._watchdogs.items() if watchdog.due < now]
        return self._dead + [f"{name} is stuck" for name in stuck]

    def not_ready(self) -> list[str]:
        troubles = [f"{subject}: {trouble}" for subject, trouble in self._troubles.items()]
        return self.not_alive() + ([self.phase] if self.phase else []) + troubles
