"""Finds texts that are almost the same, so that each counts as one case."""

from collections.abc import Hashable, Sequence

import numpy as np
from scipy.linalg import clarkson_woodruff_transform
from sklearn.feature_extraction.text import HashingVectorizer

from worker.learning.texts import folded, shortened
from worker.learning.vectors import unit

_SHARED = 0.85  # of their runs of five letters
_MOST_OTHER = 60  # runs of one text that the other lacks: more is a new message under one footer
_BLOCK = 1000


def _letters_alone(text: str) -> str:
    kept = "".join(c for c in folded(shortened(text)) if c.isalnum() or c == " ")
    return f"__{' '.join(kept.split()) or text}__"


def distinct(texts: Sequence[str], kinds: Sequence[Hashable]) -> list[int]:
    """The places of the texts that are not almost the same as an earlier one of their kind."""
    runs = HashingVectorizer(
        analyzer="char", ngram_range=(5, 5), preprocessor=_letters_alone, binary=True, norm=None
    ).transform(texts)
    # Short vectors with nearly the same cosines find the closest text, and its runs then decide.
    sketches = unit(clarkson_woodruff_transform(runs.T, 256, rng=0).T.toarray())

    def are_close(one: int, other: int) -> bool:
        ours, theirs = (runs.indices[runs.indptr[n] : runs.indptr[n + 1]] for n in (one, other))
        shared = len(np.intersect1d(ours, theirs, assume_unique=True))
        is_alike = shared**2 >= _SHARED**2 * len(ours) * len(theirs)
        return is_alike and max(len(ours), len(theirs)) - shared <= _MOST_OTHER

    by_kind: dict[Hashable, list[int]] = {}
    for place, kind in enumerate(kinds):
        by_kind.setdefault(kind, []).append(place)
    found = []
    for places in by_kind.values():
        own, is_kept = sketches[places], np.zeros(len(places), bool)
        for start in range(0, len(places), _BLOCK):
            for n, cosines in enumerate(
                own[start : start + _BLOCK] @ own[: start + _BLOCK].T, start
            ):
                closest = int((cosines := cosines * is_kept[: len(cosines)]).argmax())
                is_kept[n] = cosines[closest] < 0.7 or not are_close(places[n], places[closest])
        found += [place for place, kept in zip(places, is_kept, strict=True) if kept]
    return sorted(found)
