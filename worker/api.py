"""The library's public names. Import them from `worker`."""

from worker.agents.schemas import (
    InputField,
    IntentSchema,
    export_json_schema,
    export_json_schemas,
    export_schemas,
)
from worker.app.runtime import Runtime, run_intent
from worker.catalog.definition import IntentDefinition, Limits
from worker.catalog.files import FileCatalog
from worker.catalog.in_memory import InMemoryCatalog
from worker.catalog.snapshot import Catalog, Snapshot
from worker.checks.issues import Issue
from worker.checks.registries import TypeRegistry, ValidatorRegistry
from worker.errors import (
    ConfigError,
    DefinitionError,
    IntentDisabledError,
    IntentNotFoundError,
    Problem,
    ShapeMismatchError,
    UnknownNameError,
    WorkerError,
)
from worker.runtime.ambient import NoAmbientRuntimeError
from worker.runtime.result import Result

__all__ = [
    "Catalog",
    "ConfigError",
    "DefinitionError",
    "FileCatalog",
    "InMemoryCatalog",
    "InputField",
    "IntentDefinition",
    "IntentDisabledError",
    "IntentNotFoundError",
    "IntentSchema",
    "Issue",
    "Limits",
    "NoAmbientRuntimeError",
    "Problem",
    "Result",
    "Runtime",
    "ShapeMismatchError",
    "Snapshot",
    "TypeRegistry",
    "UnknownNameError",
    "ValidatorRegistry",
    "WorkerError",
    "export_json_schema",
    "export_json_schemas",
    "export_schemas",
    "run_intent",
]
