"""A task as a project on disk, as a user would write it."""

import json
import subprocess
import sys

from tests.accuracy.tasks import OUTPUT_TOKENS, TRIES


def write_project(folder, task, url, model, **keys):
    """Returns the configuration's path. `keys` go into the intent."""
    intent = {
        "name": task.name,
        "instruction": task.instruction,
        "shape": {"kind": "schema", "schema": task.schema},
        "rules": [{"path": field, "grounded": True} for field in task.fields if task.grounded],
        "limits": {"attempts": TRIES, "output_tokens": OUTPUT_TOKENS},
        "memory": False,
        **keys,
    }
    provider = {"kind": "openai", "base_url": url, "model": model, "params": {"temperature": 0}}
    config = {
        "catalog": {"path": "intents"},
        "data_dir": "data",
        "providers": {"default": provider},
    }
    cases = [json.dumps({"input": text, "expected": answer}) for text, answer in task.cases]
    (folder / "intents").mkdir(parents=True, exist_ok=True)
    (folder / "intents/task.intent.json").write_text(json.dumps(intent))
    (folder / "intents/task.cases.jsonl").write_text("\n".join(cases))
    (folder / "worker.json").write_text(json.dumps(config))
    return folder / "worker.json"


def learn(config, task, *options):
    """The report of `intent-worker learn`."""
    command = [sys.executable, "-m", "worker", "learn", task.name, "--config", config, "--json"]
    done = subprocess.run([*command, "--concurrency", "1", *options], stdout=subprocess.PIPE)
    if done.returncode not in (0, 1):
        raise RuntimeError("`learn` failed; its error is above.")
    return json.loads(done.stdout)
