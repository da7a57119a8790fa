"""A file of cases: JSON Lines, YAML, JSON or CSV."""

import codecs
import difflib
import os
from collections.abc import Container, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, get_args

import msgspec

from worker.catalog.intent import Intent
from worker.documents.files import attachment_of
from worker.errors import DefinitionError, Problem, WorkerError, file_errors, hint
from worker.evaluation.cells import TWO_READINGS, table_origins, table_rows, two_readings
from worker.evaluation.strays import intended_place, unlisted_fields
from worker.formats import datafiles, strictjson
from worker.formats.spelling import meant
from worker.formats.tables import LineError
from worker.records.corrections import read_origin
from worker.runtime.request import InvalidRequest, Request, read_request
from worker.runtime.result import Origin, Reason
from worker.schema.places import Place

MAX_CASES_BYTES = 64 * 1024 * 1024
ENDINGS = (".jsonl", ".ndjson", ".yaml", ".yml", ".json", ".csv", ".tsv")
_KEYS = ("id", "input", "expected", "fails", "attachments")
_EMPTY = "the file holds no cases."
_Rows = Iterator[tuple[int, Any]]


class Case(msgspec.Struct, frozen=True):
    request: Request
    expected: Any = msgspec.UNSET
    fails: bool | str = False  # a failure is the right outcome: any, or the one with this reason
    notes: tuple[str, ...] = ()  # the keys that were not read
    where: str = ""  # its file and line
    origin: Origin | None = None  # of the failure, in a file from `redrive --to-cases`

    @property
    def is_scored(self) -> bool:
        return bool(self.fails) or self.expected is not msgspec.UNSET


def read_cases(path: Path, intent: Intent, origins: Container[Origin] | None = None) -> list[Case]:
    """Raises WorkerError. The intent's schemas say what unquoted and tabular values are.

    With `origins`, only the rows of those failures are read, and not what they asked.
    """
    places = {
        "input": Place.of(intent.describe().input),
        "expected": intent.shape.root,
        "attachments": Place.of({"type": ["array", "string"]}),
    }
    with _opened(path) as content:
        if _is_table(path):
            rows = table_rows(content, places, origins)
        else:
            rows = _objects(path, content, places)
            rows = (one for one in rows if origins is None or _origin(one[1]) in origins)
        if origins is not None:
            rows = ((line, row | {"input": None, "attachments": None}) for line, row in rows)
        numbered = [(line, _case(path, line, row, intent)) for line, row in rows]
        if not numbered:
            raise LineError(None, _EMPTY)
        _refuse_unscored(numbered, intent.shape.root)
        return [case for _, case in numbered]


def answered_origins(path: Path) -> dict[Origin, int]:
    """The failures that a file has an `expected` for, each with its line. Raises WorkerError."""
    lines: dict[Origin, int] = {}
    with _opened(path) as content:
        if _is_table(path):
            found = table_origins(content)
        else:
            rows = _objects(path, content, {})
            found = (
                (n, _origin(row)) for n, row in rows if isinstance(row, dict) and "expected" in row
            )
        for line, origin in found:
            if origin is None:
                raise LineError(
                    line, "this row has no `origin`, as `redrive --to-cases` writes it."
                )
            if lines.setdefault(origin, line) != line:
                raise LineError(line, f"line {lines[origin]} answers the same failure; keep one.")
        if not lines:
            raise LineError(None, "no row has `expected` filled in.")
    return lines


@contextmanager
def _opened(path: Path) -> Iterator[bytes]:
    """Yields the file's content, and gives a LineError the file's name."""
    if path.suffix.lower() not in ENDINGS:
        raise WorkerError(f"{path}: a file of cases ends in one of {', '.join(ENDINGS)}.")
    with file_errors("read", path):
        content = datafiles.read_limited(path, MAX_CASES_BYTES)
    try:
        if len(content) > MAX_CASES_BYTES:
            raise LineError(None, "the file is larger than the limit of 64 MiB.")
        if not content.removeprefix(codecs.BOM_UTF8).strip():
            raise LineError(None, _EMPTY)
        yield content
    except LineError as error:
        raise DefinitionError([Problem(str(path), error.line, error.message)]) from None


def _is_table(path: Path) -> bool:
    return path.suffix.lower() in (".csv", ".tsv")


def _objects(path: Path, content: bytes, places: Mapping[str, Place]) -> _Rows:
    is_lines = path.suffix.lower() in (".jsonl", ".ndjson")
    return _lines(content) if is_lines else _entries(content, str(path), places)


def _origin(row: Any) -> Origin | None:
    return read_origin(row.get("origin")) if isinstance(row, dict) else None


def cases_beside(folder: Path, versions: list[Intent]) -> Path:
    for intent in versions:
        stem = intent.source.rpartition(".intent.")[0]
        for ending in ENDINGS:
            if (path := folder / f"{stem}.cases{ending}").is_file():
                return Path(os.path.relpath(path))
    cause = f"There is no file of cases beside {versions[0].source}"
    raise WorkerError(f"{cause}: give --cases FILE or --from-topic.")


def _refuse_unscored(numbered: list[tuple[int, Case]], shape: Place) -> None:
    """What is meant for scoring and not scored would let a wrong answer count as right."""
    filled: set[str] = set()
    notes: dict[str, int] = {}
    for line, case in numbered:
        notes = dict.fromkeys(case.notes, line) | notes
        filled.update(["fails"] * bool(case.fails))
        filled.update(["expected"] * (case.expected is not msgspec.UNSET))
        if isinstance(case.expected, dict):
            filled.update(f"expected.{key}" for key in case.expected)
        for key, value, left_out in unlisted_fields(case.expected, shape):
            if field := meant(key, left_out):
                raise LineError(line, f"the shape has no field '{key}'. Did you mean '{field}'?")
            if key.isdecimal() and value is None:  # YAML reads {n: 1,200} as two keys
                raise LineError(line, f"a comma cuts {key} off a number; write it without one.")
    for key, line in notes.items():
        if place := intended_place(key, shape, filled):
            cure = f"Give it as {place}, or call it 'note' if it is one."
            raise LineError(line, f"'{key}' would not be scored. {cure}")


def _lines(content: bytes) -> _Rows:
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise LineError(1, "the file is UTF-16; save it as UTF-8.")
    for number, line in enumerate(content.splitlines(), 1):
        if line.removeprefix(codecs.BOM_UTF8).strip():
            try:
                yield number, strictjson.loads(line)
            except strictjson.JsonError as error:
                cause = str(error).replace("line 1, ", "")
                if line.rstrip().endswith((b"[", b"{", b"},")):
                    cause += ". Put each case on one line, or name a list of cases *.json"
                raise LineError(number, f"not valid JSON: {cause}.") from None


def _entries(content: bytes, name: str, places: Mapping[str, Place]) -> _Rows:
    file = datafiles.parse(content, name, MAX_CASES_BYTES)
    if file.repeated_keys:
        raise DefinitionError(file.repeated_keys)
    top = ("cases",) if isinstance(file.data, dict) and "cases" in file.data else ()
    rows = file.data["cases"] if top else file.data
    if not isinstance(rows, list | None):
        raise LineError(1, "expected a list of cases, each with an `input`.")
    for at in () if name.lower().endswith(".json") else file.spellings:
        match at[len(top) :]:  # 007 and 1.10 stay as written where only text can be meant
            case (_, "id"):
                file.keep_as_text(at)
            case (_, str(key), *steps) if key in places:
                types = places[key].at(steps).types - {"null"}
                if types == {"string"}:
                    file.keep_as_text(at)
                elif types == {"integer"} and TWO_READINGS.fullmatch(file.spellings[at]):
                    cause = f"as an integer, {two_readings(file.spellings[at])}."
                    raise LineError(file.lines.get(at), cause)
    for index, row in enumerate(rows or ()):
        yield file.lines.get((*top, index), 1), row


def _case(path: Path, line: int, row: Any, intent: Intent) -> Case:
    if not isinstance(row, dict):
        raise LineError(line, "a case is an object with an `input`.")
    # Other keys are the user's own notes, but a misspelt one would quietly score nothing.
    absent = [key for key in _KEYS[1:] if key not in row]
    known = (*_KEYS, "origin", "draft") if (origin := _origin(row)) else _KEYS
    notes = tuple(key for key in row if key not in known)
    for key in notes:
        if close := difflib.get_close_matches(key.casefold().partition(".")[0], absent, 1, 0.8):
            raise LineError(line, f"unknown key '{key}'. Did you mean '{close[0]}'?")
    if "input" not in row and not row.get("attachments"):
        raise LineError(line, "this case has no `input`.")
    written = {"input": ""} | {key: row[key] for key in ("id", "input") if key in row}
    written["attachments"] = _attachments(row.get("attachments"), path.parent, line)
    request = read_request({"intent": intent.name, **written}, f"line-{line}")
    if isinstance(request, InvalidRequest):
        raise LineError(line, request.stop.failure.summary)
    expected, fails = row.get("expected", msgspec.UNSET), _failure(line, row.get("fails"))
    if expected is None and (fails or "null" not in intent.shape.types):
        expected = msgspec.UNSET
    if fails and expected is not msgspec.UNSET:
        raise LineError(line, "give `expected` or `fails`, not both.")
    return Case(request, expected, fails, notes, strictjson.encodable(f"{path}:{line}"), origin)


def _attachments(given: Any, folder: Path, line: int) -> Any:
    """Text names a file, from the folder of the cases on, or is a URL."""
    given = [given] if isinstance(given, str) else given
    if not isinstance(given, list):
        return given
    try:
        return [attachment_of(one, folder) if isinstance(one, str) else one for one in given]
    except WorkerError as error:
        raise LineError(line, str(error)) from None


def _failure(line: int, given: Any) -> bool | str:
    word = str(given).casefold()
    if given is None or word in ("true", "yes", "false", "no"):
        return word in ("true", "yes")
    if word not in get_args(Reason):
        cause = f"`fails` is true or a failure's reason, not {strictjson.brief(given)}."
        raise LineError(line, cause + hint(word, get_args(Reason)))
    return word
