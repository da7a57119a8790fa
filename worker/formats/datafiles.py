"""Reads YAML 1.2 and JSON files into JSON data, remembering where each value stood."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from worker.errors import DefinitionError, Problem
from worker.formats import strictjson

MAX_FILE_BYTES = 1024 * 1024
Location = tuple[str | int, ...]  # the keys and indexes that lead to a value

_WORDS = {"": None, "~": None} | {
    spelling: value
    for word, value in (("null", None), ("true", True), ("false", False))
    for spelling in (word, word.title(), word.upper())
}
_INTEGER = re.compile(r"[-+]?[0-9]+")
_BASED_INTEGER = re.compile(r"0o[0-7]{1,64}|0x[0-9a-fA-F]{1,64}")
_FRACTION = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_JSON_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*+"|[\[\]{}\n]|[^\s\[\]{}:,"]+')
_PLAIN_TAGS = {None, "!"} | {
    f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "bool", "null", "map", "seq")
}
_TOO_DEEP = f"nesting is deeper than the limit of {strictjson.MAX_DEPTH}"
_Events = Iterator[tuple[Any, int]]  # PyYAML's events, each with its line


@dataclass
class DataFile:
    source: str
    data: Any = None
    lines: dict[Location, int] = field(default_factory=dict)
    # How unquoted numbers and booleans were spelled, for keys that want text: 1.10 is not 1.1.
    spellings: dict[Location, str] = field(default_factory=dict)
    repeated_keys: list[Problem] = field(default_factory=list)

    def problem(self, at: Location, message: str) -> Problem:
        known = next((at[:n] for n in range(len(at), -1, -1) if at[:n] in self.lines), ())
        where = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in at)
        name = self.data.get("name") if isinstance(self.data, dict) else None
        return Problem(
            self.source,
            self.lines.get(known),
            f"{where.removeprefix('.')}: {message}" if at else message,
            name if isinstance(name, str) else None,
        )

    def keep_as_text(self, at: Location) -> bool:
        """Replace an unquoted scalar by its spelling. False if there is none at this place."""
        if at not in self.spellings:
            return False
        parent = self.data
        for step in at[:-1]:
            parent = parent[step]
        parent[at[-1]] = self.spellings[at]
        return True


def read_limited(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    """Enough of the file for `parse` to read it, or to see that it is too large."""
    with path.open("rb") as stream:
        return stream.read(limit + 1)


def parse(content: bytes, source: str, limit: int = MAX_FILE_BYTES) -> DataFile:
    """Raises DefinitionError. `source` names the file, and its ending picks JSON or YAML."""
    builder = _Builder(DataFile(source), limit)
    line: int | None
    try:
        if len(content) > limit:
            raise ValueError(f"the file is larger than the limit of {limit / 2**20:g} MiB")
        is_json = source.lower().endswith(".json")
        return builder.build(_json_events(content) if is_json else _yaml_events(content))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        cause = f"not valid YAML: {error.problem}"
        if "nesting depth" in cause:  # libyaml's scanner can meet its own, higher limit first
            cause = _TOO_DEEP
        elif error.context and error.context_mark:
            cause += f" ({error.context} from line {error.context_mark.line + 1})"
        lines = content.splitlines()[: line or 0]
        if b"\t" in b"".join(lines[-1:]):
            cause += ". This line holds a tab; YAML indents with spaces"
        elif "\u00a0".encode() in b"".join(lines[-2:]):
            cause += ". This line or the one above holds a no-break space; type a plain one"
    except (yaml.reader.ReaderError, UnicodeDecodeError) as error:
        position = error.start if isinstance(error, UnicodeDecodeError) else error.position
        line = content.count(b"\n", 0, position) + 1
        cause = f"not readable as text ({error.reason}); save the file as UTF-8"
    except json.JSONDecodeError as error:
        line, cause = error.lineno, f"not valid JSON: {error.msg} (column {error.colno})"
    except RecursionError:
        line, cause = 1, _TOO_DEEP
    except ValueError as error:
        line, cause = builder.line, str(error)
    raise DefinitionError([Problem(source, line, f"{cause}.")])


def _yaml_events(content: bytes) -> _Events:
    # Events, not PyYAML's own composer: that one speaks YAML 1.1 and recurses without a limit.
    for event in yaml.parse(content, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
        if isinstance(event, yaml.NodeEvent | yaml.CollectionEndEvent):
            yield event, event.start_mark.line + 1 if event.start_mark else 1


def _json_events(content: bytes) -> _Events:
    text = content.decode(json.detect_encoding(content))
    json.loads(text, parse_int=str)
    line = 1
    for token in _JSON_TOKEN.findall(text):
        if token == "\n":
            line += 1
        elif token in "{[":
            start = yaml.MappingStartEvent if token == "{" else yaml.SequenceStartEvent
            yield start(None, None, True), line
        elif token in "}]":
            yield yaml.SequenceEndEvent(), line
        elif token.startswith('"'):
            yield yaml.ScalarEvent(None, None, (False, True), strictjson.loads(token)), line
        elif token.endswith(("NaN", "Infinity")):
            raise ValueError(f"{token} is not a JSON number")
        else:
            yield yaml.ScalarEvent(None, None, (True, False), token), line


def _resolve(text: str) -> Any:
    if text in _WORDS:
        return _WORDS[text]
    if _INTEGER.fullmatch(text):
        return strictjson.read_integer(text)
    if _BASED_INTEGER.fullmatch(text):
        return int(text, 0)
    return strictjson.read_fraction(text) if _FRACTION.fullmatch(text) else text


class _Builder:
    def __init__(self, file: DataFile, limit: int) -> None:
        self.line = 1
        self._file = file
        self._limit = limit
        self._anchors: dict[str, list[tuple[Any, int]]] = {}

    def build(self, events: _Events) -> DataFile:
        events = self._expanded(self._measured(events))
        for event, self.line in events:
            if isinstance(event, yaml.ScalarEvent) and not event.value:  # an empty document
                continue
            if self._file.data is not None:
                raise ValueError("a second document starts here; keep one in each file")
            self._file.lines[()] = self.line
            self._file.data = self._value(event, events, ())
        return self._file

    def _measured(self, events: _Events) -> _Events:
        """The same events, once it is known, without expanding any alias, that they fit."""
        kept = []
        anchors: dict[str, int] = {}
        opened: list[tuple[str | None, int]] = []  # each open node's anchor, and the size before it
        size = 0
        for event, self.line in events:
            kept.append((event, self.line))
            if isinstance(event, yaml.AliasEvent):
                if event.anchor not in anchors:
                    raise ValueError(f"the alias *{event.anchor} has no finished anchor above")
                size += anchors[event.anchor]
            else:
                if not isinstance(event, yaml.CollectionEndEvent):
                    opened.append((event.anchor, size))
                size += 1 + len(getattr(event, "value", ""))
                if not isinstance(event, yaml.CollectionStartEvent):
                    anchor, before = opened.pop()
                    if anchor:
                        anchors[anchor] = size - before
            if len(opened) > strictjson.MAX_DEPTH:
                raise ValueError(_TOO_DEEP)
            if size > self._limit:
                limit = f"{self._limit / 2**20:g} MiB"
                raise ValueError(f"with its aliases expanded the file passes the limit of {limit}")
        return iter(kept)

    def _expanded(self, events: _Events) -> _Events:
        """The events with each alias replaced by what its anchor marked."""
        recording: list[tuple[str, int, list[tuple[Any, int]]]] = []
        depth = 0
        for original, self.line in events:
            replay = [(original, self.line)]
            if isinstance(original, yaml.AliasEvent):
                replay = self._anchors[original.anchor or ""]
            elif anchor := getattr(original, "anchor", None):
                recording.append((anchor, depth, []))
            for event, line in replay:
                depth += isinstance(event, yaml.CollectionStartEvent)
                depth -= isinstance(event, yaml.CollectionEndEvent)
                if depth > strictjson.MAX_DEPTH:
                    raise ValueError(_TOO_DEEP)
                for _, _, recorded in recording:
                    recorded.append((event, line))
                while recording and recording[-1][1] == depth:
                    name, _, self._anchors[name] = recording.pop()
                yield event, line

    def _value(self, event: Any, events: _Events, at: Location) -> Any:
        if event.tag not in _PLAIN_TAGS:
            raise ValueError(f"the tag {event.tag} is not supported; quote text that starts with !")
        if isinstance(event, yaml.MappingStartEvent):
            return self._mapping(events, at)
        if isinstance(event, yaml.SequenceStartEvent):
            items: list[Any] = []
            for item, line in events:
                if isinstance(item, yaml.CollectionEndEvent):
                    break
                self._file.lines[*at, len(items)] = line
                items.append(self._value(item, events, (*at, len(items))))
            return items
        typed = not event.tag.endswith(("str", "!")) if event.tag else event.implicit[0]
        value = _resolve(event.value) if typed else event.value
        if value is None or isinstance(value, str):
            self._file.spellings.pop(at, None)  # of a merged key that this one overrides
        else:
            self._file.spellings[at] = event.value
        return value

    def _mapping(self, events: _Events, at: Location) -> dict[str, Any]:
        members: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key, line in events:
            if isinstance(key, yaml.CollectionEndEvent):
                break
            if not isinstance(key, yaml.ScalarEvent):
                raise ValueError("a key must be text; put quotes around a value that starts with {")
            if key.value == "<<" and key.implicit[0]:
                bases = self._value(next(events)[0], events, at if not members else (*at, "<<"))
                for base in bases if isinstance(bases, list) else [bases]:
                    if not isinstance(base, dict):
                        raise ValueError("<< merges mappings only")
                    merged = base | merged
                continue
            here = (*at, key.value)
            if key.value in members:
                cause = f"the key '{key.value}' is repeated (see line {self._file.lines[here]})."
                self._file.repeated_keys.append(Problem(self._file.source, line, cause))
            self._file.lines[here] = line
            members[key.value] = self._value(next(events)[0], events, here)
        return merged | members
