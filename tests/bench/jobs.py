"""`python -m tests.bench.jobs`: many requests wait in batch jobs, through kills and rebalances."""

import argparse
import json
import re
import time

from tests.bench.measuring import peak_megabytes, written
from tests.bench.stores import KINDS, store_of
from tests.bench.verdict import hold_to
from tests.bench.workloads import Workload
from tests.harness.batches import STAND_INS
from tests.harness.rig import Rig
from tests.harness.waiting import wait_for
from worker.kafka.consuming.checkpoint import Checkpoint

MOST_MEBIBYTES = 1024
PARTITIONS = 6
_PATIENCE = 240  # seconds for any one step


def answer(text, _):
    """Its own for each request."""
    number = int(re.search(r"our order (\d+)", text)[1])
    return json.dumps({"contact": "Dana", "sku": "A-1192", "quantity": number + 1})


class Trial:
    def __init__(self, rig, server, store, task):
        self._rig, self._server, self._store, self._task = rig, server, store, task
        self.sent, self.peak, self.orphans = 0, 0, 0
        self._began = time.monotonic()
        self.worker = rig.start()

    def say(self, what):
        seconds, jobs = time.monotonic() - self._began, len(self._server.jobs)
        print(f"  {seconds:3.0f} s, {self.submitted():,} calls in {jobs} jobs: {what}")

    def send(self, total):
        rig = self._rig
        for n in range(self.sent, total):
            rig.topics.produce(rig.requests, self._task.request(n), f"customer-{n % 5000}")
        rig.topics.flush()
        self.sent = total

    def submitted(self):
        return sum(len(job.items) for job in list(self._server.jobs))

    def wait(self, condition, what):
        """Seldom, since a scrape takes the worker's time."""
        wait_for(lambda: condition() or time.sleep(0.2), what, _PATIENCE)

    def waiting(self):
        return self.worker.metric("intent_waiting", reason="batch") or 0

    def note_memory(self, worker):
        mebibytes = peak_megabytes(worker.process.pid) * 1e6 / 2**20
        self.peak = max(self.peak, mebibytes)
        return mebibytes

    def _kill(self, when):
        self.note_memory(self.worker)
        self.worker.kill()
        self.say(f"kill -9 {when}")

    def _replace(self, when):
        self._kill(when)
        self.worker = self._rig.start()

    def kill_while_gathering(self, total):
        before = self.sent
        self.send(total)
        self.wait(lambda: self.waiting() > before, "new requests to wait")
        self._replace("while calls are gathered")

    def kill_while_creating(self, total):
        self._server.create_faults = ["hang"]
        self.send(total)
        self.wait(lambda: not self._server.create_faults, "a job")
        self._replace("between creating a job and recording it")

    def rebalance(self, total):
        """A second worker joins while calls are gathered, and the first leaves after its jobs."""
        first, self.worker = self.worker, self._rig.launch()
        wait_for(lambda: self.worker.events("started"), "the second worker")
        self.send(total)
        self.worker.ready()
        self.say("a worker has joined")
        self.wait(lambda: self.submitted() >= total, "both workers' jobs")
        self.note_memory(first)
        assert first.stop() == 0
        self.say("a worker has left")

    def kill_while_collecting(self):
        """No download gets past its middle, so the results are in the store only in part."""
        server, many = self._server, 10**6
        server.cut_downloads = many
        server.end()
        self.wait(lambda: server.cut_downloads <= many - 2, "downloads")
        self._kill("while results are collected")
        server.cut_downloads = 0
        self.worker = self._rig.start()

    def kill_while_publishing(self):
        """Nobody deletes the page of a record that was committed in the last moment. It expires."""
        rig = self._rig
        self._server.end()
        self.wait(lambda: written(rig.topics, rig.results) >= self.sent / 4, "documents")
        self._kill("while documents are published")
        time.sleep(1)  # for a commit that was on its way
        texts, uncommitted = rig.topics.metadata(rig.group, rig.requests), 0
        for partition, (offset, end) in rig.topics.committed(rig.group, rig.requests).items():
            checkpoint = Checkpoint.decode(max(offset, 0), texts.get(partition, ""))
            uncommitted += end - checkpoint.frontier + len(checkpoint.unfinished)
        self.orphans = max(len(self.record_pages()) - uncommitted, 0)
        self.worker = rig.start()

    def record_pages(self):
        return [name for name in self._store.pages() if not name.startswith(("job-", "id-"))]


WHILE_SENDING = ("kill_while_gathering", "kill_while_creating", "rebalance")
AFTERWARDS = ("kill_while_collecting", "kill_while_publishing")


def run(trial, rig, server, options):
    """Each of the first faults comes with its own share of the requests."""
    early = [fault for fault in WHILE_SENDING if fault in options.faults]
    for number, fault in enumerate(early, 1):
        trial.wait(
            lambda: trial.waiting() == trial.sent <= trial.submitted(), "all to wait in jobs"
        )
        getattr(trial, fault)(options.requests * number // len(early))
    trial.send(options.requests)
    trial.wait(lambda: trial.waiting() == trial.sent <= trial.submitted(), "all to wait in jobs")
    trial.say(f"one worker holds all {trial.sent:,}, in {trial.note_memory(trial.worker):.0f} MiB")
    for fault in AFTERWARDS:
        if fault in options.faults:
            getattr(trial, fault)()
    server.seconds = 0  # a job that should not exist ends too, and is counted
    server.end()
    trial.wait(lambda: not rig.topics.lag(rig.group, rig.requests), "the last commit")
    trial.note_memory(trial.worker)
    assert trial.worker.stop() == 0
    trial.say("all are committed")


def measure(folder, kafka, options):
    task, count = Workload("an email", options.input_bytes), options.requests
    print(f"{count:,} requests of {options.input_bytes:,} bytes, {options.api}, {options.store}")
    with (
        store_of(options.store, folder) as store,
        STAND_INS[options.api](seconds=None, key=None) as server,
        Rig(folder, kafka.address, server.url) as rig,
    ):
        server.respond = answer
        rig.intent("Extract", **task.intent)
        provider = server.settings(gather=options.gather) | {"kind": options.api}
        rig.configure(providers={"default": provider}, **store.settings)
        rig.route(max_held=2 * count, max_bytes=count * (2 * options.input_bytes + 4096))
        rig.create(rig.requests, PARTITIONS)
        run(trial := Trial(rig, server, store, task), rig, server, options)
        left, all_pages = len(trial.record_pages()), len(store.pages())
        records = rig.records()
    values = [(one.document["id"], one.document["value"] or {}) for one in records]
    right = {id for id, value in values if value.get("quantity") == int(id) + 1}
    twice = sum(times > 1 for times in server.submitted().values())
    print(
        f"Peak memory of any worker: {trial.peak:.0f} MiB\n"
        f"{twice:,} submitted twice, {server.total():,} ordinary calls\n"
        f"{len(right):,} have their own answer, in {len(records):,} documents\n"
        f"Left to expire: {left:,} pages of records ({trial.orphans:,} committed just before a "
        f"kill), and {all_pages - left} of jobs"
    )
    if trial.peak >= MOST_MEBIBYTES:
        yield "a worker took 1 GiB or more"
    if twice or server.total():
        yield "a call was made twice, or outside a job"
    if len(right) < count or any(id not in right or not value for id, value in values):
        yield "not every request got its own answer"
    if left > trial.orphans:
        yield "pages were left in the store"


def main():
    faults = WHILE_SENDING + AFTERWARDS
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=50_000)
    parser.add_argument("--input-bytes", type=int, default=1000)
    parser.add_argument("--api", choices=STAND_INS, default="openai")
    parser.add_argument("--store", choices=KINDS, default="redis")
    parser.add_argument("--gather", default="3s")
    parser.add_argument("--faults", nargs="*", choices=faults, default=faults)
    hold_to(measure, parser.parse_args())


if __name__ == "__main__":
    main()
