"""The `routes` section of the configuration."""

import graphlib
from collections.abc import Mapping
from typing import Annotated, Literal, Self

from pydantic import Field, PositiveInt, ValidationInfo, field_validator, model_validator

from worker.formats.durations import parse_time
from worker.formats.expressions import Expression
from worker.formats.globs import Globs, matcher
from worker.formats.sections import Lowered, Section
from worker.records.output_settings import CdcSettings, OutputSettings, Topic
from worker.records.wire.settings import Format
from worker.runtime.policy import Policy
from worker.runtime.retries import Patience

# In the order of their evaluation.
_EXPRESSIONS = ("when", "id", "context", "tenant", "input", "attachments")
_TRACE_HEADERS = (
    "traceparent",
    "tracestate",
    "baggage",
    "b3",
    "x-b3-*",
    "uber-trace-id",
    "*correlation*id",
    "x-request-id",
)


def _names(cdc: object) -> tuple[str, ...]:
    return ("event", "key", "row") if cdc else ("event", "key")


class RouteSettings(Section):
    requests: Topic = "intents.requests"
    results: Topic = "intents.results"
    failures: Topic = "intents.failures"
    audit: Topic | None = None
    """Gets request and document of `critical` intents, which need it."""
    shadow: Topic | None = None
    """Gets the comparisons of shadow versions, best effort."""
    retry: Topic | None = None
    """Also read, as requests. `redrive` writes here in place of a topic of events."""
    group_id: str | None = None
    """Default: kafka.group_id. Two routes that read one topic need different ones."""
    intents: Globs = Field(default_factory=lambda: ["*"])
    """Globs of the intents that this route may run."""
    accept_answers: bool = False
    """Lets a request bring a person's `answer`. On the `retry` topic one always may."""
    ordering: Annotated[Literal["key", "none"], Lowered] = "key"
    concurrency: PositiveInt = 256
    fair: bool = False
    """Reads ahead within the next two bounds, and starts by `priority`, then by tenant in turn."""
    max_held: PositiveInt = 10_000
    """Waiting requests and finished documents that the route holds before it takes no more."""
    max_bytes: PositiveInt = 64 * 1024 * 1024
    """The same in bytes, over running requests and waiting documents."""
    max_request_bytes: PositiveInt | None = None
    """Default: the top-level key of that name."""
    start: str = "earliest"
    """For a new group: earliest, latest, or a time such as 2027-01-05T10:00:00Z."""
    forward_headers: Globs = Field(default_factory=lambda: list(_TRACE_HEADERS))
    format: Annotated[Literal["request", Format], Lowered] = "request"
    key_format: Annotated[Format, Lowered] = "text"
    cdc: CdcSettings | None = None
    intent: str | None = None
    """For events. Default: the record's `intent` header."""
    when: str | None = None
    """For events: this and the next five are expressions over `event`, `key` and `row`."""
    id: str | None = None
    input: str | None = None
    context: str | None = None
    tenant: str | None = None
    attachments: str | None = None
    content: Annotated[Literal["full", "none"], Lowered] = "full"
    """`none` keeps input, replies, drafts and quoted values out of documents, logs and traces."""
    outputs: list[OutputSettings] = Field(default_factory=list)
    """Records of your own shape, published with each accepted result."""

    @property
    def reads(self) -> list[str]:
        return [self.requests, self.retry] if self.retry else [self.requests]

    @property
    def writes(self) -> list[str]:
        own = self.results, self.failures, self.audit
        return list(dict.fromkeys(filter(None, (*own, *(one.topic for one in self.outputs)))))

    @property
    def formats(self) -> list[Format]:
        """All that it reads and writes."""
        named = self.format, self.key_format, *(output.format for output in self.outputs)
        return [name for name in named if name != "request"]

    @property
    def has_typed_events(self) -> bool:
        return not {self.format, self.key_format} <= {"request", "json", "text"}

    @property
    def leaves_tombstones(self) -> bool:
        return self.cdc is not None and self.cdc.deletes == "tombstone"

    def has_events_on(self, topic: str) -> bool:
        return self.format != "request" and topic != self.retry

    def expressions(self) -> dict[str, Expression]:
        sources = {key: getattr(self, key) for key in _EXPRESSIONS}
        sources["input"] = self.input or ("row" if self.cdc else None)
        return {k: Expression(s, _names(self.cdc)) for k, s in sources.items() if s is not None}

    def runs(self, intent: str) -> bool:
        """Whether a record of `requests` can lead to a run of that intent."""
        is_named = (self.intent or intent).casefold() == intent.casefold()
        return is_named and bool(matcher(self.intents).match(intent))

    def takes_answers_on(self, topic: str) -> bool:
        return self.accept_answers or topic == self.retry

    def policy(self, max_request_bytes: int) -> Policy:
        """`max_request_bytes` is the default, for a route that sets none."""
        allowed = matcher(self.intents)
        return Policy(
            Patience.OUTAGES,
            max_request_bytes=self.max_request_bytes or max_request_bytes,
            may_run=None if "*" in self.intents else lambda name: bool(allowed.match(name)),
            has_audit=bool(self.audit),
            takes_answer=lambda origin: bool(origin and self.takes_answers_on(origin.topic)),
            reports_finished=False,
            may_give_up=True,
        )

    @field_validator("start")
    @classmethod
    def _is_start(cls, start: str) -> str:
        if start.lower() in ("earliest", "latest"):
            return start.lower()
        if parse_time(start) is not None:
            return start
        raise ValueError("must be earliest, latest, or a time with its zone: 2027-01-05T10:00:00Z")

    @field_validator(*_EXPRESSIONS)
    @classmethod
    def _is_expression(cls, source: str | None, info: ValidationInfo) -> str | None:
        names = _names(info.data.get("cdc", True))  # absent where it has a mistake of its own
        return None if source is None else Expression(source, names).source

    @field_validator("cdc", mode="before")
    @classmethod
    def _may_be_a_switch(cls, given: object) -> object:
        return {} if given is True else None if given is False else given

    @model_validator(mode="after")
    def _event_keys_need_events(self) -> Self:
        for key in ("intent", *_EXPRESSIONS):
            if self.format == "request" and getattr(self, key) is not None:
                raise ValueError(f"'{key}' is for routes with format: json or text, or a schema's")
        if self.cdc and self.format in ("request", "text"):
            raise ValueError("'cdc' needs the format that Debezium writes, such as connect_json")
        if self.leaves_tombstones and (not self.outputs or self.ordering == "none"):
            raise ValueError("'deletes: tombstone' needs 'outputs', and 'ordering: key'")
        return self

    @model_validator(mode="after")
    def _side_topics_stand_apart(self) -> Self:
        if self.shadow and self.shadow == self.audit:
            raise ValueError("'shadow' and 'audit' each need a topic of their own")
        for key in ("audit", "shadow"):
            if getattr(self, key) in (self.results, self.failures):
                raise ValueError(
                    f"'{key}' needs a topic of its own, since its records are no documents"
                )
        for output in self.outputs:
            if output.topic in (self.results, self.failures, self.audit, self.shadow):
                raise ValueError(
                    f"the output {output.topic} needs a topic of its own, apart from the documents"
                )
        if self.retry == self.requests:
            raise ValueError("'retry' needs a topic of its own")
        return self


def check_routes(routes: Mapping[str, RouteSettings], default_group: str) -> None:
    """Raises ValueError for routes that would share records, or pay for them without end."""
    readers: dict[tuple[str, str], str] = {}
    for name, route in routes.items():
        for topic in route.reads:
            other = readers.setdefault((route.group_id or default_group, topic), name)
            if other != name:
                raise ValueError(
                    f"the routes '{other}' and '{name}' both read {topic}; "
                    "give one of them a group_id of its own"
                )
    written = {name: {*route.writes, route.shadow} for name, route in routes.items()}
    fed_by = {
        name: [feeder for feeder, topics in written.items() if topics.intersection(route.reads)]
        for name, route in routes.items()
    }
    try:
        graphlib.TopologicalSorter(fed_by).prepare()
    except graphlib.CycleError as error:
        loop = error.args[1]
        raise ValueError(f"the route '{loop[0]}' feeds itself: {' -> '.join(loop)}") from None
