"""Finds many strings in one text, in time that grows with their sum and not their product."""

from collections import defaultdict
from collections.abc import Iterator

_FEW = 8


class PrefixTree:
    """The given offsets of a text, grouped by what follows them, only where searches lead."""

    __slots__ = ("_branches", "_starts", "_text")

    def __init__(self, text: str, starts: list[int]) -> None:
        self._text, self._starts = text, starts
        self._branches: dict[int, dict[int, PrefixTree | list[int]]] = {}

    def find(self, key: str) -> Iterator[int]:
        """The offsets at which the key stands, in order."""
        node: PrefixTree | list[int] = self
        depth = 0
        while isinstance(node, PrefixTree) and (left := len(key) - depth):
            # Powers of two: keys of all lengths share few branchings, and a long one takes few.
            step = min(1 << left.bit_length() - 1, max(depth, 4))
            node = node._branch(depth, step).get(hash(key[depth : depth + step]), [])
            depth += step
        starts = node._starts if isinstance(node, PrefixTree) else node
        return (start for start in starts if self._text.startswith(key, start))

    def _branch(self, depth: int, step: int) -> "dict[int, PrefixTree | list[int]]":
        if step not in self._branches:
            groups = defaultdict(list)
            for start in self._starts:
                groups[hash(self._text[start + depth : start + depth + step])].append(start)
            self._branches[step] = {
                following: PrefixTree(self._text, starts) if len(starts) > _FEW else starts
                for following, starts in groups.items()
            }
        return self._branches[step]
