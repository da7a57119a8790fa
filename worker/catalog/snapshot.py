"""The intents at one moment, and which version a request gets."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Protocol, runtime_checkable

from worker.catalog.definition import IntentDefinition
from worker.catalog.intent import Intent
from worker.errors import IntentDisabledError, IntentNotFoundError, Problem, close_names


def natural_order(version: str) -> list[tuple[int, int, str]]:
    """2 comes before 10, and 1.9 before 1.10."""
    parts = re.findall(r"[0-9]+|[^0-9]+", version)
    return [(0, int(p), p) if p[0] in "0123456789" else (1, 0, p.casefold()) for p in parts]


class Snapshot:
    """Never changes: a request keeps the definition that it started with."""

    def __init__(self, intents: Iterable[Intent] = (), problems: Iterable[Problem] = ()) -> None:
        self._problems = tuple(problems)
        self._versions: dict[str, list[Intent]] = {}  # highest first
        for intent in sorted(intents, key=lambda one: natural_order(one.version), reverse=True):
            self._versions.setdefault(intent.name.lower(), []).append(intent)
        self._stable = {  # the version that requests get, where no rollout has a say
            name: default
            for name, versions in self._versions.items()
            if all(intent.rollout == "stable" for intent in versions)
            and (default := self.find(name)).enabled
        }
        self.has_shadows = any(intent.rollout == "shadow" for intent in self)

    @property
    def problems(self) -> tuple[Problem, ...]:
        return self._problems

    def __iter__(self) -> Iterator[Intent]:
        for name in sorted(self._versions):
            yield from reversed(self._versions[name])

    def __len__(self) -> int:
        return sum(map(len, self._versions.values()))

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and name.lower() in self._versions

    def versions(self, name: str) -> tuple[Intent, ...]:
        """Highest first."""
        return tuple(self._versions.get(name.lower(), ()))

    def find(
        self, name: str, version: str | None = None, may_run: Callable[[str], bool] | None = None
    ) -> Intent:
        """That version, else the one that requests get, else the highest; enabled or not.

        Raises IntentNotFoundError, which suggests only names that `may_run` lets through.
        """
        versions = self._versions.get(name.lower(), [])
        for intent in versions:
            is_default = intent.enabled and intent.rollout == "stable"
            if is_default if version is None else intent.version == version:
                return intent
        if versions and version is None:
            return next((intent for intent in versions if intent.rollout == "stable"), versions[0])
        raise self._not_found(name, version, may_run or (lambda _: True))

    def resolve(
        self,
        name: str,
        version: str | None = None,
        may_run: Callable[[str], bool] | None = None,
        key: bytes | str | None = None,
    ) -> Intent:
        """What a request runs. `key` is what a canary's share is taken by.

        Raises IntentNotFoundError or IntentDisabledError.
        """
        if version is None and (stable := self._stable.get(name.lower())):
            return stable
        for canary in self._versions.get(name.lower(), ()) if version is None else ():
            if canary.rollout == "canary" and key is not None and canary.takes(key):
                return canary
        intent = self.find(name, version, may_run)
        if not intent.enabled:
            raise IntentDisabledError(f"{intent.name} version {intent.version} is disabled.")
        if version is None and intent.rollout != "stable":
            raise IntentDisabledError(f"{intent.name} has no version without a `rollout`.")
        return intent

    def shadows(self, name: str, key: bytes | str) -> list[Intent]:
        versions = self._versions.get(name.lower(), ())
        return [v for v in versions if v.rollout == "shadow" and not v.paused and v.takes(key)]

    def state(self, intent: Intent) -> str:
        """Which requests get this version, in a word or two."""
        if not intent.enabled:
            return "disabled"
        if intent.paused:
            return "paused"
        if intent.rollout != "stable":
            return f"{intent.rollout} {intent.share:g}%"
        return "default" if self.find(intent.name) is intent else "on request"

    def describe(self, name: str, version: str | None = None) -> IntentDefinition:
        """A copy to edit."""
        return self.find(name, version).describe()

    def _not_found(
        self, name: str, version: str | None, may_run: Callable[[str], bool]
    ) -> IntentNotFoundError:
        close: list[str] = []
        if versions := self._versions.get(name.lower()):
            known = ", ".join(intent.version for intent in reversed(versions))
            message = f"{versions[0].name} has no version '{version}'. It has: {known}."
        else:
            names = [versions[0].name for versions in self._versions.values()]
            close = close_names(name, filter(may_run, names))
            message = f"There is no intent '{name[:200]}'."
            message += f" Did you mean {' or '.join(close)}?" if close else ""
        related = [p for p in self._problems if may_run(name) and _mentions(p, name)]
        if related:
            message += f" It may have failed to load: {' '.join(map(str, related[:3]))}"
        return IntentNotFoundError(message, close, related)


def find_if_any(snapshot: Snapshot, name: str | None) -> Intent | None:
    return snapshot.find(name) if name and name in snapshot else None


def _mentions(problem: Problem, name: str) -> bool:
    if problem.name:
        return problem.name.lower() == name.lower()
    letters, path = (re.sub(r"[\W_]", "", text.lower()) for text in (name, problem.source))
    return bool(letters) and letters in path


@runtime_checkable
class Catalog(Protocol):
    """Where definitions come from. Anything with these three members can serve a runtime."""

    @property
    def snapshot(self) -> Snapshot: ...

    @property
    def problems(self) -> tuple[Problem, ...]: ...

    def subscribe(self, callback: Callable[[Snapshot], object]) -> Callable[[], None]:
        """Calls back, from any thread, with each new snapshot. Returns the way to unsubscribe."""
        ...
