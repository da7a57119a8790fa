"""An intent as it is written, in a file or in code."""

import json
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    PositiveFloat,
    PositiveInt,
    ValidationInfo,
    field_validator,
    model_validator,
)

from worker.checks.rules import RuleSpec
from worker.checks.shapes import ShapeSpec
from worker.formats.durations import PositiveDuration
from worker.formats.sections import Lowered, NoBoolean, OneOrMany, Section
from worker.learning.settings import Learn
from worker.providers.settings import Params
from worker.redaction.settings import Redact

Names = Annotated[list[str], OneOrMany]


def _as_expression(given: Any) -> Any:
    if not isinstance(given, dict):
        return given
    members = (f"{json.dumps(str(key))}: ({_as_expression(one)})" for key, one in given.items())
    return f"{{{', '.join(members)}}}"


OrMapping = BeforeValidator(_as_expression)  # keys with expressions stand for an object of those


class Limits(Section):
    """A limit that is left out comes from the configuration, else from the built-in defaults."""

    attempts: PositiveInt | None = None
    model_calls: PositiveInt | None = None
    """The judge's calls and tool rounds count."""
    output_tokens: PositiveInt | None = None
    """For each call."""
    timeout: PositiveDuration | None = None
    cost: PositiveFloat | None = None

    _no_booleans = field_validator("*", mode="before")(NoBoolean.func)

    def overridden_by(self, other: "Limits") -> "Limits":
        return self.model_copy(update=other.model_dump(exclude_none=True))

    def tightened_by(self, other: "Limits") -> "Limits":
        asked = other.model_dump(exclude_none=True)
        return self.model_copy(update={k: min(v, getattr(self, k) or v) for k, v in asked.items()})


DEFAULT_LIMITS = Limits(attempts=2, model_calls=6, output_tokens=4096)


class ModelChoice(Section):
    provider: str | None = None
    """Default: the intent's."""
    model: str | None = None
    """Default: the intent's on the intent's provider, else that provider's."""


class Judge(ModelChoice):
    criteria: Names = Field(min_length=1)


class Escalation(ModelChoice):
    from_attempt: int = Field(2, ge=2)
    params: Params | None = None
    """In place of the intent's. Default: the intent's, unless this is another vendor."""

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if not (self.provider or self.model or self.params):
            raise ValueError("name a provider or a model to escalate to, or give params")
        return self


class Rollout(Section):
    """Percent of the requests that name no version. 0 is off."""

    canary: float | None = Field(None, ge=0, le=100)
    """This version answers them."""
    shadow: float | None = Field(None, ge=0, le=100)
    """This version runs as well, only to be compared."""

    @field_validator("*", mode="before")
    @classmethod
    def _is_percent(cls, given: Any) -> Any:
        if isinstance(given, bool):
            raise ValueError("must be a percentage, from 0 to 100")
        return given.removesuffix("%") if isinstance(given, str) else given

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if (self.canary is None) == (self.shadow is None):
            raise ValueError("give either canary or shadow")
        return self


class Example(Section):
    input: Any
    output: Any = None
    abstain: str | None = None
    """In place of `output`: why this input holds no answer."""

    @model_validator(mode="after")
    def _has_one_answer(self) -> Self:
        if "output" not in self.model_fields_set and self.abstain is None:
            raise ValueError("an example needs an output")
        if self.output is not None and self.abstain is not None:
            raise ValueError("give output or abstain, not both")
        return self


class Step(Section):
    id: str = Field(max_length=64)
    """Later expressions have its value as steps.ID."""
    intent: str
    """NAME, or NAME@VERSION."""
    when: str | None = None
    """This and the next two are expressions over `input`, `attachments` and `steps`."""
    each: str | None = None
    """A list. The intent runs on each item, and the step's value is the list of their values."""
    input: Annotated[str | None, OrMapping] = None
    """Default: the request's. With `each` it also has `item`, which is the default."""
    attachments: bool | None = None
    """Whether it gets the request's. Default: if it has neither `input` nor `each`."""

    @field_validator("id")
    @classmethod
    def _is_word(cls, given: str) -> str:
        if not (given.isascii() and given.isidentifier()):
            raise ValueError("an id is made of letters, digits and '_', and starts with a letter")
        return given


class IntentDefinition(Section):
    name: str = Field(max_length=128)
    """Letters, digits, `.`, `_` and `-`. Looked up ignoring case."""
    version: str = Field("1", min_length=1, max_length=64)
    """Text as written: 1.10 is not 1.1."""
    description: str = ""
    enabled: bool = True
    paused: bool = False
    """Under `serve` its requests wait until the pause ends. Elsewhere they are `disabled`."""
    tags: dict[str, str] = Field(default_factory=dict)
    """Copied into every result."""
    level: Annotated[Literal["ephemeral", "standard", "critical"], Lowered] = "standard"
    priority: int = 0
    """Higher goes first when calls queue at a provider."""
    mcp_visible: bool = False
    input: dict[str, Any] | bool | None = None
    """A JSON Schema for the request's input."""
    system: str = ""
    steps: list[Step] = Field(default_factory=list)
    """In place of `instruction`: other intents, which run in this order."""
    result: Annotated[str | None, OrMapping] = None
    """With `steps`: an expression, or keys with expressions. Default: the last step's value."""
    instruction: str
    requirements: Names = Field(default_factory=list)
    prompt: str | None = None
    """A template of the user turn, over `input`."""
    pdf: Annotated[Literal["attach", "text"], Lowered] = "attach"
    """What the model gets of a PDF: the file, or its text."""
    shape: ShapeSpec = Field(default_factory=ShapeSpec)
    show_schema: bool = True
    """false leaves the schema out of the prompt of a call that the server constrains."""
    rules: list[RuleSpec] = Field(default_factory=list)
    validators: Names = Field(default_factory=list)
    judge: Judge | None = None
    examples: list[Example] = Field(default_factory=list)
    limits: Limits = Field(default_factory=Limits)
    provider: str = "default"
    model: str | None = None
    """Default: the provider's."""
    params: Params = Field(default_factory=dict)
    """Over the provider's params, sent as they are."""
    escalate: Escalation | None = None
    abstain: bool = False
    """The model may say that the input holds no answer."""
    repair: bool = True
    memory: bool = True
    tools: Names = Field(default_factory=list)
    """PLUGIN.TOOL, for each that the model may call."""
    data_sources: Names = Field(default_factory=list)
    """The model may look items up in these."""
    rollout: Rollout | None = None
    learn: Learn | None = None
    """What `intent-worker learn` takes from cases."""
    redact: Redact | None = None
    """What a provider gets placeholders for."""

    @field_validator("name")
    @classmethod
    def _plain_name(cls, name: str) -> str:
        if not name or not all(c.isascii() and (c.isalnum() or c in "._-") for c in name):
            raise ValueError("a name is made of the letters A to Z, digits, '.', '_' and '-'")
        return name

    @field_validator("version", mode="before")
    @classmethod
    def _version_as_text(cls, version: Any) -> Any:
        return str(version) if type(version) is int else version

    @field_validator("instruction")
    @classmethod
    def _says_something(cls, instruction: str, info: ValidationInfo) -> str:
        if not instruction.strip() and info.data.get("steps") == []:
            raise ValueError("must not be empty")
        return instruction

    @model_validator(mode="before")
    @classmethod
    def _steps_need_no_instruction(cls, data: Any) -> Any:
        return {"instruction": ""} | data if isinstance(data, dict) and data.get("steps") else data

    @field_validator("input", mode="before")
    @classmethod
    def _is_schema(cls, schema: Any) -> Any:
        if not isinstance(schema, dict | bool | None):
            raise ValueError("must be a JSON Schema, such as {type: string}")
        return schema

    def for_answers(self) -> Self:
        """Without the keys that only say which requests run, and when."""
        learn = self.learn
        if learn and learn.specialist:
            unaudited = learn.specialist.model_copy(update={"audit": 0})
            learn = learn.model_copy(update={"specialist": unaudited})
        return self.model_copy(update={"rollout": None, "paused": False, "learn": learn})

    def as_written(self) -> dict[str, Any]:
        """The keys that differ from their defaults, as JSON data."""
        written = self.model_dump(exclude_defaults=True, warnings=False)
        for example in written.get("examples", ()):
            if "abstain" not in example:
                example.setdefault("output", None)
        if self.steps and not self.instruction:
            del written["instruction"]
        if self.steps and "shape" in self.model_fields_set:  # there, text is no default
            written.setdefault("shape", {"kind": "text"})
        return written
