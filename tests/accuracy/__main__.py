"""Scores the worker beside Instructor, with a real model on public data. See docs/accuracy.md."""

import argparse
import json
import signal
import sys
from pathlib import Path

from tests.accuracy.meter import Meter
from tests.accuracy.report import tables
from tests.accuracy.systems import KEPT, systems_for
from tests.accuracy.tasks import TASKS, is_right
from tests.models.servers import ollama
from tests.models.weights import SMALL, TOOL_CALLER

MODELS = {"360M": SMALL, "1.7B": TOOL_CALLER}


def score(ask, meter, text, expected):
    answer = ask(text)
    calls = meter.take()
    return {
        "text": text,
        "expected": expected,
        "answer": answer,
        "outcome": "failed"
        if answer is None
        else "right"
        if is_right(answer, expected)
        else "wrong",
        "calls": len(calls),
        "tokens": sum(call["reply"]["usage"]["total_tokens"] for call in calls),
        "exchanges": calls,
    }


def compare(task, rows, meter, model, systems):
    """One system at a time, so that Ollama can reuse the start of its prompt."""
    scored = {}
    for name, system in systems.items():
        scored[name] = []
        with system(task, meter.url, model.name) as ask:
            meter.take()  # what learning took is not a row's
            for number, row in enumerate(rows, 1):
                scored[name].append(score(ask, meter, *row))
                print(f"\r{task.name}, {name}: {number}/{len(rows)}", end="", file=sys.stderr)
        print(file=sys.stderr)
    return scored


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.accuracy", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the files that the docs list")
    parser.add_argument("--task", choices=TASKS, help="default: both")
    parser.add_argument("--model", choices=MODELS, default="360M")
    parser.add_argument("--rows", type=int, default=1000, help="score at most so many rows")
    parser.add_argument("--calibration", type=int, default=300, help="cases for `confidence`")
    parser.add_argument("--skip", nargs="+", default=[], metavar="SYSTEM")
    parser.add_argument("--threads", type=int, default=1, help="for the model")
    options = parser.parse_args()
    if options.rows < 1:
        parser.error("--rows must be at least 1")
    try:
        tasks = [load(options.data) for name, load in TASKS.items() if options.task in (None, name)]
    except OSError as error:
        parser.error(str(error))
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that Ollama is stopped too
    model = MODELS[options.model]
    with (
        ollama(model, threads=options.threads) as address,
        Meter(address, KEPT / "replies") as meter,
    ):
        for task in tasks:
            rows = task.scored[: options.rows]
            systems = systems_for(task, options.calibration)
            systems = {name: one for name, one in systems.items() if name not in options.skip}
            scored = compare(task, rows, meter, model, systems)
            (KEPT / f"{task.name}-{model.name}.json").write_text(json.dumps(scored))
            print(f"\n{task.name}, {len(rows)} rows\n\n{tables(scored)}\n", flush=True)


if __name__ == "__main__":
    main()
