"""A catalog that is a folder of intent files, reloaded as they change."""

import asyncio
import codecs
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from worker.catalog.base import CheckedCatalog
from worker.catalog.intent import Intent
from worker.catalog.learned_files import LearnedFiles, Stamp
from worker.catalog.linking import linked
from worker.catalog.snapshot import Catalog, Snapshot
from worker.checks.registries import TypeRegistry, ValidatorRegistry
from worker.concurrency.watching import Watcher
from worker.errors import DefinitionError, Problem
from worker.formats import datafiles
from worker.formats.durations import Duration
from worker.formats.sections import RelativePath, Section
from worker.formats.strictjson import encodable

SUFFIXES = (".intent.yaml", ".intent.yml", ".intent.json")
_NAME_LINE = re.compile(rb"""^[\s{]*["']?name["']?\s*:\s*["']?([\w.-]+)""", re.M)


class CatalogSettings(Section):
    path: RelativePath = Path("../intents")
    recursive: bool = True
    debounce: Duration = 0.25
    """How long the folder must be quiet before it is read again."""
    strict: bool = True
    """false lets `serve` start although some files have problems."""
    learned: RelativePath | None = None
    """The folder of the .learned files. Default: each lies beside its intent."""

    model_config = Section.model_config | {"validate_default": True}


@dataclass(frozen=True)
class _LoadedFile:
    content: bytes | None
    intent: Intent | None
    problems: tuple[Problem, ...] = ()
    learner: Intent | None = None  # a valid definition that has `learn`, without its file
    stamp: Stamp = None  # of that file


def intent_files(root: Path, recursive: bool) -> Iterator[tuple[str, Path]]:
    """Each file, after its name within the folder. Raises OSError."""

    def fail(error: OSError) -> None:
        raise error

    visited = set()
    for folder, subfolders, names in os.walk(root, onerror=fail, followlinks=True):
        real = os.path.realpath(folder)
        # Hidden folders include a ConfigMap's ..data, whose files would all count twice.
        subfolders[:] = sorted(s for s in subfolders if recursive and s[0] != ".")
        if real in visited:
            subfolders.clear()
            continue
        visited.add(real)
        for name in sorted(names):
            if name.lower().endswith(SUFFIXES) and not name.startswith("."):
                path = Path(folder, name)
                yield encodable(path.relative_to(root).as_posix()), path


class FileCatalog(CheckedCatalog):
    """Reads the folder when first asked. Inside `async with`, or a runtime, it also watches."""

    def __init__(
        self,
        path: str | Path,
        *,
        recursive: bool = True,
        debounce: float = 0.25,
        types: TypeRegistry | None = None,
        validators: ValidatorRegistry | None = None,
        learned: str | Path | None = None,
    ) -> None:
        super().__init__(types, validators)
        self.path = Path(path).absolute()
        self._recursive = recursive
        self.learned = LearnedFiles(self.path, Path(learned).absolute() if learned else None)
        folders = filter(None, (self.path, self.learned.folder))
        self._watchers = [Watcher(folder, self.reload, debounce) for folder in folders]
        self._loaded = False
        self._files: dict[str, _LoadedFile] = {}
        self._serving: dict[str, Intent] = {}  # each file's last good definition
        self._problems: list[Problem] = []  # of the files, each by itself

    @property
    def snapshot(self) -> Snapshot:
        return self._snapshot if self._loaded else self._load()

    async def __aenter__(self) -> Self:
        for watcher in self._watchers:
            await asyncio.to_thread(watcher.start)
        return self

    async def __aexit__(self, *_: object) -> None:
        for watcher in self._watchers:
            await asyncio.to_thread(watcher.stop)

    def definitions(self) -> Snapshot:
        """Every valid definition, whatever the state of its .learned file."""
        snapshot, files = self.snapshot, self._files.values()
        learners = {file.learner.source: file.learner for file in files if file.learner}
        serving = {intent.source: intent for intent in snapshot}
        return Snapshot((serving | learners).values(), snapshot.problems)

    def reload(self) -> Snapshot:
        """Reads every file now, and publishes a snapshot if anything changed. Never raises."""
        with self._lock:
            for view in list(self._views):
                if view is not self and view._loaded:
                    view._load()
            return self._load()

    def _load(self) -> Snapshot:
        with self._lock:
            try:
                files = intent_files(self.path, self._recursive)
                found = {source: self._read(source, path) for source, path in files}
                trouble = None if found else f"no file here ends in {' or '.join(SUFFIXES)}."
            except OSError as error:
                trouble = f"the folder {error.filename} cannot be read: {error.strerror}."
            if trouble:
                problems = [Problem(os.path.normpath(self.path), None, trouble)]
                serving = self._serving
            else:
                self._files = found
                serving, problems = self._choose(found)
            if not self._loaded or (serving, problems) != (self._serving, self._problems):
                earlier = {one.source: one for one in self._snapshot if one.scope is self.scope}
                self._serving, self._problems = serving, problems
                snapshot = linked(serving.values(), problems, lambda one: earlier.get(one.source))
                self._snapshot, self._loaded = snapshot, True
                self._publish(self._snapshot)
            return self._snapshot

    def _recheck(self, *, everything: bool) -> None:
        self._files = {
            source: file
            for source, file in self._files.items()
            if not everything and file.intent and file.intent.shape.kind != "python"
        }
        if everything:
            self._serving = {}
        if self._loaded:
            self._load()

    def _read(self, source: str, path: Path) -> _LoadedFile:
        try:
            if path.exists() and not path.is_file():
                raise OSError(0, "not a regular file")
            content = datafiles.read_limited(path)
        except OSError as error:
            problem = Problem(source, None, f"the file cannot be read: {error.strerror}.")
            return _LoadedFile(None, None, (problem,))
        if not ((file := self._files.get(source)) and file.content == content):
            file = self._parse(source, content)
        if not file.learner:
            return file
        if (stamp := self.learned.stamp(source)) == file.stamp and (file.intent or file.problems):
            return file
        try:
            intent = self.learned.join(file.learner, stamp, self.scope)
        except DefinitionError as error:
            return replace(file, intent=None, problems=error.problems, stamp=stamp)
        return replace(file, intent=intent, problems=(), stamp=stamp)

    def _parse(self, source: str, content: bytes) -> _LoadedFile:
        try:
            intent = Intent(datafiles.parse(content, source), self.scope)
            return (
                _LoadedFile(content, None, (), intent)
                if intent.learn
                else _LoadedFile(content, intent)
            )
        except DefinitionError as error:
            problems = error.problems
        except Exception as error:  # one file must not take the others down
            problems = (Problem(source, None, f"the file cannot be loaded: {error!r}."),)
        if named := _NAME_LINE.search(content[:4096].removeprefix(codecs.BOM_UTF8)):
            problems = tuple(replace(p, name=p.name or named[1].decode()) for p in problems)
        return _LoadedFile(content, None, problems)

    def _choose(self, found: dict[str, _LoadedFile]) -> tuple[dict[str, Intent], list[Problem]]:
        """Each file's definition. Of two with one name and version, the one in service stays."""
        problems = [problem for file in found.values() for problem in file.problems]
        owners: dict[tuple[str, str], Intent] = {}

        def is_newcomer(source: str) -> bool:
            new, old = found[source].intent, self._serving.get(source)
            return new is not None and (old is None or old.catalog_key != new.catalog_key)

        for source in sorted(found, key=is_newcomer):
            for intent in filter(None, (found[source].intent, self._serving.get(source))):
                owner = owners.setdefault(intent.catalog_key, intent)
                if owner is intent:
                    break
                if intent is found[source].intent:
                    message = f"{intent.name} version {intent.version} is also in {owner.source}."
                    problems.append(Problem(source, intent.version_line, message, intent.name))
        return {intent.source: intent for intent in owners.values()}, problems


def all_definitions(catalog: Catalog) -> Snapshot:
    """Also those that only their .learned file keeps out of the catalog."""
    return catalog.definitions() if isinstance(catalog, FileCatalog) else catalog.snapshot
