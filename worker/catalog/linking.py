"""Gives each intent with `steps` the definitions that those name, all from one moment."""

import copy
from collections.abc import Callable, Iterable, Iterator

from worker.catalog.definition import IntentDefinition
from worker.catalog.intent import Intent
from worker.catalog.names import price_mistakes
from worker.catalog.snapshot import Snapshot
from worker.catalog.steps import CompiledStep
from worker.errors import DefinitionError, IntentNotFoundError, Problem
from worker.formats.datafiles import Location
from worker.redaction.settings import Redact
from worker.schema.nodes import Node


class _StepError(Exception):
    pass


def linked(
    intents: Iterable[Intent],
    problems: Iterable[Problem] = (),
    earlier: Callable[[Intent], Intent | None] = lambda _: None,
) -> Snapshot:
    """One whose steps have a problem gives way to what `earlier` has for it, with its own steps."""
    unlinked = Snapshot(intents, problems)
    if not any(intent.steps for intent in unlinked):
        return unlinked
    linker = _Linker(unlinked, earlier)
    found = [linker.in_service(intent) for intent in unlinked]
    return Snapshot(filter(None, found), (*unlinked.problems, *linker.problems))


def link_one(intent: Intent, snapshot: Snapshot) -> Intent:
    """For a definition that is in no catalog. Raises DefinitionError."""
    linker = _Linker(snapshot, lambda _: None)
    if found := linker.in_service(intent):
        return found
    raise DefinitionError(linker.problems)


class _Linker:
    def __init__(self, snapshot: Snapshot, earlier: Callable[[Intent], Intent | None]) -> None:
        self.problems: list[Problem] = []
        self._snapshot = snapshot
        self._earlier = earlier
        self._done: dict[Intent, Intent | None] = {}
        self._trail: list[Intent] = []

    def in_service(self, intent: Intent) -> Intent | None:
        if intent.links or not intent.steps:
            return intent
        if intent not in self._done:
            self._trail.append(intent)
            self._done[intent] = self._link(intent)
            self._trail.pop()
        return self._done[intent]

    def _link(self, intent: Intent) -> Intent | None:
        definition, links, mistakes = intent.describe(), [], list[tuple[Location, str]]()
        for index, step in enumerate(intent.steps.all):
            try:
                versions = tuple(_as_step(one, definition) for one in self._versions(step))
            except (IntentNotFoundError, _StepError) as error:
                mistakes.append((("steps", index, "intent"), str(error)))
                continue
            links.append(versions)
            mistakes += [(("steps", index, "intent"), m) for m in _misfits(intent, versions)]
            if len(versions) == 1 and not step.each:  # another version may have other keys
                schema = versions[0].shape.schema.document
                mistakes += intent.steps.key_mistakes(("steps", step.id), schema)
        if not mistakes:
            mistakes += _wrong_kinds(intent, [versions[0] for versions in links])
        if not mistakes:
            return intent.with_links(tuple(links))
        self.problems += dict.fromkeys(intent.problem(*mistake) for mistake in mistakes)
        earlier = self._earlier(intent)
        others = (one.catalog_key for one in self._snapshot if one is not intent)
        return self._switched(earlier) if earlier and earlier.catalog_key not in others else None

    def _switched(self, old: Intent) -> Intent:
        """`enabled` and `paused` work also on what is kept in service."""
        now = next((i for i in self._snapshot.versions(old.name) if i.version == old.version), old)
        links = tuple(tuple(map(self._switched, versions)) for versions in old.links)
        if (now.enabled, now.paused, links) == (old.enabled, old.paused, old.links):
            return old
        new = copy.copy(old)
        new.enabled, new.paused, new.links = now.enabled, now.paused, links
        return new

    def _versions(self, step: CompiledStep) -> Iterator[Intent]:
        """The one that requests get, and then those of rollouts."""
        usual = self._snapshot.find(step.name, step.version)
        others = () if step.version else self._snapshot.versions(step.name)
        rolling = [one for one in others if one.rollout != "stable" and one.enabled and one.share]
        for intent in dict.fromkeys((usual, *rolling)):
            if intent in self._trail:
                cycle = [*self._trail[self._trail.index(intent) :], intent]
                raise _StepError(f"the steps form a cycle: {' -> '.join(i.name for i in cycle)}.")
            if found := self.in_service(intent):
                yield found
            elif intent is usual:
                raise _StepError(f"{intent.name} has a problem with its own steps.")


def _misfits(outer: Intent, versions: tuple[Intent, ...]) -> Iterator[str]:
    for leaf in (leaf for version in versions for leaf in version.leaves):
        definition = leaf.describe()
        if outer.rollout == "shadow" and definition.tools:
            yield f"a shadow may not run {leaf.name}, whose tools would act a second time."
        yield from (cause for _, cause in price_mistakes(outer.describe(), definition, outer.scope))


def _wrong_kinds(outer: Intent, usual: list[Intent]) -> Iterator[tuple[Location, str]]:
    """A step's value that a later step could never take, which would show only once it is paid."""
    gives: dict[object, frozenset[str]] = {}
    for index, (step, intent) in enumerate(zip(outer.steps.all, usual, strict=True)):
        takes = Node(intent.describe().input).types
        takes |= {"integer", "number"} if takes & {"integer", "number"} else set()
        if step.input and (kinds := gives.get(step.input.keys)) and takes.isdisjoint(kinds):
            given, taken = (" or ".join(sorted(one)) for one in (kinds, takes))
            cause = f"this is of type {given}, and {intent.name} takes {taken}."
            cure = " `| join(' ')` makes one text of a list." * (given == "array")
            yield ("steps", index, "input"), cause + cure
        gives["steps", step.id] = frozenset({"array"} if step.each else intent.shape.types)


def _as_step(intent: Intent, outer: IntentDefinition) -> Intent:
    """With what the outer intent says for all its steps."""
    own = intent.describe()
    wanted = {
        "redact": _both(own.redact, outer.redact, intent.name),
        "pdf": "text" if outer.pdf == "text" else own.pdf,
        "memory": own.memory and outer.memory,
        "priority": outer.priority or own.priority,
    }
    changes = {key: value for key, value in wanted.items() if value != getattr(own, key)}
    if own.learn and "redact" in changes:
        raise _StepError(
            f"{intent.name} has learned from cases that were not redacted like this. "
            "Give it this `redact` too, and learn again."
        )
    if not changes:
        return intent
    changed = intent.with_keys(changes)
    if not intent.links:
        return changed
    links = (tuple(_as_step(one, changed.describe()) for one in step) for step in intent.links)
    return changed.with_links(tuple(links))


def _both(own: Redact | None, outer: Redact | None, name: str) -> Redact | None:
    if not (own and outer):
        return own or outer
    for key in own.patterns.keys() & outer.patterns.keys():
        if own.patterns[key] != outer.patterns[key]:
            raise _StepError(f"{name} redacts another pattern under the name '{key}'; rename one.")
    known = {one.lower() for one in own.detect}
    detect = [*own.detect, *(one for one in outer.detect if one.lower() not in known)]
    return Redact(detect=detect, patterns=own.patterns | outer.patterns)
