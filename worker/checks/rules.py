"""Business rules over an answer that already fits its shape."""

from collections.abc import Callable, Container, Hashable, Iterator, Sequence
from decimal import Decimal
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Annotated, Any, Self

import re2
from jinja2 import UndefinedError
from msgspec import UNSET
from pydantic import AfterValidator, Field, NonNegativeInt, model_validator

from worker.checks.citations import AttachedText, Citation
from worker.checks.issues import MOST_PER_CHECK, Issue, Severity, pointer
from worker.checks.paths import ValuePath, WrongParent, describe
from worker.errors import UnknownNameError
from worker.formats.datafiles import Location
from worker.formats.expressions import Expression, Template
from worker.formats.sections import Lowered, Section
from worker.formats.strictjson import brief, exact, identity
from worker.sources.registry import DataSource, Sources

if TYPE_CHECKING:
    from worker.checks.grounding import Evidence

_NAMES = ("result", "input", "value")
_NUMBERS = (int, float, Decimal)  # compared with type(), since a bool is an int
CHECKS = (
    "required",
    "min",
    "max",
    "min_length",
    "max_length",
    "pattern",
    "one_of",
    "not_one_of",
    "unique",
    "grounded",
    "in_source",
    "expr",
)


def _number(bound: Any) -> Any:
    if bound is not None and type(bound) not in _NUMBERS:
        raise ValueError("must be a number; compare dates and text with expr")
    return bound


Bound = Annotated[Any, AfterValidator(_number), Field(json_schema_extra={"type": "number"})]


class RuleSpec(Section):
    id: str | None = None
    """Names the rule in results and metrics. Default: PATH.CHECK."""
    path: str = ""
    """Dotted, with [*] and [0] for arrays. Default: the whole result."""
    required: bool = False
    min: Bound = None
    max: Bound = None
    min_length: NonNegativeInt | None = None
    max_length: NonNegativeInt | None = None
    pattern: str | None = None
    """An RE2 regular expression, searched for anywhere in the value."""
    one_of: list[Any] | None = Field(None, min_length=1)
    not_one_of: list[Any] | None = None
    unique: bool = False
    """No repeats in an array, or among the matches of a path with [*]."""
    grounded: bool = False
    """The string or number stands in the input or an attachment."""
    cite: bool = False
    """With `grounded`: the result's `citations` say where."""
    in_source: str | None = None
    """The value is the id of an item of this data source."""
    expr: str | None = None
    """A Jinja expression over result, input and value that must be true."""
    message: str | None = None
    """What the model and the reader are told. A template over result, input and value."""
    severity: Annotated[Severity, Lowered] = "error"
    retry: bool = True
    """false ends the run as `rejected`, without asking again."""

    @property
    def checks(self) -> list[str]:
        return [c for c in CHECKS if (given := getattr(self, c)) is not None and given is not False]

    @model_validator(mode="after")
    def _can_pass_and_fail(self) -> Self:
        if self.cite and not self.grounded:
            raise ValueError("cite needs grounded: true")
        if not self.checks:
            raise ValueError(f"the rule checks nothing; give it one of {', '.join(CHECKS)}")
        for low, high in (("min", "max"), ("min_length", "max_length")):
            if {low, high} <= set(self.checks) and getattr(self, low) > getattr(self, high):
                raise ValueError(f"{low} is above {high}, so no value can pass")
        return self


class RuleError(ValueError):
    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key


class RuleContext:
    """An answer with its input; what rules derive from the two is worked out once."""

    def __init__(
        self,
        result: Any,
        given: Any,
        has_unsearched: bool = False,
        tool_uses: Sequence[tuple[str, str]] = (),
        attached: Sequence[AttachedText] = (),
    ) -> None:
        self.tool_uses = tool_uses  # the arguments and the output of each, as JSON text
        self.result = result
        self.input = given
        self.has_unsearched = has_unsearched  # the model saw a picture, or a PDF that was not read
        self.attached = attached

    @cached_property
    def evidence(self) -> "Evidence":
        from worker.checks.grounding import Evidence

        return Evidence(self.input, self.tool_uses, self.attached, self.result)

    @cached_property
    def variables(self) -> dict[str, Any]:
        return {"result": exact(self.result), "input": exact(self.input)}


def _identities(values: list[Any] | None) -> Container[Hashable]:
    return frozenset(map(identity, values)) if values else ()


def _compile_pattern(source: str) -> Any:
    options = re2.Options()
    options.log_errors = False
    options.never_capture = True
    try:
        return re2.compile(source.encode(), options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace")
        raise ValueError(
            f"not a valid pattern: {cause}. RE2 has no lookaround and no backreferences."
        ) from None


class Rule:
    """Raises RuleError. The method named after a check returns a value's fault, or None."""

    def __init__(self, spec: RuleSpec, sources: Sources | None = None) -> None:
        def compiled(key: str, build: Callable[[str], Any]) -> Any:
            try:
                return None if getattr(spec, key) is None else build(getattr(spec, key))
            except (ValueError, UnknownNameError) as error:
                raise RuleError(key, str(error)) from None

        if spec.grounded:  # its patterns are slow to compile: only when needed, and before a run
            import_module("worker.checks.grounding")
        self.spec = spec
        self.path: ValuePath = compiled("path", ValuePath)
        self._regex = compiled("pattern", _compile_pattern)
        self._expression: Expression = compiled("expr", lambda text: Expression(text, _NAMES))
        self.reads = self._expression.paths if spec.expr is not None else ()
        self._message: Template | None = compiled("message", lambda text: Template(text, _NAMES))
        self.source: DataSource | None = compiled("in_source", (sources or Sources()).resolve)
        self._allowed = _identities(spec.one_of)
        self._forbidden = _identities(spec.not_one_of)
        self.codes = {c: spec.id or f"{spec.path}.{c}".removeprefix(".") for c in spec.checks}
        self._tests = [(c, getattr(Rule, f"_{c}")) for c in spec.checks if c != "required"]
        self._lowest, self._highest = exact(spec.min), exact(spec.max)

    def issues(self, context: RuleContext) -> list[Issue]:
        found: dict[Issue, None] = {}
        unproven = 0
        for check, at, value, fault in self._faults(context):
            unprovable = check == "grounded" and context.has_unsearched
            if unprovable and (unproven := unproven + 1) > MOST_PER_CHECK:
                continue
            issue = Issue(
                source="rule",
                code=self.codes[check],
                path=pointer(at),
                severity="warn" if unprovable else self.spec.severity,
                message=self._own_message(context, value) or f"{describe(at)} {fault}.",
            )
            found[issue] = None
            # Never on a mere warning, which could hide an error further on.
            if len(found) >= MOST_PER_CHECK and not unprovable:
                break
        return list(found)

    def citations(self, context: RuleContext) -> Iterator[Citation]:
        for at, value in self.path.matches(context.result):
            is_sought = isinstance(value, str) or type(value) in _NUMBERS
            if is_sought and (place := context.evidence.find(value)):
                yield Citation(
                    path=pointer(at),
                    source=place.source,
                    field=place.path or UNSET,
                    page=place.page,
                    start=place.start,
                    end=place.end,
                    text=place.text,
                )

    def _faults(self, context: RuleContext) -> Iterator[tuple[str, Location, Any, str]]:
        seen: set[Hashable] = set()
        for at, value in self.path.matches(context.result):
            if value is None:
                if self.spec.required:
                    yield "required", at, None, "is required"
            elif isinstance(value, WrongParent):
                yield next(iter(self.codes)), at, None, f"must be {value.expected}"
            else:
                for check, test in self._tests:
                    if fault := test(self, value, seen if check == "unique" else context):
                        yield check, at, value, fault

    def _own_message(self, context: RuleContext, value: Any) -> str | None:
        if self._message is None:
            return None
        shown = "null" if value is None else value
        # A finding must not show an item that the filter hides, or tell it from an unknown one.
        if self.source and value is not None and not self.source.items.has(value):
            shown = "that value"
        # Rendering copies its variables, so a large one is passed only if the message names it.
        known = {"result": context.result, "input": context.input}
        named = {name: known[name] for name in known if name in (self.spec.message or "")}
        try:
            return self._message.render(**named, value=shown)
        except Exception:
            return None  # the rule is still violated, and the stock wording says how

    def _min(self, value: Any, _: RuleContext) -> str | None:
        if type(value) in _NUMBERS and exact(value) >= self._lowest:
            return None
        return f"must be a number of at least {self.spec.min}, not {brief(value)}"

    def _max(self, value: Any, _: RuleContext) -> str | None:
        if type(value) in _NUMBERS and exact(value) <= self._highest:
            return None
        return f"must be a number of at most {self.spec.max}, not {brief(value)}"

    def _min_length(self, value: Any, _: RuleContext) -> str | None:
        return _length_fault(value, "at least", self.spec.min_length, int.__ge__)

    def _max_length(self, value: Any, _: RuleContext) -> str | None:
        return _length_fault(value, "at most", self.spec.max_length, int.__le__)

    def _pattern(self, value: Any, _: RuleContext) -> str | None:
        if isinstance(value, str) and self._regex.search(value.encode()):
            return None
        return f"must be text that matches {self.spec.pattern}, not {brief(value)}"

    def _one_of(self, value: Any, _: RuleContext) -> str | None:
        if identity(value) in self._allowed:
            return None
        return f"must be one of {brief(self.spec.one_of, 2000)}, not {brief(value)}"

    def _not_one_of(self, value: Any, _: RuleContext) -> str | None:
        return f"must not be {brief(value)}" if identity(value) in self._forbidden else None

    def _unique(self, value: Any, earlier_matches: set[Hashable]) -> str | None:
        if not isinstance(value, list) and None not in self.path.steps:
            return f"must be an array, not {brief(value)}"
        items, seen = (value, set()) if isinstance(value, list) else ([value], earlier_matches)
        for item in items:
            if (same := identity(item)) in seen:
                return f"must be unique, but {brief(item)} is repeated"
            seen.add(same)
        return None

    def _grounded(self, value: Any, context: RuleContext) -> str | None:
        if isinstance(value, str):
            found = context.evidence.has_text(value)
        elif type(value) in _NUMBERS:
            found = context.evidence.has_number(value)
        else:
            return f"must be a string or a number from the input, not {brief(value)}"
        return None if found else f"must come from the input, and {brief(value)} is not in it"

    def _in_source(self, value: Any, _: RuleContext) -> str | None:
        assert self.source
        if self.source.items.has(value):
            return None
        return f"must be the id of an item in {self.source.name}"

    def _expr(self, value: Any, context: RuleContext) -> str | None:
        try:
            if self._expression.evaluate(context.variables | {"value": exact(value)}):
                return None
        except UndefinedError:
            return f"must satisfy {self.spec.expr}, in which a key is missing or null"
        except Exception as error:
            return f"must satisfy {self.spec.expr}, which raised {type(error).__name__}"
        return f"must satisfy {self.spec.expr}"


def _length_fault(value: Any, word: str, bound: Any, fits: Callable[..., bool]) -> str | None:
    if not isinstance(value, str | list):
        return f"must be text or an array, not {brief(value)}"
    unit = "characters" if isinstance(value, str) else "items"
    return None if fits(len(value), bound) else f"must have {word} {bound} {unit}, not {len(value)}"
