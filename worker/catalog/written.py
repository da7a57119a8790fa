"""What a file means where it leaves something out, has a mistake, or has a number for text."""

import copy
from typing import Any

from pydantic import ValidationError

from worker.catalog.definition import IntentDefinition
from worker.checks.shapes import ShapeSpec
from worker.formats.datafiles import DataFile

_ANY_VALUE = ShapeSpec(kind="schema", schema={})


def shape_of(definition: IntentDefinition) -> ShapeSpec:
    is_open = definition.steps and "shape" not in definition.model_fields_set
    return _ANY_VALUE if is_open else definition.shape


def valid_part(data: dict[str, Any]) -> IntentDefinition:
    """The definition without its malformed keys, so that the rest can be checked too."""
    valid = copy.deepcopy(data)
    try:
        return IntentDefinition.model_validate(data)
    except ValidationError as error:
        for mistake in error.errors():
            match mistake["loc"]:
                case ("rules", int(index), *_):
                    valid["rules"][index] = {"required": True}  # later rules keep their places
                case (str(key), *_):
                    valid.pop(key, None)
    task = {} if valid.get("steps") else {"instruction": "-"}
    return IntentDefinition.model_validate({"name": "-"} | task | valid)


def keep_text_as_written(file: DataFile) -> None:
    """Unquoted numbers where only text can be meant: `version: 1.10`, a string `enum: [007]`."""
    file.keep_as_text(("version",))
    shape = file.data.get("shape") if isinstance(file.data, dict) else None
    if isinstance(shape, dict) and str(shape.get("type")).lower() == "string":
        for at in [at for at in file.spellings if at[:2] == ("shape", "enum")]:
            file.keep_as_text(at)
