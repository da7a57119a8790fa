"""The catalog as OpenAPI components."""

from collections.abc import Iterable

from worker.agents.components import SCHEMAS, components, with_info
from worker.agents.schemas import IntentSchema
from worker.schema.embedding import Definitions
from worker.schema.plain import Json


def openapi(schemas: Iterable[IntentSchema]) -> Json:
    definitions = Definitions(SCHEMAS)
    components(schemas, definitions)
    return with_info({"openapi": "3.1.0"}, paths={}, components={"schemas": definitions.table})
