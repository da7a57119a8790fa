"""What a user should know about a project that loads, since it may not do what they mean."""

from collections.abc import Iterator

from worker.app.project import Project
from worker.app.starter import blanks_in
from worker.app.unconstrained import why_no_schema
from worker.catalog.intent import Intent
from worker.catalog.snapshot import Snapshot, find_if_any
from worker.documents import pdf
from worker.errors import hint, missing_extra
from worker.formats.globs import matcher
from worker.records.output_types import misspellings, result_type, variable_types
from worker.records.routes import RouteSettings
from worker.runtime.attached import needs_of
from worker.runtime.consulting import EXAMPLE_TOKENS, tokens_of
from worker.runtime.plan import Plan


def notes_on(project: Project) -> Iterator[str]:
    for name, provider in project.settings.providers.items():
        if blanks := blanks_in(provider):
            yield f"Note: fill in {blanks} in providers.{name}."
    if project.settings.storage and (cause := missing_extra("obstore", "documents")):
        yield f"Note: `storage` {cause}."
    for name, route in project.settings.routes.items():
        for note in on_route(route, project.catalog.snapshot):
            yield f"Note: the route '{name}': {note}"
    names = {intent.name for intent in project.catalog.snapshot}
    for name, budget in project.settings.budgets.items():
        for glob in budget.idle_globs(names):
            yield f"Note: the budget '{name}': No intent matches '{glob}'.{hint(glob, names)}"
    for intent in project.catalog.snapshot:
        if cause := lacks(intent):
            yield f"Note: {intent.name}@{intent.version} {cause}."
        # Else its schema depends on a running plugin.
        if not (intent.steps or intent.shape.awaits_items):
            for note in _on_plan(project.preview(intent)):
                yield f"Note: {intent.name}@{intent.version} {note}."


def lacks(intent: Intent) -> str | None:
    """It loads all the same, so that the other intents of a starter need no extra."""
    return intent.steps.lacks or (
        missing_extra(pdf.LIBRARY, "documents") if needs_of(intent).text else None
    )


def on_route(route: RouteSettings, snapshot: Snapshot) -> Iterator[str]:
    allowed = matcher(route.intents)
    for outer in (one for one in snapshot if one.steps and route.runs(one.name)):
        if barred := {step.name for step in outer.below if not allowed.match(step.name)}:
            yield (
                f"It refuses {outer.name}, since its `intents` lack what that runs as steps: "
                f"{', '.join(sorted(barred))}."
            )
    intent = find_if_any(snapshot, route.intent)
    if route.intent and not intent:
        names = {one.name for one in snapshot}
        close = hint(route.intent, names)
        yield f"There is no intent '{route.intent}', so each event fails.{close}"
    yield from misspellings(route, variable_types(route, result_type(intent), None))
    if _context_holds_input(route):
        yield (
            "Despite `content: none` its documents hold `context`, and that has the input in it. "
            "Put only what the outputs need there."
        )


def _context_holds_input(route: RouteSettings) -> bool:
    expressions = route.expressions()
    if route.content != "none" or not (context := expressions.get("context")):
        return False
    paths = expressions["input"].paths if "input" in expressions else [("event",)]
    return any(path[: len(held)] == held for path in paths for held in context.paths)


def _on_plan(plan: Plan) -> Iterator[str]:
    if (tokens := sum(map(tokens_of, plan.examples))) > EXAMPLE_TOKENS:
        cure = "Shorten them, or make them cases for `learn: {nearest: N}`"
        yield f"sends about {tokens:,} tokens of examples with every call. {cure}"
    if plan.samples_cannot_differ:
        yield "has `samples` at temperature 0, where calls agree whether they are right or not"
    attempts = plan.limits.attempts or 1
    if not plan.may_escalate and plan.escalation:
        yield "never escalates, since `learn` found no threshold for that model"
    elif plan.escalation and not (plan.escalates(attempts) or (plan.thresholds and attempts > 1)):
        yield f"never escalates, since `from_attempt` is beyond its limit of attempts, {attempts}"
    chosen = filter(None, (plan.target, plan.escalation))
    for target in dict.fromkeys(one for first in chosen for one in (first, *first.fallbacks)):
        if cause := why_no_schema(plan, target):
            yield f"sends no schema to {target}: {cause}"
