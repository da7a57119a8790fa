"""Scores the worker beside Instructor, with a real model on public data. See docs/accuracy.md."""

import argparse
import json
import signal
import sys
from pathlib import Path

from tests.accuracy.meter import Meter
from tests.accuracy.report import tables
from tests.accuracy.systems import systems_for
from tests.accuracy.tasks import SCORED_ROWS, TASKS, is_right
from tests.cluster.node import CACHE
from tests.models.servers import ollama
from tests.models.weights import SMALL

KEPT = CACHE / "accuracy"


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


def compare(task, rows, meter):
    """One system at a time, so that Ollama can reuse the start of its prompt."""
    scored = {}
    for name, system in systems_for(task).items():
        scored[name] = []
        with system(task, meter.url, SMALL.name) as ask:
            for number, row in enumerate(rows, 1):
                scored[name].append(score(ask, meter, *row))
                print(f"\r{task.name}, {name}: {number}/{len(rows)}", end="", file=sys.stderr)
        print(file=sys.stderr)
    return scored


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.accuracy", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of snips.jsonl and banking77.jsonl")
    parser.add_argument("--task", choices=TASKS, help="default: both")
    parser.add_argument("--rows", type=int, default=SCORED_ROWS, help="at most so many rows")
    parser.add_argument("--tuning", action="store_true", help="use rows that are never scored")
    options = parser.parse_args()
    if options.rows < 1:
        parser.error("--rows must be at least 1")
    try:
        tasks = [load(options.data) for name, load in TASKS.items() if options.task in (None, name)]
    except OSError as error:
        parser.error(str(error))
    for task in tasks:
        if not task.tuning:
            parser.error(
                f"{task.name} has too few rows to keep its examples out of the scored ones"
            )
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that Ollama is stopped too
    with ollama(SMALL) as address, Meter(address, KEPT / "replies") as meter:
        for task in tasks:
            rows = (task.tuning if options.tuning else task.scored)[: options.rows]
            scored = compare(task, rows, meter)
            (KEPT / f"{task.name}.json").write_text(json.dumps(scored))
            print(f"\n{task.name}, {len(rows)} rows\n\n{tables(scored)}\n", flush=True)


if __name__ == "__main__":
    main()
