"""The `routes` section of the configuration."""

import fnmatch
import graphlib
import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, PositiveInt, field_validator, model_validator

from worker.formats.durations import parse_time
from worker.formats.expressions import Expression
from worker.formats.sections import Lowered, OneOrMany, Section
from worker.runtime.policy import Policy
from worker.runtime.retries import Patience

EVENT_NAMES = ("event", "key")
_EVENT_KEYS = ("intent", "when", "id", "input", "context")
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


def _topic(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", name) or name in (".", ".."):
        raise ValueError("a topic's name is made of up to 249 letters, digits, '.', '_' and '-'")
    return name


Topic = Annotated[str, AfterValidator(_topic)]
Globs = Annotated[list[str], OneOrMany]
_Expression = Annotated[str, AfterValidator(lambda text: Expression(text, EVENT_NAMES).source)]


def matcher(globs: Iterable[str]) -> "re.Pattern[str]":
    """Matches a whole name against any of the globs, ignoring case."""
    return re.compile("|".join(map(fnmatch.translate, globs)) or r"(?!)", re.IGNORECASE)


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
    max_held: PositiveInt = 10_000
    """Waiting requests and finished documents that the route holds before it takes no more."""
    max_bytes: PositiveInt = 64 * 1024 * 1024
    """The same in bytes, over running requests and waiting documents."""
    max_request_bytes: PositiveInt | None = None
    """Default: the top-level key of that name."""
    start: str = "earliest"
    """For a new group: earliest, latest, or a time such as 2027-01-05T10:00:00Z."""
    forward_headers: Globs = Field(default_factory=lambda: list(_TRACE_HEADERS))
    format: Annotated[Literal["request", "json", "text"], Lowered] = "request"
    intent: str | None = None
    """For events. Default: the record's `intent` header."""
    when: _Expression | None = None
    """For events: this and the next three are expressions over `event` and `key`."""
    id: _Expression | None = None
    input: _Expression | None = None
    context: _Expression | None = None

    @property
    def reads(self) -> list[str]:
        return [self.requests, self.retry] if self.retry else [self.requests]

    @property
    def writes(self) -> list[str]:
        return list(dict.fromkeys(filter(None, (self.results, self.failures, self.audit))))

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

    @model_validator(mode="after")
    def _event_keys_need_events(self) -> Self:
        for key in _EVENT_KEYS:
            if self.format == "request" and getattr(self, key) is not None:
                raise ValueError(f"'{key}' is for routes with format: json or text")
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
