"""Fits a specialist to cases. Only `learn` comes here."""

import random
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from worker.formats.strictjson import identity
from worker.learning.specialist import Head, Specialist, SpecialistFacts
from worker.learning.texts import ANALYZERS, LONGEST, shortened
from worker.learning.vectors import Floats, packed, similarities

_MOST_TERMS = 50_000  # of each kind
_UNLIKE = 2  # percent of the cases are themselves less like any other than an input may be
_FOR_THE_FLOOR = 2000


def fit(texts: Sequence[str], vectors: Floats, values: Sequence[Any]) -> Specialist:
    """Each value is a choice, or each is an object of choices. It has no threshold."""
    vocabularies, idf, blocks = [], [], []
    for analyze in ANALYZERS:
        counter = TfidfVectorizer(
            analyzer=analyze, sublinear_tf=True, max_features=_MOST_TERMS, dtype=np.float32
        )
        # A vocabulary may not be empty, as it would be for cases made of emoji.
        blocks.append(counter.fit_transform([*map(shortened, texts), "0"])[:-1])
        vocabularies.append(counter.get_feature_names_out().tolist())
        idf.append(counter.idf_)
    features = sparse.hstack([*blocks, sparse.csr_matrix(vectors)], format="csr", dtype=np.float64)
    heads, weights = [], []
    is_object = isinstance(values[0], dict)
    for field in dict.fromkeys(key for one in values for key in one) if is_object else [None]:
        chosen = [value.get(field) if is_object else value for value in values]
        labels = {identity(label): label for label in chosen}
        numbers = {key: number for number, key in enumerate(labels)}
        heads.append(
            Head(field, [*labels.values()], is_object and any(field not in v for v in values))
        )
        weights.append(_weights(features, [numbers[identity(label)] for label in chosen]))
    facts = SpecialistFacts(
        heads=heads,
        vocabularies=vocabularies,
        fitted=len(texts),
        longest=min(2 * max(map(len, texts)), LONGEST),
        floor=_floor(vectors),
    )
    return Specialist(facts, np.concatenate(idf), np.hstack(weights).astype(np.float16))


def _weights(features: Any, labels: list[int]) -> Floats:
    """A column for each label."""
    if not any(labels):
        return np.zeros((features.shape[1] + 1, 1))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        machine = LinearSVC(C=0.5, tol=0.01, random_state=0).fit(features, labels)
    columns = np.column_stack([machine.coef_, machine.intercept_]).T
    return np.hstack([-columns, columns]) if columns.shape[1] == 1 else columns


def _floor(vectors: Floats) -> float:
    rows = packed(vectors)
    sample = random.Random(0).sample(range(len(rows)), min(len(rows), _FOR_THE_FLOOR))
    nearest = [np.delete(similarities(rows[n], rows), n).max() for n in sample]
    return float(np.percentile(nearest, _UNLIKE))


def odds_by_margin(guesses: Sequence[tuple[float, bool]]) -> tuple[float, float]:
    """The slope and intercept of the log-odds of being right (Platt scaling)."""
    # A right and a wrong guess at the least margin keep it finite where all are right.
    margins, right = zip(*guesses, strict=True)
    least = min(margins)
    curve = LogisticRegression(C=10).fit([[m] for m in (*margins, least, least)], [*right, 0, 1])
    return float(curve.coef_[0, 0]), float(curve.intercept_[0])
