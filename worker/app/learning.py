"""`learn` for one intent of a project: gathers its cases, teaches it, and writes its file."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from worker.app.runtime import Runtime, only_for
from worker.catalog.files import FileCatalog, all_definitions
from worker.catalog.intent import Intent
from worker.errors import DefinitionError, WorkerError, file_errors
from worker.evaluation.cases import Case, cases_beside, read_cases
from worker.evaluation.learn.course import Audience, Course, DryRunError, Options, UnsupportedError
from worker.evaluation.learn.harvest import harvest
from worker.evaluation.learn.lessons import Lesson, read_lessons
from worker.evaluation.learn.report import Report
from worker.evaluation.learn.teacher import teach
from worker.evaluation.running import OutageError
from worker.formats import strictjson
from worker.formats.words import counted
from worker.records.choosing import choose_route


@dataclass(frozen=True)
class Sources:
    files: Sequence[Path] = ()
    from_topic: bool = False
    route: str | None = None
    window: int = 10_000


def learner(runtime: Runtime, name: str, version: str | None) -> Intent:
    """Without a version, the highest that has `learn`. Raises WorkerError."""
    definitions = all_definitions(runtime.catalog)
    learners = [one for one in definitions.versions(name) if one.learn]
    intent = learners[0] if learners and version is None else definitions.find(name, version)
    if intent.learn:
        return intent
    if broken := [one for one in definitions.problems if (one.name or "").lower() == name.lower()]:
        raise DefinitionError(broken)
    raise WorkerError(
        f"{intent.source} has no `learn`. Add what it is to learn, such as: "
        "learn: {nearest: 8}, or learn: {specialist: {max_error: 5%}}"
    )


def default_cases(runtime: Runtime, intent: Intent) -> Path:
    """Raises WorkerError."""
    siblings = [intent, *all_definitions(runtime.catalog).versions(intent.name)]
    return cases_beside(runtime.settings.catalog.path, siblings)


async def learn(
    runtime: Runtime, intent: Intent, sources: Sources, options: Options, audience: Audience
) -> Report:
    """The report has a `refusal` where the cases fall short. Raises WorkerError."""
    assert isinstance(runtime.catalog, FileCatalog)
    assert intent.learn
    path = runtime.catalog.learned.place_for(intent.source)
    report = Report(intent=f"{intent.name}@{intent.version}", is_from_topic=sources.from_topic)
    if not os.access(folder := next(one for one in path.parents if one.exists()), os.W_OK):
        raise WorkerError(f"{folder} cannot be written to. `catalog.learned` can name another.")
    async with only_for(runtime, _providers(runtime, intent)):
        lessons = await _gather(runtime, intent, sources, audience, report)
        course = Course(runtime.engine, intent, options, audience, report)
        try:
            learned = await teach(course, intent.learn, lessons)
        except (UnsupportedError, OutageError) as error:
            report.refusal = str(error)
            return report
        except DryRunError:
            return report
    if not options.dry_run:
        _replace(path, learned.to_bytes())
        report.file = strictjson.encodable(os.path.relpath(path))
    return report


def _providers(runtime: Runtime, intent: Intent) -> set[str]:
    """Those that are called, so that the others need no key."""
    assert intent.learn
    targets = runtime.preview(intent).targets if intent.learn.confidence else []
    embedder = runtime.settings.embeddings.provider if intent.learn.embeds else None
    return {target.upstream.name for target in targets} | ({embedder} if embedder else set())


async def _gather(
    runtime: Runtime, intent: Intent, sources: Sources, audience: Audience, report: Report
) -> list[Lesson]:
    files = sources.files
    cases: list[Case] = [case for file in files for case in read_cases(file, intent)]
    lessons = read_lessons(intent, cases, report.notes.append)
    report.sources, report.cases = [strictjson.encodable(str(file)) for file in files], len(cases)
    if not sources.from_topic:
        return lessons
    settings = runtime.settings
    route = settings.routes[choose_route(settings.routes, sources.route, intent.name)]
    intake = runtime.intake(route)
    with audience.step(f"Reading {route.results}", None):
        async with runtime.kafka() as cluster:
            cases = await harvest(
                cluster, route, intake, intent, sources.window, report.notes.append
            )
    if not (cases or lessons):
        raise WorkerError(
            f"{route.results} has no answer of a model to {intent.name} in the last "
            f"{counted(sources.window, 'record')} of its partitions. See --route and --window. "
            + " ".join(report.notes)
        )
    report.sources.append(f"the topic {route.results}")
    report.cases += len(cases)
    # Of answers to one input the last counts, and a file's goes before any.
    latest = {one.digest: one for one in read_lessons(intent, cases, report.notes.append)}
    in_files = {one.digest for one in lessons}
    new = [one for one in latest.values() if one.digest not in in_files]
    if repeats := len(cases) - len(new):
        report.notes.append(
            f"Replaced by a later answer or a file's: {counted(repeats, 'result')}."
        )
    return lessons + new


def _replace(path: Path, content: bytes) -> None:
    """In one step, since a worker may be watching."""
    unfinished = path.with_name(f".{path.name}.{os.getpid()}")
    with file_errors("written", path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            unfinished.write_bytes(content)
            unfinished.replace(path)
        finally:
            unfinished.unlink(missing_ok=True)
