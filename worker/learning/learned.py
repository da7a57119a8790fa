"""What `learn` found, and its file: a zip archive of one JSON document and some arrays."""

import hashlib
import io
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from worker.formats import strictjson
from worker.learning import texts
from worker.learning.specialist import Guess, Specialist, SpecialistFacts
from worker.learning.vectors import Floats, Packed, largest, packed, similarities

FORMAT = 1
MOST_BYTES = 1024**3
_FACTS, _CASES = "learned.json", "cases.jsonl"
_SPARE = 4  # times as many cases are offered as wanted, since some may not fit


class Thresholds(msgspec.Struct, frozen=True):
    """The least confidence at which an answer is published."""

    model: float
    escalated: float | None = None  # None where no threshold could be shown to keep the bound


class Facts(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    intent: str
    basis: dict[str, dict[str, str]]  # for each part, a digest of each setting that it rests on
    embedder: str | None = None
    probe: list[float] = []  # the embedding of one fixed sentence, by which the model is known
    specialist: SpecialistFacts | None = None
    thresholds: Thresholds | None = None


class Advice(NamedTuple):
    guess: Guess | None  # the specialist's, if it is sure enough
    nearest: list[int]  # cases, the most similar first


class UnreadableError(ValueError):
    pass


@dataclass(frozen=True, eq=False)
class Learned:
    facts: Facts
    digests: NDArray[np.uint64]  # of each case that has a vector, then of all the others
    vectors: Packed = field(default_factory=lambda: np.zeros((0, 0), np.int8))
    # For each vector, [input, output] as JSON, or nothing for a case that is no example.
    # Under `redact` the input is the user turn, and both have placeholders.
    cases: list[bytes] = field(default_factory=list)
    specialist: Specialist | None = None
    checksum: str = ""  # of its file

    def with_facts(self, **changes: Any) -> "Learned":
        return replace(self, facts=msgspec.structs.replace(self.facts, **changes))

    def advise(self, text: str, vector: Floats, nearest: int, asks_specialist: bool) -> Advice:
        guess, specialist = None, self.specialist
        if asks_specialist and specialist and specialist.knows(text, vector, self.vectors):
            guess = specialist.guess(text, vector)
            guess = guess if guess.margin >= specialist.facts.threshold else None
        if not nearest:
            return Advice(guess, [])
        own = texts.digest(text)
        found = largest(similarities(packed(vector), self.vectors), _SPARE * nearest + 1)
        return Advice(guess, [n for n in found if self.cases[n] and self.digests[n] != own])

    def examples(self, advice: Advice) -> Iterator[tuple[Any, Any]]:
        for number in advice.nearest:
            given, output = strictjson.loads(self.cases[number], strictjson.MAX_DEPTH + 1)
            yield given, output

    def count_known(self, given: list[str]) -> int:
        """How many of these texts it was learned from."""
        return int(np.isin(np.array([*map(texts.digest, given)], np.uint64), self.digests).sum())

    def to_bytes(self) -> bytes:
        """The same for the same content."""
        arrays: dict[str, Any] = {"digests": self.digests, "vectors": self.vectors}
        if self.specialist:
            arrays |= {"idf": self.specialist.idf, "weights": self.specialist.weights}
        content = io.BytesIO()
        with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
            lines = b"".join(line + b"\n" for line in self.cases)
            for name, text in (_FACTS, strictjson.encode(self.facts)), (_CASES, lines):
                with archive.open(name, "w") as member:
                    member.write(text)
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w") as member:
                    np.save(member, array, allow_pickle=False)
        return content.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> "Learned":
        """Raises UnreadableError, whose message follows the file's name."""
        try:
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                learned = cls._read(archive, hashlib.sha256(content).hexdigest())
        except UnreadableError:
            raise
        except Exception as error:  # each layer has its own: zip, zlib, numpy and JSON
            raise UnreadableError(f"is damaged ({str(error)[:100].rstrip('.')})") from None
        if not learned._fits_together():
            raise UnreadableError("is damaged (its parts do not fit together)")
        return learned

    @classmethod
    def _read(cls, archive: zipfile.ZipFile, checksum: str) -> "Learned":
        if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
            raise UnreadableError("unpacks to more than the limit of 1 GiB")
        written = strictjson.loads(archive.read(_FACTS))
        if (version := written["format"]) != FORMAT:
            raise UnreadableError(f"has format {version:d}, from a newer worker than this one")
        facts = msgspec.convert(written, Facts)

        def array(name: str, kind: Any) -> Any:
            found = np.load(io.BytesIO(archive.read(f"{name}.npy")), allow_pickle=False)
            return np.ascontiguousarray(found.astype(kind, casting="equiv", copy=False))

        specialist = None
        if facts.specialist:
            idf, weights = array("idf", np.float32), array("weights", np.float16)
            specialist = Specialist(facts.specialist, idf, weights)
        digests, vectors = array("digests", np.uint64), array("vectors", np.int8)
        return cls(facts, digests, vectors, archive.read(_CASES).splitlines(), specialist, checksum)

    def _fits_together(self) -> bool:
        facts, count, dimensions = self.facts, len(self.vectors), len(self.facts.probe)
        specialist = self.specialist
        parts = {
            "nearest": count and len(self.cases) == count,
            "specialist": specialist
            and specialist.fits_together(dimensions)
            and 0 < specialist.facts.fitted <= count,
            "confidence": facts.thresholds,
        }
        has_rows = self.vectors.shape == (count, dimensions) and len(self.digests) >= count
        return has_rows and all(map(parts.get, facts.basis))
