"""Whether what a definition names is there: validators, tools, sources, models and prices."""

from collections.abc import Callable, Iterator
from contextlib import suppress

from worker.catalog.definition import IntentDefinition, ModelChoice
from worker.catalog.scope import Scope
from worker.errors import UnknownNameError
from worker.formats.datafiles import Location
from worker.providers.settings import fallback_chain

_Mistakes = Iterator[tuple[Location, str]]


def name_mistakes(definition: IntentDefinition, scope: Scope, is_shadow: bool) -> _Mistakes:
    if is_shadow and definition.tools:
        yield ("tools",), "a shadow may not have tools: they would act a second time."
    resolvers: dict[str, Callable[[str], object]] = {
        "validators": scope.validators.resolve,
        "tools": scope.tool,
        "data_sources": scope.sources.for_agents,
    }
    for key, resolve in resolvers.items():
        for index, name in enumerate(getattr(definition, key)):
            try:
                resolve(name)
            except UnknownNameError as error:
                yield (key, index), str(error)
    yield from _model_mistakes(definition, scope)


def _model_mistakes(definition: IntentDefinition, scope: Scope) -> _Mistakes:
    if (providers := scope.providers) is None or definition.steps:
        return
    for at, choice in _choices(definition):
        try:
            chain = fallback_chain(providers, *scope.model_for(definition, choice))
        except UnknownNameError as error:
            yield (*at, "provider") if choice and choice.provider else ("provider",), str(error)
            continue
        is_local = any(providers[provider].kind == "local" for provider, _ in chain)
        for key in ("tools", "data_sources"):
            if is_local and at != ("judge",) and getattr(definition, key):
                yield (key,), "a provider of `kind: local` cannot call tools."
    yield from price_mistakes(definition, definition, scope)


def _choices(definition: IntentDefinition) -> list[tuple[Location, ModelChoice | None]]:
    others = {"judge": definition.judge, "escalate": definition.escalate}
    return [((), None), *(((key,), choice) for key, choice in others.items() if choice)]


def price_mistakes(payer: IntentDefinition, caller: IntentDefinition, scope: Scope) -> _Mistakes:
    """The prices of the caller's models that the payer's cost limit and budgets need."""
    if (providers := scope.providers) is None:
        return
    budgets = [name for name, budget in scope.budgets.items() if budget.covers(payer.name)]

    def unpriced(models: list[tuple[str, str]]) -> Iterator[str]:
        for provider, model in models:
            if model not in providers[provider].prices:
                yield f"a price for '{model}' in providers.{provider}.prices"

    for at, choice in _choices(caller):
        with suppress(UnknownNameError):  # reported at its own place
            for price in unpriced(fallback_chain(providers, *scope.model_for(caller, choice))):
                if payer.limits.cost or scope.limits.cost:
                    yield ("limits", "cost"), f"a cost limit needs {price}."
                elif budgets:
                    yield at or ("name",), f"the budget '{budgets[0]}' needs {price}."
    embeddings = scope.embeddings
    if budgets and embeddings.provider and caller.learn and caller.learn.embeds:
        for price in unpriced([(embeddings.provider, embeddings.model)]):
            yield ("learn",), f"the budget '{budgets[0]}' needs {price}."
