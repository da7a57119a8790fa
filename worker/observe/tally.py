"""The counts of one intent version: plain numbers, turned into series only at a scrape."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from typing import Any, get_args

from worker.catalog.intent import Intent
from worker.checks.shapes import Shape
from worker.formats import strictjson
from worker.providers.calls import Cause
from worker.providers.upstream import Target
from worker.runtime.events import Embedded, Finished, ModelCalled, Shadowed
from worker.runtime.result import Answerer, Reason, Result
from worker.schema.plain import nested_objects

Labels = tuple[str, ...]
BOUNDS = (0.01, 0.05, 0.1, 0.25, 0.5, 1, 2, 4, 8, 15, 30, 60, 120, 300, 600)
# Each becomes intent_NAME_total: its help text, and its labels beside `intent` and `version`.
COUNTERS: dict[str, tuple[str, Labels]] = {
    "requests": ("Documents delivered.", ("outcome",)),
    "steps": ("Runs as a step of another intent.", ("outcome",)),
    "attempts": ("Attempts that finished their checks.", ("passed", "first")),
    "issues": ("Findings in delivered documents.", ("source", "code")),
    "model_calls": ("Calls sent, turned-away ones included.", ("provider", "model", "status")),
    "tokens": ("Tokens that providers reported.", ("provider", "model", "kind")),
    "cost": ("Spend, in the currency of the configured prices.", ("provider", "model")),
    "values": ("Accepted answers of enum shapes.", ("value",)),
    "shadow": ("Runs of a shadow version, by whether it agreed with the live one.", ("agreed",)),
    "answers": ("Accepted results, by who gave the value.", ("answered_by",)),
    "audit": ("A specialist's answers that the model gave too, by agreement.", ("agreed",)),
    "memory_hits": ("Results that came from memory.", ()),
    "replayed_calls": ("Replies that came from the journal, in place of a call.", ()),
}
_UNRESOLVED = ("invalid_request", "unknown_intent", "not_allowed", "too_large", "internal_error")
_OUTCOMES: list[Labels] = [(outcome,) for outcome in ("success", *get_args(Reason))]
_STATUSES = ("ok", "cancelled", *map(str, Cause))
_COMMON_CODES = {
    "request": ("invalid_request", "disabled", "not_allowed"),
    "provider": ("gate_closed", *map(str, Cause)),
    "reply": ("empty", "cut_off", "invalid_json", "refused", "abstained"),
    "shape": ("type",),
    "guardrail": ("deadline", "timeout", "model_calls", "cost", "output", "budget"),
}
_JUDGE_CODES = ("criteria", "refused", "unreadable")
_SHAPE_KEYWORDS = frozenset(
    {"enum", "const", "format", "pattern", "required", "additionalProperties", "anyOf", "oneOf"}
    | {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "not"}
    | {"minLength", "maxLength", "minItems", "maxItems", "uniqueItems", "contains"}
)
_MOST_ENUM_VALUES = 200
_MOST_HIDDEN = 1000


def label(value: Any) -> str:
    return value if isinstance(value, str) else strictjson.dumps(value)


class Histogram:
    def __init__(self) -> None:
        self.counts = [0] * (len(BOUNDS) + 1)
        self.sum = 0.0

    def observe(self, seconds: float) -> None:
        self.counts[bisect_left(BOUNDS, seconds)] += 1
        self.sum += seconds


class Series(dict[Labels, float]):
    """A counter's values by their labels. Those that the definition no longer names are hidden.

    A request that began before an edit can bring a hidden one back. It goes on from its old
    count, because Prometheus would take a smaller one for a restart.
    """

    __slots__ = ("_leaving", "hidden")

    def __init__(self) -> None:
        self.hidden: dict[Labels, float] = {}
        self._leaving: dict[Labels, float] = {}  # with the count that the last scrape saw

    def __missing__(self, labels: Labels) -> float:
        if labels in self.hidden:
            self._leaving[labels] = 0
        return self.hidden.pop(labels, 0)

    def expect(self, named: Iterable[Labels], dropped: Iterable[Labels]) -> None:
        self._leaving |= dict.fromkeys(dropped, 0)
        for labels in named:
            self[labels] += 0
            self._leaving.pop(labels, None)

    def sweep(self) -> None:
        """Before a scrape: hides what is leaving, once a scrape has had its last count."""
        for labels, scraped in list(self._leaving.items()):
            if self[labels] == scraped:
                self.hidden[labels] = self.pop(labels)
                del self._leaving[labels]
            else:
                self._leaving[labels] = self[labels]
        while len(self.hidden) > _MOST_HIDDEN:
            del self.hidden[next(iter(self.hidden))]


class Tally:
    def __init__(self) -> None:
        self.counters = {name: Series() for name in COUNTERS}
        self.duration = Histogram()
        self.queue = Histogram()
        self.targets: list[Target] = []
        self._intent: Intent | None = None
        self._shape: Shape | None = None
        self._has_enum = False

    @classmethod
    def of_unresolved(cls) -> "Tally":
        tally = cls()
        tally.counters["requests"].expect([(reason,) for reason in _UNRESOLVED], ())
        tally.counters["issues"].expect([("request", reason) for reason in _UNRESOLVED], ())
        return tally

    def is_set_up_for(self, intent: Intent) -> bool:
        """A data source can change an enum while its definition stays the same."""
        return self._intent is intent and self._shape is intent.shape.current()

    def expect_steps(self) -> None:
        self.counters["steps"].expect(_OUTCOMES, ())

    def set_up_for(self, intent: Intent, targets: list[Target], embedder: list[Labels]) -> None:
        """Starts series at zero: `rate` misses the first event of one that appears with it."""
        self._intent, self._shape, self.targets = intent, intent.shape.current(), targets
        named = _named_series(intent, self._shape, targets, embedder)
        self._has_enum = bool(named["values"])
        for name, expected in named.items():
            series = self.counters[name]
            # Only these sources' codes come from the definition; the others outlive an edit.
            dropped = [
                labels
                for labels in series
                if name != "issues" or labels[0] in ("rule", "validator", "judge")
            ]
            series.expect(expected, dropped)

    def sweep(self) -> None:
        for series in self.counters.values():
            series.sweep()

    def count_call(self, call: ModelCalled) -> None:
        counters, provider, model = self.counters, call.provider, call.model
        counters["model_calls"][provider, model, call.status] += 1
        tokens = counters["tokens"]
        tokens[provider, model, "input"] += call.input_tokens or 0
        tokens[provider, model, "output"] += call.output_tokens or 0
        if call.cost:
            counters["cost"][provider, model] += call.cost

    def count_embedding(self, event: Embedded) -> None:
        self.counters["tokens"][event.provider, event.model, "input"] += event.input_tokens
        self.counters["cost"][event.provider, event.model] += event.cost or 0

    def count_result(self, event: Finished) -> None:
        counters, result = self.counters, event.result
        counters["requests"][result.outcome,] += 1
        self._count_answer(result)
        if event.queue_seconds is not None:
            self.queue.observe(event.queue_seconds)

    def count_step(self, result: Result[Any]) -> None:
        self.counters["steps"][result.outcome,] += 1
        self._count_answer(result)

    def _count_answer(self, result: Result[Any]) -> None:
        if result.answered_by and not result.steps:
            self.counters["answers"][result.answered_by,] += 1
        self._count_run(result)

    def count_shadow(self, event: Shadowed) -> None:
        """As any run, but no request: nothing was delivered."""
        agreed = ("true" if event.agreed else "false",)
        if event.is_audit:  # its version's other counts stay those of what was delivered
            self.counters["audit"][agreed] += 1
        else:
            self.counters["shadow"][agreed] += 1
            self._count_run(event.shadow)

    def _count_run(self, result: Result[Any]) -> None:
        counters = self.counters
        for attempt in () if result.steps else result.attempts:  # a step's count as its own
            passed, first = "true" if attempt.passed else "false", attempt.number == 1
            counters["attempts"][passed, "true" if first else "false"] += 1
        for issue in result.issues:
            if not issue.step:
                counters["issues"][issue.source, issue.code] += 1
        if result.from_memory and not result.steps:
            counters["memory_hits"][()] += 1
        if self._has_enum and result.success:
            # Only what an enum named: the definition that ran may have allowed any text.
            values, value = counters["values"], (label(result.value),)
            if value in values or value in values.hidden:
                values[value] += 1
        self.duration.observe(result.duration_ms / 1000)


def _named_series(
    intent: Intent, shape: Shape, targets: list[Target], embedder: list[Labels]
) -> dict[str, list[Labels]]:
    flags = ("true", "false")
    models: list[Labels] = [(target.upstream.name, target.model) for target in targets]
    enum, specialist = shape.enum or (), intent.learn and intent.learn.specialist
    paid = models + embedder * bool(intent.learn)
    return {
        "requests": _OUTCOMES,
        "attempts": [(passed, first) for passed in flags for first in flags],
        "issues": list(_codes(intent, shape)),
        "model_calls": [(*model, status) for model in models for status in _STATUSES],
        "tokens": [(*model, kind) for model in paid for kind in ("input", "output")],
        "cost": paid,
        "values": [(label(value),) for value in enum] if len(enum) <= _MOST_ENUM_VALUES else [],
        "shadow": [(flag,) for flag in flags if intent.rollout == "shadow"],
        "answers": [(who,) for who in get_args(Answerer) if who != "specialist" or specialist],
        "audit": [(flag,) for flag in flags if specialist and specialist.audit],
        "memory_hits": [()],
        "replayed_calls": [()],
    }


def _codes(intent: Intent, shape: Shape) -> Iterator[Labels]:
    definition = intent.describe()
    yield from ((source, code) for source, codes in _COMMON_CODES.items() for code in codes)
    for schema in nested_objects(shape.schema.document):
        yield from (("shape", key) for key in schema if key in _SHAPE_KEYWORDS)
    yield from [("shape", "enum")] * bool(shape.choices)
    yield from (("rule", code) for rule in intent.rules for code in rule.codes.values())
    yield from (("validator", name) for name in definition.validators)
    yield from [("guardrail", "confidence")] * bool(intent.learn and intent.learn.confidence)
    yield from (("judge", code) for code in _JUDGE_CODES if definition.judge)
