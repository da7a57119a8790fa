"""What an answer must look like, and the Python type that it becomes."""

import copy
import datetime
from functools import lru_cache
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import Field, PydanticUserError, model_validator

from worker.checks import choices
from worker.checks.issues import Issue
from worker.checks.python_types import Converter
from worker.checks.registries import TypeRegistry
from worker.checks.schemas import Schema, SchemaError
from worker.checks.wrappers import WrapperCheck
from worker.errors import ShapeMismatchError, UnknownNameError, hint
from worker.formats import strictjson
from worker.formats.datafiles import Location
from worker.formats.sections import Lowered, Section
from worker.schema.places import Place
from worker.schema.plain import JSON_TYPES
from worker.sources.registry import DataSource, Items, Sources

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


_converter = lru_cache(maxsize=512)(Converter)


class Choice(NamedTuple):
    """A data source that a shape takes ids from, as it is now."""

    source: DataSource
    items: Items
    ids: list[Any] | None  # None where the list is too long to show
    fields: list[str]  # empty where the ids are the answer itself


class Shape:
    """Raises SchemaError, whose `at` is relative to the `shape` key.

    Without `sources`, the names of data sources are not looked up, and ids are not checked.
    """

    def __init__(
        self, spec: ShapeSpec, types: TypeRegistry, sources: Sources | None = None
    ) -> None:
        self.kind = spec.kind
        self.sources: list[DataSource] = []
        self.source: DataSource | None = None  # of a primitive
        # These two are set in what `current` returns.
        self.choices: list[Choice] = []
        self.items: Items | None = None  # of a primitive
        self._current: Shape | None = None
        self.enum = spec.enum
        self.converter: Converter | None = None
        self.label: str = f"{spec.kind} {spec.type}" if spec.type else spec.kind
        document = self._document(spec, types)
        self._python = self.converter if spec.kind == "python" else None
        self._judged_by = self._python.accepted if self._python else document
        try:
            self.schema = self._with_ids = Schema(document, self._judged_by)
        except SchemaError as error:
            raise SchemaError(str(error), ("schema", *error.at)) from None
        if spec.enum_from and sources:
            self.source = self._add_source(spec.enum_from, sources, ("enum_from",))
        for at, schema in choices.uses(document):
            place = ("type",) if self._python else ("schema", *at)
            if mistake := choices.mistake(schema):
                raise SchemaError(mistake, place)
            if sources:
                self._add_source(schema[choices.KEYWORD], sources, place)
        self._wrappers = WrapperCheck(self._judged_by)
        self._has_other_names = bool(self._python and self._python.has_other_names)
        self.root = Place.of(document)
        self.types = self.root.types
        for index, option in enumerate(self.enum or ()):
            if not self.schema.accepts(option):
                message = f"{strictjson.brief(option)} is not of type {spec.type}."
                raise SchemaError(message, ("enum", index))

    @property
    def awaits_items(self) -> bool:
        """Whether a data source that is part of its schema has not been loaded yet."""
        return not all(source.loaded for source in self.sources)

    def _add_source(self, name: str, sources: Sources, at: Location) -> DataSource:
        try:
            source = sources.for_agents(name)
        except UnknownNameError as error:
            raise SchemaError(str(error), at) from None
        self.sources += [source] * (source not in self.sources)
        return source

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

    def as_shown(self, value: Any) -> Any:
        """In place: the other spellings that a Python type takes, as its schema has them."""
        return self._python.as_shown(value) if self._python else value

    def check_fitting(self, value: Any) -> list[Issue]:
        """For a value that `schema` accepts. It may be respelt, as by `as_shown`."""
        if self._has_other_names:
            return self.check(self.as_shown(value))
        if self.sources:
            return self.check(value)
        return self._wrappers.issues(value) if self._wrappers.is_needed else []

    def check(self, value: Any) -> list[Issue]:
        fits = self._with_ids.accepts(value)
        if self.source and self.items and not (fits and self.items.has(value)):
            # Without the value: it may be the id of an item that the filter hides.
            message = f"The answer must be the id of an item in {self.source.name}."
            return [Issue(source="shape", code="enum", path="", message=message)]
        if not fits:
            return self._with_ids.issues(value, "shape", "The answer")
        return self._wrappers.issues(value)

    def current(self) -> "Shape":
        """With the items that its data sources show now. A long list stays out of the schema."""
        if not self.sources:
            return self
        now = {source: source.items for source in self.sources if source.loaded}
        shape = self._current
        if shape is None or {one.source: one.items for one in shape.choices} != now:
            shape = self._current = self._with_items(now)
        return shape

    def _with_items(self, now: dict[DataSource, Items]) -> "Shape":
        shape, document = copy.copy(self), self.schema.document
        shape._current, shape.choices = None, []
        by_name = {source.name.casefold(): items for source, items in now.items()}
        if self.source:
            document = document | {choices.KEYWORD: self.source.name}
        for source, items in now.items():
            name = source.name.casefold()
            uses = [
                one for _, one in choices.uses(document) if one[choices.KEYWORD].casefold() == name
            ]
            ids = max((choices.ids(one, items) for one in uses), key=lambda ids: len(ids or ()))
            shape.choices.append(Choice(source, items, ids, choices.fields(document, name)))
            if self.source:
                shape.items, shape.enum = items, ids
        judged_by = self._python and choices.with_enums(self._judged_by, by_name)
        shape.schema = Schema(choices.with_enums(document, by_name), judged_by)
        if not self.source:
            shape._with_ids = Schema(self._judged_by, keywords=choices.keyword(by_name))
        return shape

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
        theirs, ours = wanted.root.target.keywords, self.root.nodes[0].target.keywords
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
