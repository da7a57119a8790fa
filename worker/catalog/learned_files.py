"""Where an intent's .learned file lies, and whether it still fits the intent."""

from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from worker.catalog.intent import Intent
from worker.catalog.learning import basis_of, why_outdated
from worker.catalog.scope import Scope
from worker.errors import DefinitionError, Problem

if TYPE_CHECKING:
    from worker.learning.learned import Learned

Stamp = tuple[Path, int, int, int] | None  # changes whenever the file does; None without one


class LearnedFiles:
    def __init__(self, intents: Path, folder: Path | None) -> None:
        self._intents = intents
        self.folder = folder

    def _places(self, source: str) -> list[Path]:
        name = PurePosixPath(f"{source[: source.lower().rindex('.intent.')]}.learned")
        # A ConfigMap of intents has no subfolders, and the folder that goes with it need not.
        elsewhere = [self.folder / name, self.folder / name.name] if self.folder else []
        return [*elsewhere, self._intents / name]

    def place_for(self, source: str) -> Path:
        """Where `learn` writes for the intent file of that name."""
        return self._places(source)[0]

    def stamp(self, source: str) -> Stamp:
        for path in self._places(source):
            try:
                found = path.stat()
            except OSError:
                continue
            if path.is_file():
                return path, found.st_ino, found.st_size, found.st_ctime_ns
        return None

    def join(self, intent: Intent, stamp: Stamp, scope: Scope) -> Intent:
        """The intent with what it has learned. Raises DefinitionError."""
        from worker.learning.learned import UnreadableError  # needs the extra

        try:
            if stamp is None:
                raise UnreadableError("is missing")
            learned = _read(stamp[0], stamp[2])
            if cause := _misfit(learned, intent, scope):
                raise UnreadableError(cause)
        except UnreadableError as error:
            name = f"{intent.name}@{intent.version}"
            cause = (
                f"{self.place_for(intent.source).name} {error}. Run `intent-worker learn {name}`."
            )
            problem = Problem(intent.source, intent.learn_line, f"learn: {cause}", intent.name)
            raise DefinitionError([problem]) from None
        return intent.with_learned(learned)


def _read(path: Path, size: int) -> "Learned":
    from worker.learning.learned import MOST_BYTES, Learned, UnreadableError

    if size > MOST_BYTES:
        raise UnreadableError("is larger than the limit of 1 GiB")
    try:
        content = path.read_bytes()
    except OSError as error:
        raise UnreadableError(f"cannot be read ({error.strerror})") from None
    if content.startswith(b"version https://git-lfs"):
        raise UnreadableError("is only a pointer, which `git lfs pull` would replace")
    return Learned.from_bytes(content)


def _misfit(learned: "Learned", intent: Intent, scope: Scope) -> str | None:
    facts, embedder = learned.facts, scope.embeddings.label
    if facts.intent.lower() != intent.name.lower():
        return f"was learned for {facts.intent}"
    is_known = scope.providers is not None and intent.learn and intent.learn.embeds
    if is_known and embedder and facts.embedder not in (None, embedder):
        return f"was learned with {facts.embedder}, and `embeddings` names {embedder}"
    return why_outdated(facts.basis, basis_of(intent.describe(), intent.shape, scope))
