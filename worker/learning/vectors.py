"""Embeddings as they are kept and compared: one byte for each dimension."""

from typing import Any

import numpy as np
import simsimd
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Packed = NDArray[np.int8]


def unit(vectors: Any) -> Floats:
    """Each row at length 1."""
    rows = np.asarray(vectors, np.float32)
    scaled: Floats = rows / np.linalg.norm(rows, axis=-1, keepdims=True).clip(1e-12)
    return scaled


def packed(vectors: Floats) -> Packed:
    """A quarter of the memory, and of the time to go through it. Directions are kept."""
    largest = np.abs(vectors).max(axis=-1, keepdims=True).clip(1e-12)
    rows: Packed = np.rint(vectors * (127 / largest)).astype(np.int8)
    return rows


def similarities(one: Packed, many: Packed) -> Floats:
    """Cosines. numpy's own product would keep a thread spinning on every core."""
    return 1 - np.asarray(simsimd.cdist(one[None], many, "cosine", threads=1))[0]  # type: ignore[no-any-return]


def largest(scores: Floats, count: int) -> list[int]:
    """Their places, the largest first, and of equal ones the earliest.

    Left to `argpartition`, a tie would fall differently on another kind of processor.
    """
    chosen = np.arange(len(scores))
    if count < len(scores):
        chosen = np.flatnonzero(scores >= -np.partition(-scores, count)[count])
    places: list[int] = chosen[np.argsort(-scores[chosen], kind="stable")][:count].tolist()
    return places
