"""The compared systems. Each yields a function from a text to its accepted answer, or None."""

import asyncio
import json
import subprocess
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from tests.accuracy.tasks import OUTPUT_TOKENS, TRIES
from tests.bench.stacks import peers_python
from worker import InMemoryCatalog, Runtime
from worker.formats import strictjson

WORKER = "intent-worker"


@contextmanager
def worker(task, url, model):
    intent = {
        "name": task.name,
        "instruction": task.instruction,
        "shape": {"kind": "schema", "schema": task.schema},
        "rules": [{"path": field, "grounded": True} for field in task.fields if task.grounded],
        "examples": [{"input": text, "output": answer} for text, answer in task.examples],
        "limits": {"attempts": TRIES, "output_tokens": OUTPUT_TOKENS},
        "memory": False,
    }
    provider = {"kind": "openai", "base_url": url, "model": model, "params": {"temperature": 0}}
    runtime = Runtime({"providers": {"default": provider}}, catalog=InMemoryCatalog([intent]))
    with asyncio.Runner() as loop:
        loop.run(runtime.__aenter__())
        try:
            yield lambda text: loop.run(runtime.run(task.name, text)).value
        finally:
            loop.run(runtime.__aexit__(None, None, None))


@contextmanager
def instructor(task, url, model, grounded=False, labels=False):
    system = task.instruction
    if labels:
        system += f"\n\nLabels: {', '.join(task.fields['label']['enum'])}"
    messages = [{"role": "system", "content": system}]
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


def systems_for(task):
    systems = {WORKER: worker, "Instructor": instructor}
    if task.grounded:
        return systems | {"Instructor + grounding": partial(instructor, grounded=True)}
    # Ollama enforces a schema without showing it to the model, which so never sees the labels.
    return systems | {"Instructor + label list": partial(instructor, labels=True)}
