"""What is unsafe in going from an earlier catalog to this one."""

import copy
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from worker.catalog.definition import IntentDefinition
from worker.catalog.files import SUFFIXES, intent_files
from worker.catalog.learned_files import LearnedFiles
from worker.catalog.snapshot import Snapshot, natural_order
from worker.catalog.steps import CompiledStep, Steps
from worker.catalog.written import keep_text_as_written, shape_of
from worker.checks import choices
from worker.checks.registries import TypeRegistry
from worker.checks.schemas import SchemaError
from worker.checks.shapes import Shape
from worker.errors import DefinitionError, Problem, WorkerError, file_errors
from worker.formats import datafiles
from worker.formats.sections import validate
from worker.formats.strictjson import identity
from worker.schema.compatibility import SOURCE, breaks

# These say who gets a version, when, and how it is labelled. They change no answer.
_FREE_KEYS = {"name", "description", "tags", "priority", "mcp_visible"}
_FREE_KEYS |= {"enabled", "paused", "rollout"}


@dataclass(frozen=True)
class Version:
    definition: IntentDefinition
    schema: Any  # of its results. None for a Python type that is no longer registered
    source: str
    line: int | None = None
    learned: str | None = None  # the checksum of its .learned file, if that was found
    borrowed: Any = None  # the schema of the step that gives its result, where it has no shape

    @property
    def read_as(self) -> Any:
        return self.borrowed or self.schema

    @property
    def number(self) -> str:
        return self.definition.version

    def meaning(self) -> dict[str, Any]:
        keys = self.definition.for_answers().model_dump(exclude=_FREE_KEYS, warnings=False)
        shape = self.definition.shape
        return keys | {"shape": [shape.kind, shape.kind == "python" and shape.type, self.schema]}

    def problem(self, message: str) -> Problem:
        name = self.definition.name
        return Problem(self.source, self.line, f"{name} version {self.number} {message}", name)


_Catalog = dict[str, list[Version]]  # by name in lower case


def _result_schema(definition: IntentDefinition, types: TypeRegistry) -> Any:
    spec = shape_of(definition)
    document = copy.deepcopy(Shape(spec, types).schema.document)
    for _, schema in list(choices.uses(document)):
        schema[SOURCE] = schema.pop(choices.KEYWORD).lower()
    return document | {SOURCE: spec.enum_from.lower()} if spec.enum_from else document


def find_earlier(given: Path, config: Path, recursive: bool) -> tuple[Path, bool, Path | None]:
    """The checkout's intents folder, whether its subfolders count, and its `catalog.learned`."""
    if not given.is_dir():
        raise WorkerError(f"--against needs a folder, and {given} is none.")
    with file_errors("read"):
        # The file alone: the environment, or a path that leads outside, names today's catalog.
        written = (
            config.is_file() and datafiles.parse(datafiles.read_limited(config), str(config)).data
        )
        catalog = written.get("catalog") if isinstance(written, dict) else None
        catalog = catalog if isinstance(catalog, dict) else {}

        def inside(key: str) -> Path | None:
            folder = (
                (config.parent / catalog[key]).resolve()
                if isinstance(catalog.get(key), str)
                else None
            )
            return folder if folder and folder.is_relative_to(given.resolve()) else None

        if folder := inside("path"):
            return folder, catalog.get("recursive") is not False, inside("learned")
        holds_intents = any(path.name.lower().endswith(SUFFIXES) for path in given.iterdir())
    is_project = (given / "intents").is_dir() and not holds_intents
    return given / "intents" if is_project else given, recursive, inside("learned")


def read_earlier(
    folder: Path, recursive: bool, learned_in: Path | None, types: TypeRegistry
) -> tuple[list[Version], list[str]]:
    """Its versions, and a note on each that cannot be compared. Raises WorkerError.

    Only the keys and the shape must be valid: the providers, validators, tools and sources that an
    earlier file names may be gone by now.
    """
    with file_errors("read"):
        files = list(intent_files(folder, recursive))
    if not files:
        raise WorkerError(f"No file in {folder} ends in {' or '.join(SUFFIXES)}.")
    versions, notes, learned = [], [], LearnedFiles(folder, learned_in)
    for source, path in files:
        try:
            if not path.is_file():
                raise OSError(0, "not a regular file")
            file = datafiles.parse(datafiles.read_limited(path), source)
            keep_text_as_written(file)
            definition = validate(IntentDefinition, file)
        except (DefinitionError, OSError) as error:
            cause = (
                f"{error.strerror}." if isinstance(error, OSError) else error.problems[0].message
            )
            notes.append(f"The earlier {source} is not compared: {cause}")
            continue
        try:
            schema = _result_schema(definition, types)
        except SchemaError as error:
            schema = None
            notes.append(f"The shape of the earlier {source} is not compared: {error}")
        checksum = None
        if definition.learn and (stamp := learned.stamp(source)):
            with file_errors("read"):
                checksum = hashlib.sha256(stamp[0].read_bytes()).hexdigest()
        elif definition.learn:
            notes.append(f"The .learned file of the earlier {source} is not there to compare.")
        versions.append(Version(definition, schema, source, learned=checksum))
    return versions, notes


def compare(
    earlier: list[Version], snapshot: Snapshot, types: TypeRegistry
) -> tuple[list[Problem], list[str]]:
    """The problems, and a note on each intent that is gone or whose steps run other versions."""
    current = []
    for intent in snapshot:
        definition = intent.describe()
        schema = _result_schema(definition, types)
        checksum = intent.learned.checksum if intent.learned else None
        current.append(Version(definition, schema, intent.source, intent.version_line, checksum))
    old, new = _by_name(earlier), _by_name(current[::-1])
    problems: list[Problem] = []
    notes = []
    for name in sorted(old):
        before, now = ([_lent_to(one, all_) for one in all_.get(name, ())] for all_ in (old, new))
        problems += dict.fromkeys(_problems(before, now))
        if _answering(before) and not _answering(now):
            notes.append(f"{before[0].definition.name} no longer answers requests.")
        for version in (one for one in now if one.number in (was.number for was in before)):
            notes += _moved_steps(version, old, new)
    return problems, notes


def _by_name(versions: list[Version]) -> _Catalog:
    by_name: _Catalog = {}
    for version in versions:
        by_name.setdefault(version.definition.name.lower(), []).append(version)
    return by_name


def _run_by(step: CompiledStep, catalog: _Catalog) -> Version | None:
    versions = catalog.get(step.name.lower(), [])
    if step.version:
        return next((one for one in versions if one.number == step.version), None)
    return next((one for one, _ in reversed(_answering(versions))), None)


def _lent_to(version: Version, catalog: _Catalog, depth: int = 20) -> Version:
    """`depth` ends a cycle, which the earlier catalog may have had."""
    steps, has_shape = Steps(version.definition), "shape" in version.definition.model_fields_set
    last = steps.giving_result if steps and depth and not has_shape else None
    lender = _run_by(last, catalog) if last else None
    return replace(version, borrowed=lender and _lent_to(lender, catalog, depth - 1).read_as)


def _moved_steps(version: Version, old: _Catalog, new: _Catalog) -> Iterator[str]:
    for step in Steps(version.definition).all:
        was, now = _run_by(step, old), _run_by(step, new)
        if was and now and was.number != now.number:
            yield (
                f"The step '{step.id}' of {version.definition.name} version {version.number} "
                f"now runs {step.name} version {now.number}, in place of {was.number}."
            )


def _answering(versions: list[Version]) -> list[tuple[Version, float]]:
    """The versions that a request naming none may get, with their percent, in the order tried."""
    enabled = [version for version in versions if version.definition.enabled]
    enabled.sort(key=lambda version: natural_order(version.number), reverse=True)
    chosen = []
    for version in sorted(enabled, key=lambda version: version.definition.rollout is None):
        rollout = version.definition.rollout
        if share := rollout.canary if rollout else 100:
            chosen.append((version, share))
        if share == 100:
            break
    return chosen


def _problems(before: list[Version], now: list[Version]) -> Iterator[Problem]:
    by_number = {version.number: version for version in before}
    for new in now:
        if old := by_number.get(new.number):
            was, keys = old.meaning(), new.meaning()
            changed = [key for key in keys if identity(keys[key]) != identity(was[key])]
            changed += ["its .learned file"] * (old.learned not in (None, new.learned))
            if changed:
                yield new.problem(f"changed, but kept its version: {', '.join(changed)}.")
            if changed or new.borrowed:
                yield from _broken_readers(old, new)  # those that name the version
    if not (answered := _answering(before)):
        return
    # Readers cannot rely on what only a canary gave, so rolling one back breaks none.
    usual = answered[-1][0]
    shares = {version.number: share for version, share in answered}
    for new, share in _answering(now):
        if share > shares.get(new.number, 0) and new.number != usual.number:
            yield from _broken_readers(usual, new)


def _broken_readers(old: Version, new: Version) -> Iterator[Problem]:
    for what in () if old.schema is None else breaks(old.read_as, new.read_as):
        yield new.problem(f"would break readers of version {old.number}: {what}.")
