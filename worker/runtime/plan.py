"""What can be worked out once for a definition, and so is kept off each request's path."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from worker.catalog.definition import Example, Limits
from worker.catalog.intent import Intent
from worker.catalog.scope import Scope
from worker.catalog.tools import lookup_tool
from worker.checks.registries import TypeRegistry
from worker.checks.shapes import Shape, ShapeSpec
from worker.plugin import ToolSpec
from worker.providers.calls import Call, Prefix, Turn
from worker.providers.gateway import Gateway
from worker.providers.reduction import DIALECTS
from worker.providers.upstream import Target
from worker.runtime import prompt
from worker.runtime.codec import AnswerCodec
from worker.runtime.result import IntentRef
from worker.runtime.showing import Showing

_VERDICT = Shape(ShapeSpec(kind="schema", schema=prompt.VERDICT_SCHEMA), TypeRegistry())
Shown = tuple[str, Example]  # with its user turn


@dataclass(frozen=True)
class CallFormat:
    """What is sent to one model, and how its replies are read. A fallback may need another."""

    prefix: Prefix
    codec: AnswerCodec

    def call(self, shown: Sequence[Shown], turns: tuple[Turn, ...], output_tokens: int) -> Call:
        """Examples that were chosen for one request follow the prefix, which can be cached."""
        if not shown:
            return Call(self.prefix, turns, output_tokens)
        chosen = _as_turns(shown, self.codec)
        return Call(self.prefix, chosen + turns, output_tokens, len(chosen))


def _as_turns(examples: Sequence[Shown], codec: AnswerCodec) -> tuple[Turn, ...]:
    turns: list[Turn] = []
    for question, example in examples:
        answer = codec.write(example.output, example.abstain)
        turns += [Turn("user", question), Turn("assistant", answer)]
    return tuple(turns)


def reference(intent: Intent) -> IntentRef:
    return IntentRef(intent.name, intent.version, intent.source, intent.fingerprint)


class Outline:
    """What a definition has whether it calls a model or runs steps."""

    def __init__(self, intent: Intent, defaults: Limits) -> None:
        # No reference to the intent: plans are kept only for as long as their intent lives.
        self.definition = intent.describe()
        self.ref = reference(intent)
        self.limits = defaults.overridden_by(self.definition.limits)
        self.shape = intent.shape.current()
        self.targets: list[Target] = []
        self.unpriced: Target | None = None


class Plan(Outline):
    """Raises UnknownNameError for a model that this runtime lacks, and DetectorError."""

    def __init__(self, intent: Intent, scope: Scope, gateway: Gateway) -> None:
        super().__init__(intent, scope.limits)
        definition = self.definition
        self.target = gateway.target(*scope.model_for(definition))
        self.escalation, self.judge = (
            gateway.target(*scope.model_for(definition, choice)) if choice else None
            for choice in (definition.escalate, definition.judge)
        )
        self.chosen = [*filter(None, (self.target, self.escalation, self.judge))]
        self.targets = [target for first in self.chosen for target in (first, *first.fallbacks)]
        self.unpriced = next((target for target in self.targets if not target.price), None)
        self._showing = showing = Showing(intent, self.shape)
        sources = [scope.sources.for_agents(name) for name in definition.data_sources]
        sources += [listing.source for listing in showing.listings if listing.labels is None]
        tools = [*map(scope.tool, definition.tools), *([lookup_tool(sources)] if sources else [])]
        self.tools = {tool.api_name: tool for tool in tools}
        self.lookalikes = showing.lookalikes((t.summary, t.schema.document) for t in tools)
        sure = definition.learn.confidence if definition.learn else None
        self.thresholds = intent.learned.facts.thresholds if sure and intent.learned else None
        self.takes_fallback = self.thresholds is None  # they hold for the models they were set on
        self.samples = (sure and sure.samples) or 1
        self.consults = bool(definition.learn and definition.learn.embeds)
        self.remembers = definition.memory and not tools
        self.examples = [intent.as_shown(one) for one in intent.valid_examples()]
        self._formats: dict[tuple[Target, bool, bool], CallFormat] = {}
        self._judge_formats: dict[Target, CallFormat] = {}

    def escalates(self, attempt: int) -> bool:
        escalate = self.definition.escalate
        return escalate is not None and attempt >= escalate.from_attempt

    @property
    def may_escalate(self) -> bool:
        """Not to a model whose answers could never be published."""
        is_calibrated = self.thresholds is None or self.thresholds.escalated is not None
        return self.escalation is not None and is_calibrated

    @property
    def samples_cannot_differ(self) -> bool:
        params = self.answer_format(self.target).prefix.params
        return self.samples > 1 and params.get("temperature") == 0

    def threshold(self, escalated: bool) -> float:
        assert self.thresholds
        threshold = self.thresholds.escalated if escalated else self.thresholds.model
        assert threshold is not None
        return threshold

    def answer_format(
        self, target: Target, escalated: bool = False, numbers: bool = False
    ) -> CallFormat:
        """With `numbers`, a placeholder may stand where the schemas ask for a number."""
        if (key := (target, escalated, numbers)) not in self._formats:
            definition, showing = self.definition, self._showing
            schema, has_tools = showing.answer(numbers), bool(self.tools)
            codec = _codec(
                self.shape, schema, target, has_tools, definition.abstain, definition.repair
            )
            is_enforced = codec.reduced and not codec.reduced.omits_choices
            is_shown = codec.is_json and (definition.show_schema or not is_enforced)
            specs = [
                ToolSpec(name, t.summary, showing.schema(t.schema.document, numbers))
                for name, t in self.tools.items()
            ]
            self._formats[key] = _format(
                target,
                codec,
                prompt.system(
                    definition, showing.listings, schema, codec.is_json, codec.wrapped, is_shown
                ),
                name=re.sub(r"[^\w-]", "_", definition.name)[:64],
                params=target.upstream.settings.params | self._params(target, escalated),
                examples=_as_turns(self.examples, codec),
                tools=tuple(specs),
                wants_logprobs=self.thresholds is not None and self.samples == 1,
            )
        return self._formats[key]

    def escalated_format(self, target: Target) -> CallFormat:
        return self.answer_format(target, escalated=True)

    def _params(self, target: Target, escalated: bool) -> dict[str, Any]:
        """Those written for the nearest model on the way to `target`, if of the same vendor."""
        way: list[tuple[Target, dict[str, Any] | None]] = [(self.target, self.definition.params)]
        if escalated and self.escalation and self.definition.escalate:
            way.append((self.escalation, self.definition.escalate.params))
        for standing_in in way[-1][0].fallbacks:
            if (failed := way[-1][0]) is target:
                break
            fallback = failed.upstream.settings.fallback
            way.append((standing_in, fallback.params if fallback else None))
        owner, params = next((one, params) for one, params in reversed(way) if params is not None)
        return params if _vendor(owner) == _vendor(target) else {}

    def judge_format(self, target: Target) -> CallFormat:
        if target not in self._judge_formats:
            assert self.definition.judge
            codec = _codec(
                _VERDICT, prompt.VERDICT_SCHEMA, target, has_tools=False, abstain=False, repair=True
            )
            system = prompt.judge_system(self.definition, self.definition.judge.criteria)
            params = target.upstream.settings.params
            self._judge_formats[target] = _format(
                target, codec, system, name="verdict", params=params
            )
        return self._judge_formats[target]


def _vendor(target: Target) -> tuple[str, str]:
    return target.upstream.settings.kind, target.upstream.provider.traits.vendor


def _codec(
    shape: Shape, sent: Any, target: Target, has_tools: bool, abstain: bool, repair: bool
) -> AnswerCodec:
    settings, provider = target.upstream.settings, target.upstream.provider
    traits, dialect = provider.traits, DIALECTS[settings.schema_dialect or provider.dialect]
    mode = traits.structured_output_with_tools if has_tools else traits.structured_output
    if "structured_output" in settings.model_fields_set:
        mode = settings.structured_output
    codec = AnswerCodec(shape, mode, dialect, abstain=abstain, repair=repair, sent=sent)
    if mode == "native" and codec.is_json and not codec.reduced and traits.has_json_mode:
        return AnswerCodec(shape, "json", dialect, abstain=abstain, repair=repair)
    return codec


def _format(target: Target, codec: AnswerCodec, system: str, **rest: Any) -> CallFormat:
    schema = codec.reduced.schema if codec.reduced else None
    prefix = Prefix(target.model, system, wants_json=codec.json_mode, schema=schema, **rest)
    return CallFormat(prefix, codec)
