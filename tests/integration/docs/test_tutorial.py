"""Follows docs/tutorial.md from top to bottom, as a reader at a terminal would.

Each fenced block is a step, by its language:

    console  commands after `$ `, each with the output that it must give
    yaml     a file to save, named in its first line
    diff     an edit of the file that its first line names
    log      what the running worker must log next
    sh, text not run: the installation and the diagram

A paragraph that starts with STOP stops the worker.
"""

import contextlib
import os
import pty
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.harness.waiting import wait_for

PAGE = (Path(__file__).parents[3] / "docs" / "tutorial.md").read_text("utf-8")
STOP = "Stop the worker with Ctrl-C."
STEPS = re.findall(rf"^```(\w+)\n(.*?)^```$|^{re.escape(STOP)}", PAGE, re.S | re.M)


def shows(shown, output):
    """`...` stands for any lines, or for any part of one. Any duration stands for another."""
    pattern = ""
    for line in shown.splitlines():
        literal = re.escape(line).replace(r"\.\.\.", ".*")
        timeless = re.sub(r"\d\\\.\ds", r"[0-9.]+s", literal)
        pattern += r"(?:.*\n)*?" if line == "..." else f"{timeless}\n"
    return re.fullmatch(pattern, "".join(f"{line.rstrip()}\n" for line in output.splitlines()))


class Reader:
    def __init__(self, folder, rig):
        self.folder, self.worker = folder, None
        self._log, self._log_read = folder / "serve.log", 0
        # The broker is shared with other tests, so its address and the names on it differ.
        settings = {
            "KAFKA__BOOTSTRAP_SERVERS": rig.topics.address,
            "KAFKA__GROUP_ID": rig.group,
            "ROUTES__DEFAULT__REQUESTS": rig.requests,
            "ROUTES__DEFAULT__RESULTS": rig.results,
            "ROUTES__DEFAULT__FAILURES": rig.failures,
            "HTTP__PORT": "0",
        }
        self._env = os.environ | {f"INTENT_WORKER_{key}": text for key, text in settings.items()}
        self._env |= {"TERM": "dumb", "NO_COLOR": "1"}  # no spinners and no colours

    def _start(self, words, output):
        if words[0] == "intent-worker":
            words = [sys.executable, "-m", "worker", *words[1:]]
        streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        return subprocess.Popen(words, cwd=self.folder, env=self._env, **streams)

    def _at_a_terminal(self, words):
        screen, terminal = pty.openpty()
        with self._start(words, terminal), open(screen, "rb", buffering=0) as stream:
            os.close(terminal)
            output = b""
            with contextlib.suppress(OSError):  # how Linux says that the command has ended
                while chunk := stream.read(4096):
                    output += chunk
        return output.decode()

    def console(self, block):
        for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.M):
            match shlex.split(command):
                case ["cd", folder]:
                    self.folder /= folder
                case ["intent-worker", "serve"] as words:
                    assert not self.worker, "the page has not said to stop the first worker"
                    with self._log.open("w") as log:
                        self.worker, self._log_read = self._start(words, log), 0
                    self.log(shown)
                case words:
                    output = self._at_a_terminal(words)
                    assert shows(shown, output), f"$ {command}\n{output}\nThe page has:\n{shown}"

    def yaml(self, block):
        (self.folder / block.splitlines()[0].removeprefix("# ")).write_text(block)

    def diff(self, block):
        name, *lines = block.splitlines(keepends=True)
        old, new = ("".join(line[1:] for line in lines if line[0] == sign) for sign in "-+")
        path = self.folder / name.removeprefix("--- ").strip()
        assert path.read_text().count(old) == 1, block
        path.write_text(path.read_text().replace(old, new))

    def log(self, shown):
        def is_logged():
            written = self._log.read_text()
            assert self.worker.poll() is None, written
            return shows(f"...\n{shown}...", written[self._log_read :]) and written

        self._log_read = len(wait_for(is_logged, shown))

    def stop(self):
        self.worker.send_signal(signal.SIGINT)
        assert self.worker.wait(90) == 0
        self.worker = None


@pytest.fixture
def reader(rig, tmp_path):
    (tmp_path / "home").mkdir()
    reader = Reader(tmp_path / "home", rig)
    yield reader
    if reader.worker:
        reader.worker.kill()
        reader.worker.wait()


def test_a_reader_sees_what_the_tutorial_shows(reader, rig):
    for language, block in STEPS:
        if not language:
            reader.stop()
        elif language not in ("sh", "text"):
            getattr(reader, language)(block)

    def versions(topic):
        return sorted(record.document["intent"]["version"] for record in rig.topics.read(topic))

    assert (versions(rig.results), versions(rig.failures)) == (["1", "1", "1"], ["2", "2"])
    assert rig.topics.lag(rig.group, rig.requests) == 0


@pytest.mark.parametrize(
    ("shown", "output", "fits"),
    [
        ("a\n...\nd, 0.0s\n", "a  \r\nb\r\nc\r\nd, 12.3s\r\n", True),
        ("a ... c\n", "a b c\n", True),
        ("a ... c\n", "a \n c\n", False),
        ("a\n", "a\nb\n", False),
        ("...\n2 calls\n", "3 calls\n", False),
        ("", "an error\n", False),
    ],
)
def test_only_marked_parts_of_an_output_may_differ(shown, output, fits):
    assert bool(shows(shown, output)) is fits
