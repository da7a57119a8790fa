import os

from tests.harness.waiting import wait_for
from worker.observe.outlet import Outlet


def test_lines_that_nobody_reads_are_dropped_whole_and_counted(caplog):
    reading, writing = os.pipe()
    outlet, line = Outlet(writing), "é" * 499 + "\n"
    for _ in range(20_000):
        outlet.write(line)
    with open(reading, encoding="utf-8") as lines:
        kept = 8 * 2**20 // 999
        assert {lines.readline() for _ in range(kept)} == {line}
        (report,) = wait_for(lambda: caplog.records)
        outlet.drain(60)
        os.close(writing)
        assert kept + len(lines.readlines()) + report.lines == 20_000
