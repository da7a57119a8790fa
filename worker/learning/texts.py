"""How texts are compared: as the same case, and by their words and letters."""

import hashlib
import re
import unicodedata
from collections.abc import Iterator
from itertools import pairwise

# Beyond it an input is judged by parts that are spread evenly over it, and never by a specialist.
LONGEST = 32_000
_PARTS = 32
_WORD = re.compile(r"\w+")


def folded(text: str) -> str:
    """Without differences of case, spacing or Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def digest(text: str) -> int:
    """Equal for the same case."""
    return int.from_bytes(hashlib.blake2b(folded(text).encode(), digest_size=8).digest())


def shortened(text: str) -> str:
    if len(text) <= LONGEST:
        return text
    size = LONGEST // _PARTS - 1
    starts = (n * (len(text) - size) // (_PARTS - 1) for n in range(_PARTS))
    return " ".join(text[start : start + size] for start in starts)


# Stored vocabularies depend on the next two. A change to them needs a new format of the file.


def words(text: str) -> Iterator[str]:
    """Each word, and each pair of neighbours."""
    found = _WORD.findall(folded(text))
    yield from found
    yield from map(" ".join, pairwise(found))


def letters(text: str) -> Iterator[str]:
    """Runs of two to five within a word, which survive a typo and need no spaces."""
    for word in folded(text).split():
        padded = f" {word} "
        for size in (2, 3, 4, 5):
            yield from (padded[at : at + size] for at in range(len(padded) - size + 1))


ANALYZERS = (words, letters)
