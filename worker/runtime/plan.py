"""What can be worked out once for a definition, and so is kept off each request's path."""

import re
from dataclasses import dataclass

from worker.catalog.intent import Intent
from worker.catalog.scope import Scope
from worker.catalog.tools import lookup_tool
from worker.checks.registries import TypeRegistry
from worker.checks.shapes import Shape, ShapeSpec
from worker.providers.calls import Prefix, ToolOffer, Turn
from worker.providers.gateway import Gateway, Target
from worker.runtime import prompt
from worker.runtime.result import IntentRef
from worker.runtime.wire import Wire

_VERDICT = Shape(ShapeSpec(kind="schema", schema=prompt.VERDICT_SCHEMA), TypeRegistry())


@dataclass(frozen=True)
class Form:
    """How one role speaks to one provider and model. A fallback may need another."""

    prefix: Prefix
    wire: Wire


def reference(intent: Intent) -> IntentRef:
    return IntentRef(intent.name, intent.version, intent.source, intent.fingerprint)


class Plan:
    """Raises UnknownNameError for a provider or model that this runtime lacks."""

    def __init__(self, intent: Intent, scope: Scope, gateway: Gateway) -> None:
        # No reference to the intent: plans are kept only for as long as their intent lives.
        definition = self.definition = intent.describe()
        self.ref = reference(intent)
        self.limits = scope.limits.overridden_by(definition.limits)
        self.target = gateway.target(*scope.model_for(definition))
        self.escalation, self.judge = (
            gateway.target(*scope.model_for(definition, choice)) if choice else None
            for choice in (definition.escalate, definition.judge)
        )
        chosen = filter(None, (self.target, self.escalation, self.judge))
        self.targets = [target for first in chosen for target in (first, *first.fallbacks)]
        self.unpriced = next((target for target in self.targets if not target.price), None)
        self.shape = intent.shape.current()
        sources = [scope.sources.for_agents(name) for name in definition.data_sources]
        if self.shape.source and self.shape.items and self.shape.enum is None:
            sources.append(self.shape.source)  # too long to list
        tools = [*map(scope.tool, definition.tools), *([lookup_tool(sources)] if sources else [])]
        self.tools = {tool.api_name: tool for tool in tools}
        self.remembers = definition.memory and not tools
        self._examples = [(intent.user_turn(one.input), one) for one in intent.valid_examples()]
        self._forms: dict[Target, Form] = {}
        self._judge_forms: dict[Target, Form] = {}

    def target_for(self, attempt: int) -> Target:
        escalate = self.definition.escalate
        if escalate and self.escalation and attempt >= escalate.from_attempt:
            return self.escalation
        return self.target

    def form(self, target: Target) -> Form:
        if target not in self._forms:
            definition = self.definition
            wire = Wire(
                self.shape, target.lane, abstain=definition.abstain, repair=definition.repair
            )
            schema = self.shape.schema.document if wire.is_json else None
            examples = [
                turn
                for question, example in self._examples
                for turn in (
                    Turn("user", question),
                    Turn("assistant", wire.write(example.output, example.abstain)),
                )
            ]
            prefix = Prefix(
                target.model,
                prompt.system(definition, schema, wire.wrapped, self.shape),
                tuple(examples),
                wire.json_mode,
                wire.reduced.schema if wire.reduced else None,
                re.sub(r"[^\w-]", "_", definition.name)[:64],
                target.lane.settings.params | definition.params,
                tuple(ToolOffer(n, t.summary, t.schema.document) for n, t in self.tools.items()),
            )
            self._forms[target] = Form(prefix, wire)
        return self._forms[target]

    def judge_form(self, target: Target) -> Form:
        if target not in self._judge_forms:
            assert self.definition.judge
            wire = Wire(_VERDICT, target.lane, abstain=False, repair=True)
            prefix = Prefix(
                target.model,
                prompt.judge_system(self.definition, self.definition.judge.criteria),
                (),
                wire.json_mode,
                wire.reduced.schema if wire.reduced else None,
                "verdict",
                target.lane.settings.params,
            )
            self._judge_forms[target] = Form(prefix, wire)
        return self._judge_forms[target]
