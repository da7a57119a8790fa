"""A definition that has passed every check, with its schemas, rules and template compiled."""

import copy
import hashlib
import pickle
from collections.abc import Iterator
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from worker.catalog.definition import Example, IntentDefinition
from worker.catalog.input_keys import path_mistakes
from worker.catalog.learning import learn_mistakes
from worker.catalog.names import name_mistakes
from worker.catalog.scope import Scope
from worker.catalog.steps import Steps
from worker.catalog.templates import Prompt
from worker.catalog.written import keep_text_as_written, shape_of, valid_part
from worker.checks import choices
from worker.checks.citations import Citation
from worker.checks.issues import Issue, errors
from worker.checks.rules import Rule, RuleContext, RuleError
from worker.checks.schemas import Schema, SchemaError
from worker.checks.shapes import Shape
from worker.checks.slips import slips
from worker.errors import DefinitionError, Problem, hint
from worker.formats import strictjson
from worker.formats.datafiles import DataFile, Location
from worker.formats.sections import validate
from worker.schema.loosening import OF_TEXT
from worker.schema.nodes import Node
from worker.schema.plain import subschemas

if TYPE_CHECKING:
    from worker.learning.learned import Learned
    from worker.redaction.redactor import Hidden, Redactor
    from worker.redaction.vault import Vault

_Mistakes = Iterator[tuple[Location, str]]


class Intent:
    """Never changes. Raises DefinitionError with every problem of the file."""

    shape: Shape
    learned: "Learned | None" = None  # see `with_learned`
    redactor: "Redactor | None" = None
    # For each step the versions that it may run, the usual one first. See `with_links`.
    links: "tuple[tuple[Intent, ...], ...]" = ()

    def __init__(self, file: DataFile, scope: Scope) -> None:
        if file.data is None:
            raise DefinitionError([file.problem((), "the file is empty.")])
        keep_text_as_written(file)
        problems: list[Problem] = []
        try:
            definition = validate(IntentDefinition, file)
        except DefinitionError as error:
            if not isinstance(file.data, dict):
                raise
            problems, definition = list(error.problems), valid_part(file.data)
        # As bytes it cannot be edited, and the garbage collector has nothing in it to visit.
        self._definition = pickle.dumps(definition)
        self.name = definition.name
        self.version = definition.version
        self.catalog_key = self.name.lower(), self.version  # unique within a catalog
        self.enabled = definition.enabled
        self.paused = definition.paused
        self.level = definition.level
        self.learn = definition.learn
        self.learn_line = file.lines.get(("learn",))
        rollout = definition.rollout
        self.rollout = "stable" if not rollout else "shadow" if rollout.canary is None else "canary"
        self.share = (rollout.canary or rollout.shadow or 0) if rollout else 100
        self.tags = MappingProxyType(definition.tags)
        self.source = file.source
        self.version_line = file.lines.get(("version",)) or file.lines.get(("name",))
        self.scope = scope
        self.pdf = definition.pdf
        self.cites = any(rule.cite for rule in definition.rules)
        self.steps = Steps(definition)
        self._places = DataFile(file.source, {"name": self.name}, file.lines if self.steps else {})
        self.rules: tuple[Rule, ...] = ()
        self._input: Schema | None = None
        self._prompt = Prompt(definition)
        # Beside other mistakes, the default shape may only stand in for a broken or misspelt one.
        shape_is_meant = not problems or "shape" in definition.model_fields_set
        mistakes = list(self._compile(definition, scope, shape_is_meant))
        mistakes += (
            () if any(p.message.startswith("steps") for p in problems) else self.steps.mistakes
        )
        if not mistakes and not problems:
            mistakes += self._check_examples(definition)
            mistakes += learn_mistakes(definition, self.shape, scope)
        mistakes += name_mistakes(definition, scope, self.rollout == "shadow")
        problems += dict.fromkeys(file.problem(*mistake) for mistake in mistakes)
        if problems:
            raise DefinitionError(sorted(problems, key=lambda problem: problem.line or 0))
        meaning = [definition.for_answers().as_written(), self.shape.schema.document]
        self.fingerprint = self._unlinked = _fingerprint(meaning)

    @classmethod
    def from_code(cls, given: IntentDefinition | dict[str, Any], scope: Scope) -> "Intent":
        """From a copy, checked afresh: a model can be edited after it was made."""
        try:
            data = given.as_written() if isinstance(given, IntentDefinition) else given
            intent = cls(DataFile("code", strictjson.plain(data)), scope)
        except strictjson.JsonError as error:
            raise DefinitionError([Problem("code", None, f"not JSON data: {error}.")]) from None
        if intent.learn:
            cause = "learn: only an intent file can have it, with its .learned file."
            raise DefinitionError([Problem("code", None, cause, intent.name)])
        return intent

    def with_learned(self, learned: "Learned") -> "Intent":
        """A definition with `learn` runs only as this copy of it."""
        intent = copy.copy(self)
        intent.learned = learned
        intent.fingerprint = _fingerprint([self.fingerprint, learned.checksum])
        return intent

    def with_links(self, links: "tuple[tuple[Intent, ...], ...]") -> "Intent":
        """A definition with `steps` runs only as this copy of it."""
        intent = copy.copy(self)
        intent.links = links
        intent.fingerprint = _fingerprint([self._unlinked, [step[0].fingerprint for step in links]])
        if any(one.level == "critical" for one in intent.below):
            intent.level = "critical"  # a step has no document of its own that could be audited
        if (last := self.steps.giving_result) and "shape" not in self.describe().model_fields_set:
            intent.shape = links[self.steps.all.index(last)][0].shape
        return intent

    def with_keys(self, keys: dict[str, Any]) -> "Intent":
        """As a step of an intent that says `redact`, `pdf`, `memory` or `priority`."""
        intent, definition = copy.copy(self), self.describe().model_copy(update=keys)
        intent._definition, intent.pdf = pickle.dumps(definition), definition.pdf
        intent._compile_redact(definition)
        if shown := {key: definition.as_written()[key] for key in keys.keys() & {"redact", "pdf"}}:
            intent.fingerprint = intent._unlinked = _fingerprint([self.fingerprint, shown])
        return intent

    @property
    def live(self) -> "list[list[Intent]]":
        """`links` without the shadows."""
        return [[usual, *(i for i in rest if i.rollout != "shadow")] for usual, *rest in self.links]

    @property
    def below(self) -> "list[Intent]":
        """What may answer for its steps, at any depth."""
        found = (each for step in self.live for one in step for each in (one, *one.below))
        return list(dict.fromkeys(found))

    @property
    def leaves(self) -> "list[Intent]":
        """The definitions that call a model for it."""
        return [one for one in (self, *self.below) if not one.steps]

    @property
    def standing(self) -> object:
        """All by which a request that has waited might fare otherwise."""
        below = [[(one.standing, one.enabled, one.share) for one in step] for step in self.links]
        return self.fingerprint, self.paused, below

    def problem(self, at: Location, message: str) -> Problem:
        return self._places.problem(at, message)

    def describe(self) -> IntentDefinition:
        """A copy to read or edit."""
        definition: IntentDefinition = pickle.loads(self._definition)
        return definition

    def takes(self, key: bytes | str) -> bool:
        """Whether a key falls in the rollout's share: the same answer in every process, and a
        larger share only adds keys."""
        salt = f"{self.name.lower()}\0{self.version}\0".encode()
        digest = hashlib.sha256(salt + (key if isinstance(key, bytes) else key.encode())).digest()
        return self.enabled and int.from_bytes(digest[:6]) < self.share / 100 * 2**48

    def check_input(self, given: Any) -> list[Issue]:
        if self._input is None or self._input.accepts(given):
            return []
        return self._input.issues(given, "request", "The input")

    def apply_rules(
        self, value: Any, *evidence: Any, cited: dict[str, Citation] | None = None
    ) -> list[tuple[Rule, list[Issue]]]:
        """The rules that find something. `evidence` is the rest of a `RuleContext`.

        Citations are added to `cited`, by path.
        """
        if not self.rules:
            return []
        as_text = as_numbers = RuleContext(value, *evidence)
        if (own := self.shape.converter) and own.has_decimals:
            as_numbers = RuleContext(own.with_numbers(value), *evidence)
        broken = []
        for rule in self.rules:
            is_as_text = as_text is as_numbers or _is_about_text(rule)
            if found := rule.issues(context := as_text if is_as_text else as_numbers):
                broken.append((rule, found))
            if rule.spec.cite and cited is not None:
                cited |= {citation.path: citation for citation in rule.citations(context)}
        return broken

    def valid_examples(self) -> list[Example]:
        """Without those whose item a data source has dropped or hidden since they were loaded."""
        examples = self.describe().examples
        if not self.shape.sources and not any(rule.source for rule in self.rules):
            return examples
        return [example for example in examples if self.can_show(example)]

    def can_show(self, example: Example) -> bool:
        """Whether it passes the shape and the rules, with the data sources as they are now."""
        return not any(self._check_example(example, True))

    def has_items_of(self, output: Any) -> bool:
        """All that can be checked of an output with placeholders: its ids may still be shown."""
        issues = self.shape.current().check(output) if self.shape.sources else []
        context = RuleContext(output, None)
        issues += [issue for rule in self.rules if rule.source for issue in rule.issues(context)]
        return all(issue.code in OF_TEXT for issue in errors(issues))

    def as_shown(self, example: Example) -> tuple[str, Example]:
        """Its user turn, and the example with its answer as a model may see it."""
        if not self.redactor:
            return self.user_turn(example.input), example
        vault = self.redactor.example_vault()
        turn = self.hidden_input(vault, example.input).turn
        # The schema shows these anyway, and a placeholder that the input lacks would mislead.
        schemas = subschemas(self.shape.schema.document)
        listed = [value for _, schema in schemas for value in Node(schema).values or ()]
        output, abstain = vault.hide([example.output, example.abstain], listed)
        answer = {"output": output, "abstain": abstain}
        return vault.cover_known(turn), example.model_copy(update=answer)

    def hidden_input(self, vault: "Vault", given: Any, has_attachments: bool = False) -> "Hidden":
        """Raises DetectorError, and whatever the template raises."""
        from worker.redaction.redactor import hidden_input

        return hidden_input(vault, given, lambda one: self.user_turn(one, has_attachments))

    def text_of(self, given: Any) -> str:
        """What cases and requests are compared by. Raises as `hidden_input` does."""
        if self.redactor:
            return self.hidden_input(self.redactor.vault(), given).text
        return given if isinstance(given, str) else self.user_turn(given)

    def user_turn(self, given: Any, has_attachments: bool = False) -> str:
        """Raises whatever the template raises on this input."""
        return self._prompt.render(given, has_attachments)

    def _compile(
        self, definition: IntentDefinition, scope: Scope, shape_is_meant: bool
    ) -> _Mistakes:
        shape = None
        try:
            self.shape = Shape(shape_of(definition), scope.types, scope.sources)
            shape = self.shape if shape_is_meant else None
        except SchemaError as error:
            yield ("shape", *error.at), str(error)
        try:
            self._input = None if definition.input is None else Schema(definition.input)
        except SchemaError as error:
            yield ("input", *error.at), str(error)
        schemas = {("shape", "schema"): definition.shape.json_schema, ("input",): definition.input}
        for key, document in schemas.items():
            yield from (((*key, *at), message) for at, message in slips(document))
        for at, _ in choices.uses(definition.input):
            yield ("input", *at), "enum_from works only in the shape."
        yield from self._prompt.mistakes
        self._compile_redact(definition)
        yield from self.redactor.mistakes if self.redactor else ()
        for index, spec in enumerate(definition.rules):
            try:
                self.rules += (rule := Rule(spec, scope.sources),)
            except RuleError as error:
                yield ("rules", index, error.key), str(error)
                continue
            if shape and spec.path and not shape.types & {"object", "array"}:
                yield ("rules", index, "path"), f"a {shape.label} has no parts; leave `path` out."
            elif shape and (unknown := rule.path.unknown_key(shape.root)):
                yield ("rules", index, "path"), f"the schema has no '{unknown[0]}'.{hint(*unknown)}"
            elif shape and (array := rule.path.skipped_array(shape.root)) is not None:
                cure = f"write {array}[*] for each item, or {array}[0] for one."
                yield ("rules", index, "path"), f"an array has no keys; {cure}"
            known = {"input": definition.input, "result": shape and shape.schema.document}
            for name, schema in known.items():
                for mistake in path_mistakes([p for p in rule.reads if p[0] == name], schema):
                    yield ("rules", index, "expr"), mistake

    def _compile_redact(self, definition: IntentDefinition) -> None:
        if definition.redact:
            from worker.redaction.redactor import Redactor

            authored = str(definition.as_written()).replace("\\n", " ")
            self.redactor = Redactor(definition.redact, self.scope.detectors, authored)

    def _check_examples(self, definition: IntentDefinition) -> _Mistakes:
        for index, example in enumerate(definition.examples):
            for key, message in self._check_example(example, definition.abstain):
                yield ("examples", index, key), message

    def _check_example(self, example: Example, may_abstain: bool) -> Iterator[tuple[str, str]]:
        for issue in self.check_input(example.input):
            yield "input", f"the example fails the input schema. {issue.message}"
        try:
            self.user_turn(example.input)
            if self.redactor:
                self.as_shown(example)
        except Exception as error:
            yield "input", f"the prompt fails on this example: {str(error).rstrip('.')}."
        if example.abstain is not None:
            if not may_abstain:
                yield "abstain", "an example can abstain only with `abstain: true`."
            return
        output = self.shape.as_shown(copy.deepcopy(example.output))
        shape_issues = self.shape.current().check(output)
        if not shape_issues and self.shape.converter:
            _, shape_issues = self.shape.converter.convert(output)
        for issue in shape_issues:
            yield "output", f"the example does not fit the shape. {issue.message}"
        for rule, found in () if shape_issues else self.apply_rules(output, example.input):
            if rule.source and not rule.source.loaded:
                continue  # a plugin's, which `check` does not fetch
            for issue in errors(found):
                yield "output", f"the example breaks the rule '{issue.code}'. {issue.message}"


def _fingerprint(meaning: Any) -> str:
    return strictjson.digest(meaning, 16)


def _is_about_text(rule: Rule) -> bool:
    spec = rule.spec
    lists_text = any(
        isinstance(one, str) for one in (*(spec.one_of or ()), *(spec.not_one_of or ()))
    )
    return lists_text or not {"pattern", "min_length", "max_length", "in_source"}.isdisjoint(
        spec.checks
    )
