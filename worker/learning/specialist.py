"""A linear classifier over an input's embedding, words and letters. Using it needs only numpy."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np

from worker.learning.texts import ANALYZERS
from worker.learning.vectors import Floats, Packed, packed, similarities

_BLOCK = 1000  # cases. Most inputs are like one of the first


class Head(msgspec.Struct, frozen=True):
    """One choice of the answer."""

    field: str | None  # None where the choice is the whole answer
    labels: list[Any]  # each has a column of the weights
    is_optional: bool = False  # so None stands for leaving the field out


class SpecialistFacts(msgspec.Struct, frozen=True, kw_only=True):
    heads: list[Head]
    vocabularies: list[list[str]]  # for each of ANALYZERS
    fitted: int  # to this many cases, the first of the file's vectors
    longest: int  # characters. It declines more, and an input less like any case than `floor`
    floor: float
    threshold: float = 0  # the least margin at which it answers
    slope: float = 0  # with `intercept`, turns a margin into the chance of being right
    intercept: float = 0


class Guess(NamedTuple):
    value: Any
    margin: float  # between the best two labels, in the choice where they are closest


class Specialist:
    """`weights` has a row for each term, then for each dimension, and last the biases."""

    def __init__(self, facts: SpecialistFacts, idf: Floats, weights: Floats) -> None:
        self.facts = facts
        self.idf = idf
        self.weights = weights
        self._rows: list[dict[str, int]] = []
        for terms in facts.vocabularies:
            first = sum(map(len, self._rows))
            self._rows.append({term: row for row, term in enumerate(terms, first)})
        self._dense = weights[len(idf) :].astype(np.float32)

    def fits_together(self, dimensions: int) -> bool:
        terms, labels = sum(map(len, self._rows)), [len(head.labels) for head in self.facts.heads]
        shapes = (terms,), (terms + dimensions + 1, sum(labels))
        is_whole = len(self._rows) == len(ANALYZERS) and all(labels)
        return is_whole and (self.idf.shape, self.weights.shape) == shapes

    def knows(self, text: str, vector: Floats, cases: Packed) -> bool:
        """Whether the input is like some case. A margin says nothing about one that is not."""
        facts, own, fitted = self.facts, packed(vector), cases[: self.facts.fitted]
        return len(text) <= facts.longest and any(
            similarities(own, fitted[start : start + _BLOCK]).max() >= facts.floor
            for start in range(0, len(fitted), _BLOCK)
        )

    def guess(self, text: str, vector: Floats) -> Guess:
        scores = np.einsum("i,ij->j", vector, self._dense[:-1]) + self._dense[-1]
        for analyze, rows_by_term in zip(ANALYZERS, self._rows, strict=True):
            counts = Counter(map(rows_by_term.get, analyze(text)))
            counts.pop(None, None)
            if rows := [row for row in counts if row is not None]:
                tf_idf = (1 + np.log(np.array([*counts.values()], np.float32))) * self.idf[rows]
                tf_idf /= math.sqrt((tf_idf * tf_idf).sum())
                scores += np.einsum("i,ij->j", tf_idf, self.weights[rows].astype(np.float32))
        return _best(self.facts.heads, scores)

    def confidence(self, margin: float) -> float:
        odds = self.facts.slope * margin + self.facts.intercept
        return round(0.5 + math.tanh(odds / 2) / 2, 6)


def _best(heads: Sequence[Head], scores: Floats) -> Guess:
    chosen, margin, first = {}, math.inf, 0
    for head in heads:
        own = scores[first : (first := first + len(head.labels))]
        best, *others = np.argsort(-own)[:2]
        if head.labels[best] is not None or not head.is_optional:
            chosen[head.field] = head.labels[best]
        margin = min([margin, *(float(own[best] - own[other]) for other in others)])
    return Guess(chosen.get(None, chosen), margin)
