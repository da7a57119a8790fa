"""A worker whose wall clock is set from outside, since a benchmark cannot wait for the next hour.

python -m tests.bench.clock FILE serve --config FILE
"""

import mmap
import sys
import time
from pathlib import Path

_real = time.time


class Clock:
    """Its lead over the real one is in a file that all processes map, so they move as one."""

    def __init__(self, file):
        self.program = "-m", "tests.bench.clock", str(file)
        if not file.exists():
            file.write_bytes(bytes(8))
        with file.open("r+b") as stream:
            self._lead = memoryview(mmap.mmap(stream.fileno(), 8)).cast("d")

    def now(self):
        return _real() + self._lead[0]

    def set(self, moment):
        self._lead[0] = moment - _real()


if __name__ == "__main__":
    time.time = Clock(Path(sys.argv.pop(1))).now

    from worker.cli import main

    main()
