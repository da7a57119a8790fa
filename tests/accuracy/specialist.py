"""`python -m tests.accuracy.specialist DATA_FOLDER`: the specialist alone, beside TRACER."""

import asyncio
import json
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate
from pathlib import Path

import numpy as np

from tests.accuracy.project import learn, write_project
from tests.accuracy.tasks import banking77
from tests.bench.stacks import python_with
from worker.learning.embedders import LocalEmbedder
from worker.learning.learned import Learned
from worker.learning.settings import EmbeddingSettings

HERE = Path(__file__).parent


def embedded(texts):
    with ThreadPoolExecutor(1) as threads:
        return asyncio.run(LocalEmbedder(EmbeddingSettings(), threads).embed(texts)).vectors


def our_guesses(task, folder, texts, vectors):
    """Each row's guess, or None where it is unlike any case; and the threshold."""
    unused = "http://127.0.0.1:1"  # a specialist is learned with no call
    learn(write_project(folder, task, unused, "m", learn={"specialist": {"max_error": "5%"}}), task)
    learned = Learned.from_bytes((folder / "intents/task.learned").read_bytes())
    ours = learned.specialist
    guesses = [
        ours.guess(text, vector) if ours.knows(text, vector, learned.vectors) else None
        for text, vector in zip(texts, vectors, strict=True)
    ]
    return guesses, ours.facts.threshold


def tracers_labels(task, folder, vectors):
    rows = [json.dumps({"input": text, "teacher": value["label"]}) for text, value in task.cases]
    (folder / "cases.jsonl").write_text("\n".join(rows))
    np.save(folder / "cases.npy", embedded([text for text, _ in task.cases]))
    np.save(folder / "rows.npy", vectors)
    python = python_with(HERE / "tracer-requirements.txt", "tracer")
    return json.loads(subprocess.check_output([python, HERE / "tracer_peer.py", folder, "0.95"]))


def show(name, labels, task):
    """Returns the share of its answers that is wrong."""
    count = len(task.scored)
    wrong = [one != row[1]["label"] for one, row in zip(labels, task.scored, strict=False) if one]
    strays = sum(map(bool, labels[count:]))
    print(
        f"{name}: answers {len(wrong)} of {count} ({len(wrong) / count:.1%}), {sum(wrong)} wrongly "
        f"({sum(wrong) / len(wrong):.1%}); and {strays} of {len(task.out_of_scope)} out of scope"
    )
    return sum(wrong) / len(wrong)


def main():
    task = banking77(Path(sys.argv[1]))
    texts = [*(text for text, _ in task.scored), *task.out_of_scope]
    vectors = embedded(texts)
    with tempfile.TemporaryDirectory() as folder:
        guesses, threshold = our_guesses(task, Path(folder), texts, vectors)

        def ours(least):
            return [one.value["label"] if one and one.margin >= least else None for one in guesses]

        show("intent-worker at max_error: 5%", ours(threshold), task)
        their_error = show(
            "TRACER at 95% agreement", tracers_labels(task, Path(folder), vectors), task
        )
    pairs = zip(guesses, task.scored, strict=False)
    ranked = sorted(((one.margin, one.value != row[1]) for one, row in pairs if one), reverse=True)
    wrong = accumulate(is_wrong for _, is_wrong in ranked)
    deepest = max(n for n, count in enumerate(wrong) if count <= their_error * (n + 1))
    show("intent-worker at TRACER's measured error", ours(ranked[deepest][0]), task)


if __name__ == "__main__":
    main()
