"""A route's `cdc` and `outputs`."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from worker.checks.schemas import Schema
from worker.formats import strictjson
from worker.formats.expressions import Expression
from worker.formats.sections import Lowered, OneOrMany, Section

OUTPUT_NAMES = ("result", "context", "key", "document")
Layout = Expression | dict[str, "Layout"]


def _topic(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", name) or name in (".", ".."):
        raise ValueError("a topic's name is made of up to 249 letters, digits, '.', '_' and '-'")
    return name


Topic = Annotated[str, AfterValidator(_topic)]


def _layout(written: Any, at: str = "") -> Layout:
    if isinstance(written, dict) and written:
        return {str(key): _layout(member, f"{at}{key}: ") for key, member in written.items()}
    if isinstance(written, dict | list) or written is None:
        raise ValueError(f"{at}expected an expression, or keys with expressions")
    source = written if isinstance(written, str) else strictjson.dumps(written)
    try:
        return Expression(source, OUTPUT_NAMES)
    except ValueError as error:
        is_words = bool(re.fullmatch(r"[\w -]+", source)) and "Did you mean" not in str(error)
        cure = f" Fixed text needs quotes of its own: \"'{source}'\"." * is_words
        raise ValueError(f"{at}{error}{cure}") from None


def _leaves(layout: Layout) -> Iterator[Expression]:
    if isinstance(layout, Expression):
        yield layout
    else:
        for member in layout.values():
            yield from _leaves(member)


class CdcSettings(Section):
    """The events are Debezium's. Expressions see the row after the change as `row`."""

    columns: Annotated[list[str], OneOrMany, Field(min_length=1)] | None = None
    """An update runs only if it may have changed one of these. Default: any column."""
    deletes: Annotated[Literal["skip", "tombstone"], Lowered] = "skip"
    """`tombstone` puts one on every output."""


class OutputSettings(Section):
    topic: Topic
    format: Annotated[
        Literal["json", "connect_json", "avro", "json_schema", "protobuf"], Lowered
    ] = "json"
    when: Annotated[str, AfterValidator(lambda s: Expression(s, OUTPUT_NAMES).source)] | None = None
    """An expression over `result`, `context`, `key` and `document`."""
    value: str | dict[str, Any] = "result"
    """Such an expression, or keys with such expressions."""
    json_schema: dict[str, Any] | None = Field(None, alias="schema")
    """A JSON Schema. Default: the latest of the subject TOPIC-value, else a derived one."""

    @property
    def subject(self) -> str:
        return f"{self.topic}-value"

    def layout(self) -> Layout:
        return _layout(self.value)

    def condition(self) -> Expression | None:
        return None if self.when is None else Expression(self.when, OUTPUT_NAMES)

    def expressions(self) -> list[Expression]:
        return [*filter(None, [self.condition()]), *_leaves(self.layout())]

    @field_validator("value", mode="before")
    @classmethod
    def _is_layout(cls, written: Any) -> Any:
        layout = _layout(written)
        return layout.source if isinstance(layout, Expression) else written

    @field_validator("json_schema")
    @classmethod
    def _is_schema(cls, document: dict[str, Any] | None) -> dict[str, Any] | None:
        return None if document is None else Schema(document).document

    @model_validator(mode="after")
    def _protobuf_has_no_schema(self) -> Self:
        if self.format == "protobuf" and self.json_schema is not None:
            raise ValueError(f"protobuf takes its schema from the subject {self.subject} alone")
        return self
