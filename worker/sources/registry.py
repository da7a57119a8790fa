"""Lists of id and label, and the part of each that agents may read."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from worker.concurrency.listeners import Listeners
from worker.errors import UnknownNameError, hint
from worker.formats.strictjson import encodable
from worker.plugin import AgentFilter, SourceItems

log = logging.getLogger(__name__)
_PAGE_SIZE = 50


class Items:
    """Never changes. Whatever is shown to a model or an agent comes from `visible` alone."""

    def __init__(self, everything: dict[str, str], visible: dict[str, str]) -> None:
        self.everything = everything
        self.visible = visible
        self._searchable = [f"{id}\n{label}".casefold() for id, label in visible.items()]
        self._ids = list(visible)

    def has(self, value: Any) -> bool:
        return type(value) in (str, int) and str(value) in self.visible

    def page(self, search: str = "", offset: int = 0) -> dict[str, Any]:
        ids = self._matching(search) if search.strip() else self._ids
        end = offset + _PAGE_SIZE
        return {
            "items": [{"id": id, "label": self.visible[id]} for id in ids[offset:end]],
            "total": len(ids),
            "next_offset": end if end < len(ids) else None,
        }

    def _matching(self, search: str) -> list[str]:
        """Ids of the items with every word, an exact match first; failing that, with any word."""
        phrase, texts = search.casefold().strip(), self._searchable
        words = phrase.split()[:8]
        found: Iterable[int] = range(len(texts))
        for word in words:
            found = [n for n in found if word in texts[n]]
        if not found and len(words) > 1:  # "Gold tier" should find "Gold"
            found = sorted({n for word in words for n, text in enumerate(texts) if word in text})
        first, last = f"{phrase}\n", f"\n{phrase}"
        exact = [n for n in found if texts[n].startswith(first) or texts[n].endswith(last)]
        return [self._ids[n] for n in dict.fromkeys([*exact, *found])]


class DataSource:
    def __init__(self, name: str, origin: str) -> None:
        self.name = name
        self.origin = origin
        self.filters: list[AgentFilter] = []
        self.items = Items({}, {})
        self.loaded = False  # a plugin's may have to wait for the network
        self.problem: str | None = None  # why the last good items are still in use

    def store(self, given: SourceItems) -> None:
        """Raises ValueError for an id with two labels."""
        everything: dict[str, str] = {}
        for id, label in given.items() if isinstance(given, Mapping) else given:
            id, label = encodable(str(id)), encodable(str(label))
            if everything.setdefault(id, label) != label:
                raise ValueError("one id has two different labels")
        errors: list[str] = []
        visible = {id: text for id, text in everything.items() if self._allows(id, text, errors)}
        if errors:
            found = {"source": self.name, "hidden": len(errors), "error": errors[0]}
            log.warning("agent_filter_raised", extra=found)
        self.items, self.loaded, self.problem = Items(everything, visible), True, None

    def _allows(self, id: str, label: str, errors: list[str]) -> bool:
        try:
            for may_read in self.filters:
                verdict = may_read(self.name, id, label)
                if hasattr(verdict, "__await__"):  # it would count as true without having run
                    getattr(verdict, "close", bool)()
                    raise TypeError
                if not verdict:
                    return False
        except Exception as error:
            errors.append(type(error).__name__)
            return False
        return True


class Sources:
    def __init__(self, agents_may_read: bool = True) -> None:
        self.agents_may_read = agents_may_read
        self.changes: Listeners[DataSource] = Listeners()
        self._sources: dict[str, DataSource] = {}

    def __iter__(self) -> Iterator[DataSource]:
        return iter(self._sources.values())

    def add(self, source: DataSource) -> DataSource:
        """Raises ValueError if the name is taken."""
        first = self._sources.setdefault(source.name.casefold(), source)
        if first is not source:
            raise ValueError(f"the data source '{source.name}' also comes from {first.origin}")
        return source

    def resolve(self, name: str) -> DataSource:
        if source := self._sources.get(name.casefold()):
            return source
        known = [source.name for source in self]
        raise UnknownNameError(f"unknown data source '{name[:200]}'.{hint(name, known)}")

    def for_agents(self, name: str) -> DataSource:
        """For uses that show items to a model or an agent."""
        if not self.agents_may_read:
            raise UnknownNameError("`agents.data_source_items: false` keeps all items from agents.")
        return self.resolve(name)
