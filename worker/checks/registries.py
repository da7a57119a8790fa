"""The code that an intent may name: types and validators. A file can never cause an import."""

import asyncio
import contextvars
import copy
import dataclasses
import inspect
import threading
from collections import ChainMap
from collections.abc import Awaitable, Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self, TypeVar

from pydantic import BaseModel

from worker.concurrency.listeners import Listeners
from worker.errors import UnknownNameError, hint

Findings = Iterable[str] | str | None
Validator = Callable[[Any], Findings | Awaitable[Findings]]
T = TypeVar("T", bound=type)
V = TypeVar("V", bound=Validator)
# Not the loop's own few threads: stuck validators would keep host names from being looked up.
_THREADS = ThreadPoolExecutor(64, "validator")


def _full_name(kind: type) -> str:
    return f"{kind.__module__}.{kind.__qualname__}"


class TypeRegistry:
    """Pydantic models and dataclasses by alias, full name or simple name, ignoring case."""

    def __init__(self, types: Iterable[type] = ()) -> None:
        self.changes: Listeners[None] = Listeners()
        self._lock = threading.Lock()
        self._types: ChainMap[str, type] = ChainMap()
        self._aliases: ChainMap[str, type] = ChainMap()
        for kind in types:
            self.register(kind)

    def overlay(self) -> Self:
        """A registry that has all of this one's, and keeps its own additions to itself."""
        overlay = copy.copy(self)
        overlay._types, overlay._aliases = self._types.new_child(), self._aliases.new_child()
        return overlay

    def register(self, kind: T, alias: str | None = None) -> T:
        is_class = isinstance(kind, type)
        if not (is_class and (issubclass(kind, BaseModel) or dataclasses.is_dataclass(kind))):
            raise TypeError(f"{kind!r} is neither a pydantic model nor a dataclass.")
        with self._lock:
            self._types[_full_name(kind).casefold()] = kind
            if alias:
                self._aliases[alias.casefold()] = kind
        self.changes.notify(None)
        return kind

    def resolve(self, name: str) -> type:
        folded = name.casefold()
        with self._lock:
            if found := self._aliases.get(folded) or self._types.get(folded):
                return found
            kinds, aliases = list(self._types.values()), list(self._aliases)
        matches = [kind for kind in kinds if kind.__name__.casefold() == folded]
        if len(matches) == 1:
            return matches[0]
        if matches:
            choices = " or ".join(sorted(map(_full_name, matches)))
            raise UnknownNameError(f"the type name '{name}' is ambiguous: write {choices}.")
        known = [kind.__name__ for kind in kinds] + aliases
        raise UnknownNameError(f"unknown type '{name}'.{hint(name, known)}")


class ValidatorRegistry:
    """Functions, sync or async, that take the typed value and return a message per problem."""

    def __init__(self, validators: Mapping[str, Validator] | None = None) -> None:
        self.changes: Listeners[None] = Listeners()
        self._lock = threading.Lock()
        self._validators: ChainMap[str, tuple[str, Validator]] = ChainMap()
        for name, validator in (validators or {}).items():
            self.register(name, validator)

    def overlay(self) -> Self:
        """As `TypeRegistry.overlay`."""
        overlay = copy.copy(self)
        overlay._validators = self._validators.new_child()
        return overlay

    def register(self, name: str, validator: V) -> V:
        if not callable(validator):
            raise TypeError(f"The validator '{name}' is not callable.")
        with self._lock:
            self._validators[name.casefold()] = name, validator
        self.changes.notify(None)
        return validator

    def resolve(self, name: str) -> Validator:
        with self._lock:
            if found := self._validators.get(name.casefold()):
                return found[1]
            known = [registered for registered, _ in self._validators.values()]
        raise UnknownNameError(f"unknown validator '{name}'.{hint(name, known)}")


def _messages(findings: Any) -> list[str]:
    if findings is None or isinstance(findings, str):
        return [findings] if findings else []
    if not isinstance(findings, Iterable):  # True or False: either guess could pass a bad answer
        raise TypeError(f"it returned {type(findings).__name__}, not one message per problem")
    return [str(message) for message in findings]


async def run_validator(validator: Validator, value: Any) -> list[str]:
    """Plain functions run in a thread, so that a slow one does not stall other requests."""

    def call() -> Any:
        try:
            findings = validator(value)
        except StopIteration as error:  # a future cannot hold this one, and would never end
            raise RuntimeError("the validator raised StopIteration") from error
        return findings if inspect.isawaitable(findings) else _messages(findings)

    if inspect.iscoroutinefunction(validator):
        return _messages(await validator(value))
    context = contextvars.copy_context()
    findings = await asyncio.get_running_loop().run_in_executor(_THREADS, context.run, call)
    return _messages(await findings if inspect.isawaitable(findings) else findings)
