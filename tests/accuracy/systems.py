"""The compared systems. Each yields a function from a text to its accepted answer, or None."""

import asyncio
import json
import subprocess
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from tests.accuracy.project import learn, write_project
from tests.accuracy.tasks import EXAMPLES, OUTPUT_TOKENS, TRIES
from tests.bench.stacks import peers_python
from tests.cluster.node import CACHE
from worker import Runtime
from worker.formats import strictjson

KEPT = CACHE / "accuracy"
BASELINE = "Instructor"


def _learn_at_tightest_bound(write, task, sample, answering):
    """In steps of 5%, among the bounds at which `learn` expects over that share to be answered."""
    for percent in range(5, 100, 5):
        config = write(learn={"nearest": EXAMPLES, "confidence": {"max_error": f"{percent}%"}})
        report = learn(config, task, "--sample", str(sample))
        for stage in report["stages"]:
            share = stage["answered"] / stage["cases"]
            print(f"At max_error: {percent}%, `learn` expects {share:.0%} to be answered.")
            if share > answering:
                return config
    raise RuntimeError(report["refusal"])


@contextmanager
def worker(task, url, model, calibration=None, answering=0, **keys):
    """`calibration` is the number of cases on which to calibrate `confidence`."""
    folder = KEPT / f"{task.name}-{model}"
    write = partial(write_project, folder, task, url, model, **keys)
    config = (
        _learn_at_tightest_bound(write, task, calibration, answering) if calibration else write()
    )
    if "learn" in keys and (refusal := learn(config, task)["refusal"]):
        raise RuntimeError(refusal)
    runtime = Runtime.from_config(config)
    with asyncio.Runner() as loop:
        loop.run(runtime.__aenter__())
        try:
            yield lambda text: loop.run(runtime.run(task.name, text)).value
        finally:
            loop.run(runtime.__aexit__(None, None, None))


@contextmanager
def instructor(task, url, model, grounded=False):
    messages = [{"role": "system", "content": task.instruction}]
    for text, answer in task.examples:
        messages.append({"role": "user", "content": text})
        # Written as the worker writes them, since the model copies their spacing.
        messages.append({"role": "assistant", "content": strictjson.dumps(answer)})
    job = {
        "url": url,
        "model": model,
        "messages": messages,
        "fields": task.fields,
        "grounded": grounded,
        "tries": TRIES,
        "output_tokens": OUTPUT_TOKENS,
    }
    command = [peers_python(), Path(__file__).with_name("peer.py"), json.dumps(job)]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as peer:

        def ask(text):
            print(json.dumps(text), file=peer.stdin, flush=True)
            if not (line := peer.stdout.readline()):
                raise RuntimeError("Instructor's process ended; its error is above.")
            return json.loads(line)

        yield ask


def systems_for(task, calibration):
    """Ollama enforces a schema without showing it to the model, and so does plain Instructor."""
    fixed = [{"input": text, "output": answer} for text, answer in task.examples]
    unshown, nearest = partial(worker, show_schema=False), {"nearest": EXAMPLES}
    systems = {BASELINE: instructor}
    if task.grounded:
        confident = partial(unshown, calibration=calibration)
        return systems | {
            "Instructor + grounding": partial(instructor, grounded=True),
            "intent-worker, no cases": partial(unshown, examples=fixed),
            "intent-worker, nearest": partial(unshown, learn=nearest),
            "intent-worker, confidence for a third": partial(confident, answering=1 / 3),
            "intent-worker, confidence at its tightest": confident,
        }
    specialist = nearest | {"specialist": {"max_error": "5%"}}
    return systems | {
        "intent-worker, no cases": partial(unshown, examples=fixed),
        "intent-worker, specialist + nearest": partial(unshown, learn=specialist),
    }
