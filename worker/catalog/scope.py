"""What a definition may refer to by name."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from worker.catalog.definition import DEFAULT_LIMITS, IntentDefinition, Limits, ModelChoice
from worker.catalog.tools import Tool
from worker.checks.registries import TypeRegistry, ValidatorRegistry
from worker.errors import UnknownNameError, hint
from worker.learning.settings import EmbeddingSettings
from worker.plugin import Detector
from worker.providers.settings import ProviderSettings
from worker.sources.registry import Sources
from worker.spending.settings import BudgetSettings


@dataclass(frozen=True)
class Scope:
    types: TypeRegistry = field(default_factory=TypeRegistry)
    validators: ValidatorRegistry = field(default_factory=ValidatorRegistry)
    providers: Mapping[str, ProviderSettings] | None = None  # None until a runtime has the catalog
    limits: Limits = field(default_factory=DEFAULT_LIMITS.model_copy)
    tools: Mapping[str, Tool] = field(default_factory=dict)  # by name in lower case
    sources: Sources = field(default_factory=Sources)
    embeddings: EmbeddingSettings = field(default_factory=EmbeddingSettings)
    detectors: Mapping[str, Detector] = field(default_factory=dict)  # by name in lower case
    budgets: Mapping[str, BudgetSettings] = field(default_factory=dict)

    def tool(self, name: str) -> Tool:
        if name.lower() not in self.tools:
            known = [tool.name for tool in self.tools.values()]
            raise UnknownNameError(f"unknown tool '{name}'.{hint(name, known)}")
        return self.tools[name.lower()]

    def model_for(
        self, definition: IntentDefinition, choice: ModelChoice | None = None
    ) -> tuple[str, str]:
        """The provider and model of an intent, or of its judge or escalation."""
        provider = (choice and choice.provider) or definition.provider
        known = self.providers or {}
        if provider not in known:
            raise UnknownNameError(f"unknown provider '{provider}'.{hint(provider, known)}")
        inherited = definition.model if provider == definition.provider else None
        model = (choice and choice.model) or inherited or known[provider].model
        if not model:
            raise UnknownNameError(f"no model is named, here or in the provider '{provider}'.")
        return provider, model
