"""The library's public names. Import them from `worker`."""

from worker.agents.schemas import InputField as InputField
from worker.agents.schemas import IntentSchema as IntentSchema
from worker.agents.schemas import export_json_schema as export_json_schema
from worker.agents.schemas import export_json_schemas as export_json_schemas
from worker.agents.schemas import export_schemas as export_schemas
from worker.app.runtime import Runtime as Runtime
from worker.app.runtime import run_intent as run_intent
from worker.catalog.definition import IntentDefinition as IntentDefinition
from worker.catalog.definition import Limits as Limits
from worker.catalog.files import FileCatalog as FileCatalog
from worker.catalog.in_memory import InMemoryCatalog as InMemoryCatalog
from worker.catalog.snapshot import Catalog as Catalog
from worker.catalog.snapshot import Snapshot as Snapshot
from worker.checks.issues import Issue as Issue
from worker.checks.registries import TypeRegistry as TypeRegistry
from worker.checks.registries import ValidatorRegistry as ValidatorRegistry
from worker.errors import ConfigError as ConfigError
from worker.errors import DefinitionError as DefinitionError
from worker.errors import IntentDisabledError as IntentDisabledError
from worker.errors import IntentNotFoundError as IntentNotFoundError
from worker.errors import Problem as Problem
from worker.errors import ShapeMismatchError as ShapeMismatchError
from worker.errors import UnknownNameError as UnknownNameError
from worker.errors import WorkerError as WorkerError
from worker.runtime.ambient import NoAmbientRuntimeError as NoAmbientRuntimeError
from worker.runtime.result import Result as Result
