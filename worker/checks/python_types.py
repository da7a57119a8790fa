"""A Python type as an answer's shape. It accepts more than the schema that pydantic writes."""

import copy
import re
from contextlib import suppress
from decimal import Decimal
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic.json_schema import GenerateJsonSchema

from worker.checks.issues import MOST_PER_CHECK, Issue, pointer
from worker.formats import strictjson
from worker.schema.nodes import Node
from worker.schema.places import Place
from worker.schema.plain import Json, subschemas

_NAMES, _SECONDS, _SET, _DECIMAL = "x-other-names", "x-seconds", "x-set", "x-decimal"


class _AsAccepted(GenerateJsonSchema):
    """Leaves the reading of text to the type, and notes what else it takes for a value."""

    def datetime_schema(self, schema: Any) -> Json:
        # Bare digits would pass as seconds since 1970.
        return {"type": "string", "pattern": r"^\d{4}-\d\d-\d\d"}

    def time_schema(self, schema: Any) -> Json:
        return {"type": "string"}

    date_schema = datetime_schema
    uuid_schema = url_schema = multi_host_url_schema = time_schema

    def str_schema(self, schema: Any) -> Json:
        made = super().str_schema(schema)
        if re.search(r"\\[wWb]", made.get("pattern", "")):  # in JSON Schema, these know only ASCII
            del made["pattern"]
        return made

    def timedelta_schema(self, schema: Any) -> Json:
        return {"type": "string", _SECONDS: True}

    def decimal_schema(self, schema: Any) -> Json:
        return {"type": ["number", "string"], _DECIMAL: True}

    def set_schema(self, schema: Any) -> Json:
        return super().set_schema(schema) | {_SET: True}

    def frozenset_schema(self, schema: Any) -> Json:
        return super().frozenset_schema(schema) | {_SET: True}

    def model_fields_schema(self, schema: Any) -> Json:
        return self._with_names(super().model_fields_schema(schema), schema["fields"])

    def typed_dict_schema(self, schema: Any) -> Json:
        return self._with_names(super().typed_dict_schema(schema), schema["fields"])

    def dataclass_args_schema(self, schema: Any) -> Json:
        fields = {field["name"]: field for field in schema["fields"]}
        return self._with_names(super().dataclass_args_schema(schema), fields)

    def _with_names(self, made: Json, fields: Json) -> Json:
        others: dict[str, str] = {}
        for name, field in fields.items():
            alias = field.get("validation_alias", name)
            paths = [[alias]] if isinstance(alias, str) else alias
            names = [path[0] for path in paths if isinstance(path, list) and len(path) == 1]
            names += [name] * bool(self._config.validate_by_name or self._config.populate_by_name)
            others |= {other: names[0] for other in names[1:] if other != names[0]}
        return made | {_NAMES: others} if others else made


class Converter:
    """Turns checked JSON into one Python type."""

    def __init__(self, target: Any) -> None:
        self.target = target
        self.name: str = target.__name__ if isinstance(target, type) else str(target)
        self._adapter = TypeAdapter(target)
        self.root = Node(self._adapter.json_schema())
        self.accepted = self._adapter.json_schema(schema_generator=_AsAccepted)
        notes = {key for _, schema in subschemas(self.accepted) for key in schema}
        self.has_other_names, self.has_decimals = _NAMES in notes, _DECIMAL in notes
        self._place = Place.of(self.accepted)

    def as_shown(self, value: Any) -> Any:
        """Respells, in place, what the type takes as the schema has it, where rules look for it."""
        for _, place, held in self._place.containers(value):
            if isinstance(held, list) and 0 < len(place.each(_SET)) == len(place.each("items")):
                held[:] = {strictjson.identity(item): item for item in held}.values()
            for names in place.each(_NAMES) if isinstance(held, dict) else ():
                for other, shown in names.items():
                    if other in held and other not in place.keys and shown not in held:
                        held[shown] = held.pop(other)
            for step, member in _members(held):
                if type(member) in (int, float) and _only(place.below(step), _SECONDS):
                    held[step] = f"{'-' * (member < 0)}PT{abs(strictjson.exact(member))}S"
        return value

    def with_numbers(self, value: Any) -> Any:
        """A copy of a value that converts, in which each Decimal given as text is a number."""
        value = copy.deepcopy(value)
        for _, place, held in self._place.containers(value):
            for step, member in _members(held):
                if isinstance(member, str) and _only(place.below(step), _DECIMAL):
                    with suppress(ArithmeticError):
                        number = Decimal(member)
                        held[step] = number if number.is_finite() else member
        return value

    def convert(self, value: Any) -> tuple[Any, list[Issue]]:
        try:
            return self._adapter.validate_json(strictjson.encode(value)), []
        except ValidationError as error:
            issues = []
            for mistake in error.errors()[:MOST_PER_CHECK]:
                path = pointer(_place(value, mistake["loc"], mistake["type"] == "missing"))
                cause = mistake["msg"].removeprefix("Value error, ").rstrip(".")
                message = f"{path.removeprefix('/') or 'The answer'}: {cause}."
                issues.append(Issue(source="shape", code="type", path=path, message=message))
            return None, issues


def _members(held: Any) -> list[tuple[Any, Any]]:
    return list(held.items() if isinstance(held, dict) else enumerate(held))


def _only(place: Place, note: str) -> bool:
    """Whether every type that may stand here, other than None, has this note."""
    return 0 < len(place.each(note)) == sum(kind != "null" for kind in place.each("type"))


def _place(value: Any, steps: tuple[Any, ...], is_missing: bool) -> list[Any]:
    """Without the names of a union's branches, which pydantic puts among the keys."""
    place = []
    for step in steps[:-1] if is_missing else steps:
        is_index = isinstance(value, list) and isinstance(step, int) and step < len(value)
        if is_index or (isinstance(value, dict) and step in value):
            place.append(step)
            value = value[step]
    return place + list(steps[-1:]) * is_missing
