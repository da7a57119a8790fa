"""What the OpenAPI and the AsyncAPI document share: the schemas of requests and results."""

from collections.abc import Iterable
from typing import Any

import msgspec

from worker.agents.schemas import IntentSchema, request_schema
from worker.formats import strictjson
from worker.runtime.result import Result
from worker.schema.embedding import Definitions
from worker.schema.plain import Json

SCHEMAS = "#/components/schemas/"


def components(schemas: Iterable[IntentSchema], definitions: Definitions) -> tuple[Json, Json]:
    """References to the result document, and to each intent's request and successful result."""
    # Through JSON, since msgspec leaves tuples in its defaults.
    document = strictjson.loads(strictjson.encode(msgspec.json.schema(Result[Any])))
    result = definitions.add("Result", definitions.embed(document, "Result"))
    parts = {}
    for schema in schemas:
        name = schema.name
        request = definitions.add(f"{name}.Request", request_schema(schema, definitions.embed))
        value = definitions.embed(schema.return_schema, f"{name}.value")
        own = {
            "success": {"const": True},
            "value": definitions.add(f"{name}.Value", value),
            "intent": {"properties": {"name": {"const": name}}},
        }
        success = definitions.add(f"{name}.Result", {"allOf": [result, {"properties": own}]})
        parts[name] = {"Request": request, "Result": success}
    return result, parts


def with_info(head: Json, **body: Any) -> Json:
    """The version changes whenever the content does."""
    version = strictjson.digest(body, 12)
    return head | {"info": {"title": "intent-worker", "version": version}} | body
