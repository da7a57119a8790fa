"""A data source's items from a CSV, JSON or YAML file. Ids stay text as written: 007 is not 7."""

import json
from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import AfterValidator

from worker.errors import DefinitionError, Problem
from worker.formats import datafiles
from worker.formats.expressions import Expression
from worker.formats.sections import RelativePath, Section
from worker.formats.strictjson import unique_keys
from worker.formats.tables import LineError, read_table
from worker.plugin import AgentFilter

MAX_SOURCE_BYTES = 64 * 1024 * 1024
_FILTER_NAMES = ("source", "id", "label")
_Filter = Annotated[str, AfterValidator(lambda text: Expression(text, _FILTER_NAMES).source)]
_Rows = Iterator[tuple[int | None, str, str]]  # line, id, label


class SourceSettings(Section):
    file: RelativePath | None = None
    """.csv, .tsv, .json, .yaml or .yml. Left out for a plugin's source that only gets a filter."""
    id: str = "id"
    """The column or key of the ids."""
    label: str = "label"
    agent_filter: _Filter | None = None
    """An expression over source, id and label. Agents see only the items for which it is true."""

    def filters(self) -> list[AgentFilter]:
        if self.agent_filter is None:
            return []
        holds = Expression(self.agent_filter, _FILTER_NAMES).evaluate
        return [lambda source, id, label: holds({"source": source, "id": id, "label": label})]


def read_items(content: bytes, name: str, settings: SourceSettings) -> dict[str, str]:
    """Raises DefinitionError. The ending of `name` picks the format."""
    items: dict[str, str] = {}
    try:
        if len(content) > MAX_SOURCE_BYTES:
            raise LineError(None, "the file is larger than the limit of 64 MiB.")
        is_table = name.lower().endswith((".csv", ".tsv", ".txt"))
        if not is_table and not name.lower().endswith((".json", ".yaml", ".yml")):
            raise LineError(None, "the file must end in .csv, .tsv, .json, .yaml or .yml.")
        rows = _table(content, settings) if is_table else _entries(content, name, settings)
        for line, id, label in rows:
            if not id or not label:
                missing = settings.label if id else settings.id
                raise LineError(line, f"this item has no '{missing}'.")
            # It looks like a space, so a filter written with a space must match it.
            label = label.replace("\N{NO-BREAK SPACE}", " ")
            if items.setdefault(id, label) != label:
                raise LineError(line, "this id stands further up too, with another label.")
        if not items:
            raise LineError(None, "the file holds no items.")
    except LineError as error:
        raise DefinitionError([Problem(name, error.line, error.message)]) from None
    return items


def _table(content: bytes, settings: SourceSettings) -> _Rows:
    wanted = [settings.id, settings.label]
    rows = read_table(content, wanted)
    line, header = next(rows)
    header = [cell.casefold() for cell in header]
    for name in wanted:
        if header.count(name.casefold()) > 1:
            raise LineError(line, f"two columns are named '{name}'.")
    columns = [header.index(name.casefold()) for name in wanted]
    for line, cells in rows:
        id, label = (cells[column] for column in columns)
        if [id.casefold(), label.casefold()] != [header[column] for column in columns]:
            yield line, id, label  # else it is the header again, as on a second page


def _entries(content: bytes, name: str, settings: SourceSettings) -> _Rows:
    file = datafiles.DataFile(name)
    try:  # the quick way, for JSON that has no mistake to place
        file.data = json.loads(
            content, parse_int=str, parse_float=str, object_pairs_hook=unique_keys
        )
    except (ValueError, RecursionError):
        file = datafiles.parse(content, name, MAX_SOURCE_BYTES)
        if file.repeated_keys:
            raise DefinitionError(file.repeated_keys) from None
        for at in file.spellings:
            if at:
                file.keep_as_text(at)
    if not isinstance(file.data, dict | list):
        raise LineError(1, "expected a list of items, or ids with their labels.")
    is_mapping = isinstance(file.data, dict)
    entries: Any = file.data.items() if isinstance(file.data, dict) else enumerate(file.data)
    for place, entry in entries:
        id, label = place if is_mapping else entry, entry
        if isinstance(entry, dict):
            id = entry.get(settings.id, place if is_mapping else None)
            label = entry.get(settings.label)
        line = file.lines.get((place,))
        for key, text in ((settings.id, id), (settings.label, label)):
            if not isinstance(text, str):
                where = place if is_mapping else place + 1
                raise LineError(line, f"item {where} needs text or a number as its '{key}'.")
        yield line, id.strip(), label.strip()
