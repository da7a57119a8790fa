"""Starts each of the compared programs on a requests topic, in a process of its own."""

import json
import os
import subprocess
import sys
import tempfile
import venv
from contextlib import contextmanager
from pathlib import Path

from tests.bench.workloads import INSTRUCTION
from tests.cluster.node import CACHE
from tests.harness.release import release_folder
from tests.harness.rig import Rig

WORKER, EXACTLY_ONCE, FLOOR = "intent-worker", "intent-worker, exactly_once", "floor"
RELEASE = "intent-worker 0.1.0"
PEERS = {"FastStream + Instructor": "instructor", "FastStream + Pydantic AI": "pydantic-ai"}
STACKS = (WORKER, RELEASE, EXACTLY_ONCE, FLOOR, *PEERS)
PARTITIONS = 4
_PEERS_FOLDER = Path(__file__).with_name("peers")


def peers_python():
    return python_with(_PEERS_FOLDER / "requirements.txt", "peers")


def python_with(wanted, name):
    """Of an environment under .cache/ that has these requirements."""
    environment = CACHE / name
    python, stamp = environment / "bin/python", environment / "installed.txt"
    if not stamp.exists() or stamp.read_text() != wanted.read_text():
        venv.create(environment, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", "-r", wanted], check=True)
        stamp.write_text(wanted.read_text())
    return python


@contextmanager
def running(stack, kafka, url, requests, workload, in_flight, adapt=lambda rig: None, source=None):
    """Yields the rig, whose results topic the stack writes to, and the stack's process.

    For a worker, `adapt` may change the rig, and `source` is another checkout to run it from.
    """
    with tempfile.TemporaryDirectory() as folder, Rig(Path(folder), kafka.address, url) as rig:
        rig.create(rig.results, PARTITIONS)
        rig.create(rig.failures)
        if stack in (WORKER, RELEASE, EXACTLY_ONCE):
            rig.intent("Extract", **workload.intent)
            rig.route(requests=requests, concurrency=in_flight)
            rig.configure(
                kafka={"delivery": "exactly_once" if stack == EXACTLY_ONCE else "at_least_once"},
                providers={"default": {"max_concurrency": in_flight}},
            )
            adapt(rig)
            source = source or (release_folder() if stack == RELEASE else Path(__file__).parents[2])
            env = os.environ | {"PYTHONPATH": str(source)}
            yield rig, rig.launch(env=env, program=("-P", "-m", "worker")).process
            return
        job = {
            "kafka": kafka.address,
            "url": url,
            "group": rig.group,
            "requests": requests,
            "results": rig.results,
            "in_flight": in_flight,
            "instruction": INSTRUCTION,
            "extra_fields": workload.extra_fields,
        }
        command = [sys.executable, "-m", "tests.bench.floor"]
        if stack in PEERS:
            command = [peers_python(), _PEERS_FOLDER / "stack.py", PEERS[stack]]
        process = subprocess.Popen([*command, json.dumps(job)])
        try:
            yield rig, process
        finally:
            process.kill()
            process.wait()
