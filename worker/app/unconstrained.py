"""Which calls go out with no schema for the server to enforce, and why."""

from worker.providers.reduction import DIALECTS, why_irreducible
from worker.providers.upstream import Target
from worker.runtime.plan import Plan


def why_no_schema(plan: Plan, target: Target) -> str | None:
    """None where one is sent, or where the answer is plain text."""
    codec = plan.answer_format(target).codec
    if codec.reduced or not codec.is_json:
        return None
    instead = "asked only for JSON" if codec.json_mode else "not asked for any format"
    return f"{_cause(plan, target)}, so the server is {instead}"


def _cause(plan: Plan, target: Target) -> str:
    settings, provider = target.upstream.settings, target.upstream.provider
    traits = provider.traits
    if "structured_output" in settings.model_fields_set:
        if settings.structured_output != "native":
            return f"the provider has structured_output: {settings.structured_output}"
    elif traits.structured_output != "native":
        return f"the vendor {traits.vendor} takes none"
    elif plan.tools and traits.structured_output_with_tools != "native":
        return f"with one, the vendor {traits.vendor} may not let the model call tools"
    name, abstain = settings.schema_dialect or provider.dialect, plan.definition.abstain
    dialect = DIALECTS[name]
    wrapped = abstain or (dialect.object_root and plan.shape.types != {"object"})
    found = why_irreducible(plan.shape.schema.document, dialect, wrapped=wrapped, abstain=abstain)
    return f"the schema has {found}, which the dialect {name} cannot express"
