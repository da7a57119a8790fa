"""Whether a route has room for another record."""

from dataclasses import dataclass


@dataclass(slots=True)
class Admission:
    """A record counts from being taken until its documents are safe: as running, then as held.

    One that waits for long, or is queued, counts as held meanwhile.
    """

    max_running: int
    max_held: int
    max_bytes: int
    running: int = 0
    held: int = 0
    bytes: int = 0

    @property
    def has_room(self) -> bool:
        return self.running < self.max_running and not self.is_clogged

    @property
    def is_clogged(self) -> bool:
        return self.held >= self.max_held or self.bytes >= self.max_bytes

    def start(self, size: int) -> None:
        self.running += 1
        self.bytes += size

    def queue(self, size: int) -> None:
        self.held += 1
        self.bytes += size

    def step_aside(self) -> None:
        self.running -= 1
        self.held += 1

    def resume(self) -> None:
        self.running += 1
        self.held -= 1

    def hold(self, size: int, new_size: int) -> None:
        """Its run has ended, and its documents take the place of the request."""
        self.running -= 1
        self.held += 1
        self.bytes += new_size - size

    def release(self, size: int) -> None:
        self.held -= 1
        self.bytes -= size


class ReadingAhead(Admission):
    """Of a fair route, whose records need no slot to be taken."""

    @property
    def has_room(self) -> bool:
        return not self.is_clogged
