"""The exceptions that the library raises. All mean a mistake in the call or its set-up."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec


@dataclass(frozen=True)
class Problem:
    """Why a file or a definition cannot be used."""

    source: str
    line: int | None
    message: str
    name: str | None = None  # of the intent, where it could be read

    def __str__(self) -> str:
        return f"{self.source}{f':{self.line}' if self.line else ''}: {self.message}"


class WorkerError(Exception):
    """Base of every error whose message is meant for the user."""


class ConfigError(WorkerError):
    """The configuration, or something that it points to, cannot be used."""


class DefinitionError(WorkerError, ValueError):
    """A file or a definition has problems; `problems` lists them all."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = tuple(problems)
        super().__init__("\n".join(map(str, self.problems)))


class UnknownNameError(WorkerError, LookupError):
    """A registry has nothing, or more than one thing, under this name."""


class IntentNotFoundError(WorkerError, LookupError):
    def __init__(
        self, message: str, suggestions: Iterable[str] = (), problems: Iterable[Problem] = ()
    ) -> None:
        self.suggestions = tuple(suggestions)
        self.problems = tuple(problems)
        super().__init__(message)


class IntentDisabledError(WorkerError):
    """The intent exists, but `enabled: false`, a pause or a rollout keeps it from this request."""


class ShapeMismatchError(WorkerError, TypeError):
    """`as_type` cannot hold what the intent's shape produces."""


@contextmanager
def file_errors(
    verb: str, name: object = None, kind: type[WorkerError] = WorkerError
) -> Iterator[None]:
    """Turns an OSError into "NAME cannot be VERB". `name` defaults to the error's own file."""
    try:
        yield
    except OSError as error:
        raise kind(f"{name or error.filename} cannot be {verb}: {error.strerror}.") from None


def needs_extra(extra: str) -> str:
    """Words that go on from the name of what needs it."""
    return f"needs the `{extra}` extra: pip install '.[{extra}]' in a clone"


def missing_extra(module: str, extra: str) -> str | None:
    return None if find_spec(module) else needs_extra(extra)


def close_names(name: str, known: Iterable[str], most: int = 3) -> list[str]:
    by_folded = {candidate.casefold(): candidate for candidate in known}
    matches = difflib.get_close_matches(name[:200].casefold(), by_folded, most)
    return [by_folded[match] for match in matches]


def hint(name: str, known: Iterable[str]) -> str:
    """A sentence to append to "unknown X": the nearest valid name, else the valid names."""
    names = sorted(known)
    if nearest := close_names(name, names, 1):
        return f" Did you mean '{nearest[0]}'?"
    return f" Known: {', '.join(names)}." if 0 < len(names) <= 30 else ""
