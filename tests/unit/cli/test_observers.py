import json
from pathlib import Path

import pytest

from worker.plugin import Plugin
from worker.runtime.events import Finished

FINISHED = []


class Listening(Plugin):
    id = "listening"

    def register(self, registry):
        registry.observer(lambda e: isinstance(e, Finished) and FINISHED.append(e.result.outcome))


@pytest.mark.parametrize(
    ("command", "rows", "outcomes"),
    [
        (["run", "Say", "a"], [], ["success"]),
        (
            ["batch", "rows.jsonl"],
            [{"intent": "Say", "input": "a"}, 7],
            ["invalid_request", "success"],
        ),
        (
            ["eval", "Say", "--cases", "rows.jsonl"],
            [{"input": "a"}, {"input": "b"}],
            ["success"] * 2,
        ),
    ],
)
def test_observers_hear_of_each_run_once(cli, project, monkeypatch, command, rows, outcomes):
    project("ok", intents={"say": "name: Say\ninstruction: Say.\n"})
    monkeypatch.setenv("INTENT_WORKER_PLUGINS", json.dumps([{"use": f"{__name__}:Listening"}]))
    Path("rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    FINISHED.clear()
    cli(*command)
    assert sorted(FINISHED) == outcomes
