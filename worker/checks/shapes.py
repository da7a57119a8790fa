"""What an answer must look like, and the Python type that it becomes."""

import copy
import datetime
import re
from functools import lru_cache
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PydanticUserError, TypeAdapter, ValidationError, model_validator

from worker.checks.issues import MOST_PER_CHECK, Issue, pointer
from worker.checks.registries import TypeRegistry
from worker.checks.schemas import Schema, SchemaError
from worker.errors import ShapeMismatchError, UnknownNameError, hint
from worker.formats import strictjson
from worker.formats.sections import Lowered, Section
from worker.schema.nodes import Node
from worker.schema.places import Place
from worker.schema.plain import JSON_TYPES
from worker.sources.registry import DataSource, Items, Sources

MOST_LISTED = 500  # items of `enum_from` in a prompt; the model looks a longer list up
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,99}")
_PRIMITIVES: dict[str, dict[str, Any]] = {
    "string": {"type": "string"},
    "integer": {"type": "integer"},
    "number": {"type": "number"},
    "boolean": {"type": "boolean"},
    "date": {"type": "string", "format": "date"},
}
_KEYS = {
    "text": (),
    "primitive": ("type", "enum", "enum_from"),
    "python": ("type",),
    "schema": ("schema",),
}


class ShapeSpec(Section):
    kind: Annotated[Literal["text", "primitive", "python", "schema"], Lowered] = "text"
    type: str | None = None
    """For `primitive`: string, integer, number, boolean or date. For `python`: a type's name."""
    enum: list[Any] | None = Field(None, min_length=1)
    """For `primitive`: the only values allowed."""
    enum_from: str | None = None
    """For `primitive`: a data source, whose ids are the only values allowed."""
    json_schema: Any = Field(None, alias="schema")
    """For `schema`: a JSON Schema."""

    @model_validator(mode="after")
    def _keys_fit_kind(self) -> Self:
        given = self.model_dump(exclude_none=True, exclude={"kind"})
        for key in given:
            if key not in _KEYS[self.kind]:
                owner = next(kind for kind, keys in _KEYS.items() if key in keys)
                raise ValueError(f"'{key}' needs kind: {owner}, but the kind is {self.kind}")
        for key in _KEYS[self.kind][:1]:
            if key not in given:
                raise ValueError(f"kind: {self.kind} needs the key '{key}'")
        if self.enum_from and (self.enum or str(self.type).lower() not in ("string", "integer")):
            raise ValueError("enum_from goes with type: string or integer, and with no enum")
        return self


class Converter:
    """Turns checked JSON into one Python type."""

    def __init__(self, target: Any) -> None:
        self.target = target
        self.name: str = target.__name__ if isinstance(target, type) else str(target)
        self._adapter = TypeAdapter(target)
        self.root = Node(self._adapter.json_schema())

    def convert(self, value: Any) -> tuple[Any, list[Issue]]:
        try:
            return self._adapter.validate_json(strictjson.encode(value)), []
        except ValidationError as error:
            issues = []
            for mistake in error.errors()[:MOST_PER_CHECK]:
                path = pointer(mistake["loc"])
                cause = mistake["msg"].removeprefix("Value error, ").rstrip(".")
                message = f"{path.removeprefix('/') or 'The answer'}: {cause}."
                issues.append(Issue(source="shape", code="type", path=path, message=message))
            return None, issues


_converter = lru_cache(maxsize=512)(Converter)


class Shape:
    """Raises SchemaError, whose `at` is relative to the `shape` key."""

    def __init__(
        self, spec: ShapeSpec, types: TypeRegistry, sources: Sources | None = None
    ) -> None:
        self.kind = spec.kind
        self.source: DataSource | None = None
        self.items: Items | None = None  # set in what `current` returns
        self._current: Shape | None = None
        if spec.enum_from:
            try:
                self.source = (sources or Sources()).for_agents(spec.enum_from)
            except UnknownNameError as error:
                raise SchemaError(str(error), ("enum_from",)) from None
        self.enum = spec.enum
        self.converter: Converter | None = None
        self.label: str = f"{spec.kind} {spec.type}" if spec.type else spec.kind
        document = self._document(spec, types)
        try:
            self.schema = Schema(document)
        except SchemaError as error:
            raise SchemaError(str(error), ("schema", *error.at)) from None
        self.root = Place(document)
        self.types = self.root.types
        for index, option in enumerate(self.enum or ()):
            if not self.schema.accepts(option):
                message = f"{strictjson.brief(option)} is not of type {spec.type}."
                raise SchemaError(message, ("enum", index))

    def _document(self, spec: ShapeSpec, types: TypeRegistry) -> Any:
        name = spec.type or "string"
        if spec.kind == "schema":
            return spec.json_schema
        if spec.kind == "python":
            try:
                self.converter = _converter(types.resolve(name))
            except (UnknownNameError, PydanticUserError) as error:
                raise SchemaError(str(error), ("type",)) from None
            return self.converter.root.contents
        if name.lower() not in _PRIMITIVES:
            raise SchemaError(f"unknown type '{name}'.{hint(name, _PRIMITIVES)}", ("type",))
        if name.lower() == "date":
            self.converter = _converter(datetime.date)
        return _PRIMITIVES[name.lower()] | ({"enum": self.enum} if self.enum else {})

    def check(self, value: Any) -> list[Issue]:
        fits = self.schema.accepts(value)
        if self.source and self.items and not (fits and self.items.has(value)):
            # Without the value: it may be the id of an item that the filter hides.
            message = f"The answer must be the id of an item in {self.source.name}."
            return [Issue(source="shape", code="enum", path="", message=message)]
        return [] if fits else self.schema.issues(value, "shape", "The answer")

    def current(self) -> "Shape":
        """With the items that its data source shows now. A long list stays out of the schema."""
        if self.source is None or not self.source.loaded:
            return self
        items = self.source.items
        if self._current is None or self._current.items is not items:
            shape = copy.copy(self)
            shape.items, shape._current = items, None
            if len(items.visible) <= MOST_LISTED:
                shape.enum = list(items.visible)
                if self.types == {"integer"}:
                    shape.enum = [int(id) for id in items.visible if _INTEGER.fullmatch(id)]
                shape.schema = Schema(self.schema.document | {"enum": shape.enum})
            self._current = shape
        return self._current

    def converter_for(self, as_type: Any, intent: str) -> Converter:
        """Raises ShapeMismatchError where it is plain, before any call, that nothing would fit."""
        try:
            wanted = _converter(as_type)
            name, reason = wanted.name, self._mismatch(wanted)
        except (PydanticUserError, TypeError):
            name, reason = str(as_type), "that type cannot be built from JSON"
        if reason:
            raise ShapeMismatchError(
                f"{intent} has the shape '{self.label}', which cannot give {name}: {reason}."
            )
        return wanted

    def _mismatch(self, wanted: Converter) -> str | None:
        own = self.converter.target if self.converter else None
        theirs, ours = wanted.root.target.keywords, self.root.target.keywords
        if self.kind == "python" and "properties" in theirs:
            is_base = isinstance(wanted.target, type) and wanted.target in own.__mro__  # type: ignore[union-attr]
            return None if is_base else "it is another class"
        takes = wanted.root.types
        takes |= {"integer"} if "number" in takes else set()
        gives = self.types - {"null"}
        if self.types != JSON_TYPES and not gives <= takes:
            return f"the answer is of type {' or '.join(sorted(gives))}"
        if self.kind != "schema" and theirs.get("format") not in (None, ours.get("format")):
            return "the answer is not of that format"
        absent = set(theirs.get("required", ())) - set(ours.get("properties", ()))
        if absent and "properties" in ours:
            return f"the schema has no {', '.join(sorted(absent))}"
        return None
