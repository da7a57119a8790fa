"""JSON Schemas of the intent file and the configuration, for editors.

`python -m worker.editor_schemas schemas` writes them.
"""

import json
import sys
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema

from worker.app.settings import Settings
from worker.catalog.definition import IntentDefinition, OrMapping
from worker.formats.sections import Lowered, OneOrMany, Uppered

_TEXT = ["string", "number", "boolean"]  # unquoted, the last two are kept as they were spelled


class _AsWritten(GenerateJsonSchema):
    """Describes what a file may hold, which is more than what the models end up with."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def str_schema(self, schema: Any) -> dict[str, Any]:
        return super().str_schema(schema) | {"type": _TEXT}

    def function_before_schema(self, schema: Any) -> dict[str, Any]:
        inner = super().function_before_schema(schema)
        function = schema["function"]["function"]
        if function is OneOrMany.func:
            return {"anyOf": [inner, {"type": "string"}]}
        if function is OrMapping.func:
            return {"anyOf": [inner, {"type": "object"}]}
        if function in (Lowered.func, Uppered.func) and "enum" in inner:
            # The enum is what an editor offers; the pattern lets the other cases pass.
            words = "|".join(map(_in_any_case, inner["enum"]))
            return {"anyOf": [inner, {"type": "string", "pattern": f"^({words})$"}]}
        return inner

    def default_schema(self, schema: Any) -> dict[str, Any]:
        inner = super().default_schema(schema)
        if "default_factory" in schema or schema.get("default") == "":  # may be left blank
            return {"anyOf": [inner, {"type": "null"}]}
        return inner


def _in_any_case(word: str) -> str:
    return "".join(f"[{c.lower()}{c.upper()}]" if c.isalpha() else c for c in word)


def _schema(model: type[BaseModel], title: str) -> dict[str, Any]:
    schema = model.model_json_schema(schema_generator=_AsWritten)
    return {"$schema": _AsWritten.schema_dialect} | schema | {"title": title}


def editor_schemas() -> dict[str, dict[str, Any]]:
    """Each schema by the name of its file."""
    config = _schema(Settings, "intent-worker configuration")
    servers = config["$defs"]["KafkaSettings"]["properties"]["bootstrap_servers"]
    servers |= {"type": ["string", "array"], "items": {"type": "string"}}
    intent = _schema(IntentDefinition, "intent-worker intent")
    intent["required"].remove("instruction")
    intent |= {"if": {"required": ["steps"]}, "else": {"required": ["instruction"]}}
    return {
        "intent.schema.json": intent,
        "config.schema.json": config,
    }


if __name__ == "__main__":
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else "schemas")
    folder.mkdir(parents=True, exist_ok=True)
    for name, schema in editor_schemas().items():
        (folder / name).write_text(json.dumps(schema, indent=2) + "\n", encoding="utf-8")
