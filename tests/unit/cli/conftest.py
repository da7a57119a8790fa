import json
import os
import sys
from dataclasses import dataclass

import pytest

from worker.app.starter import starter_folder
from worker.cli import main, terminal
from worker.observe import logs


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def documents(self):
        return [json.loads(line) for line in self.out.split("\n") if line]


@pytest.fixture
def cli(tmp_path, monkeypatch, capfd):
    """Runs the command in this process, in an empty folder. A traceback fails the test."""
    folder = tmp_path / "project"
    folder.mkdir()
    monkeypatch.chdir(folder)
    for name in [name for name in os.environ if name.startswith("INTENT_WORKER_")]:
        monkeypatch.delenv(name)
    monkeypatch.setattr(logs, "configure", lambda _: None)  # it would outlast the test
    for console in (terminal.out, terminal.err):
        monkeypatch.setattr(console, "_width", 100)
        monkeypatch.setattr(console, "_color_system", None)

    def call(*arguments, stdin=b"", tty=False):
        (tmp_path / "stdin").write_bytes(stdin)
        with open(tmp_path / "stdin") as stream, monkeypatch.context() as patch:
            patch.setattr(sys, "stdin", stream)
            patch.setattr(sys, "argv", ["intent-worker", *arguments])
            patch.setattr(sys.stdout, "isatty", lambda: tty)
            with pytest.raises(SystemExit) as ending:
                main()
        return Ran(ending.value.code, *capfd.readouterr())

    return call


@pytest.fixture
def project(cli, tmp_path):
    """Writes config/worker.yaml: a scripted provider, and the example intents or the given ones."""
    folder = tmp_path / "project"

    def write(*replies, intents=None, provider=None, **script):
        catalog = starter_folder() / "intents" if intents is None else folder / "intents"
        for name, text in (intents or {}).items():
            catalog.mkdir(exist_ok=True)
            (catalog / f"{name}.intent.yaml").write_text(text)
        scripted = {"kind": "scripted", "model": "m", "options": {"replies": replies, **script}}
        config = {"catalog": {"path": str(catalog)}, "providers": {"default": provider or scripted}}
        (folder / "config").mkdir(exist_ok=True)
        (folder / "config/worker.yaml").write_text(json.dumps(config))

    return write
