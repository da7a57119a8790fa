"""`python -m tests.accuracy.specialist DATA_FOLDER`: the specialist alone, beside its peers."""

import asyncio
import json
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_validate

from tests.accuracy.project import learn, write_project
from tests.accuracy.tasks import banking77
from tests.bench.stacks import python_with
from worker.learning.embedders import LocalEmbedder
from worker.learning.learned import Learned
from worker.learning.settings import EmbeddingSettings
from worker.learning.specialist import Guess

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


def regressions_guesses(task, known, vectors):
    """Stands in for bounded-distill, whose classifier is the mean of five folds' regressions."""
    labels = [value["label"] for _, value in task.cases]
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    regression = LogisticRegression(max_iter=1000)
    fits = cross_validate(regression, known, labels, cv=folds, return_estimator=True)["estimator"]
    chances = np.mean([one.predict_proba(vectors) for one in fits], axis=0)
    return [Guess({"label": fits[0].classes_[row.argmax()]}, row.max()) for row in chances]


def tracers_labels(task, folder, known, vectors):
    rows = [json.dumps({"input": text, "teacher": value["label"]}) for text, value in task.cases]
    (folder / "cases.jsonl").write_text("\n".join(rows))
    np.save(folder / "cases.npy", known)
    np.save(folder / "rows.npy", vectors)
    python = python_with(HERE / "tracer-requirements.txt", "tracer")
    return json.loads(subprocess.check_output([python, HERE / "tracer_peer.py", folder, "0.95"]))


def above(threshold, guesses):
    return [one.value["label"] if one and one.margin >= threshold else None for one in guesses]


def most_at(error, guesses, task):
    """Sets the threshold with hindsight: as low as this error on the scored rows allows."""
    pairs = zip(guesses, task.scored, strict=False)
    ranked = sorted(((one.margin, one.value != row[1]) for one, row in pairs if one), reverse=True)
    wrong = accumulate(is_wrong for _, is_wrong in ranked)
    deepest = max(n for n, count in enumerate(wrong) if count / (n + 1) <= error)
    return above(ranked[deepest][0], guesses)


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
    known, vectors = embedded([text for text, _ in task.cases]), embedded(texts)
    with tempfile.TemporaryDirectory() as folder:
        ours, threshold = our_guesses(task, Path(folder), texts, vectors)
        tracers = tracers_labels(task, Path(folder), known, vectors)
    our_error = show("intent-worker at max_error: 5%", above(threshold, ours), task)
    regressions = most_at(our_error, regressions_guesses(task, known, vectors), task)
    show("bounded-distill's method at that measured error", regressions, task)
    their_error = show("TRACER at 95% agreement", tracers, task)
    show("intent-worker at that measured error", most_at(their_error, ours, task), task)


if __name__ == "__main__":
    main()
