"""A projection as data. Its JSON form is what `--json` prints."""

import msgspec

from worker.evaluation.backlog.ranges import Range


class Sample(msgspec.Struct, frozen=True, kw_only=True):
    runs: int = 0
    failures: dict[str, int] = {}  # by reason
    answered_by: dict[str, int] = {}
    left_out: int = 0  # for a provider's error, or a spent budget
    model_calls: int = 0
    cost: float | None = 0


class Projection(msgspec.Struct, frozen=True, kw_only=True):
    """A figure is None where it cannot be told, and a note says why."""

    label: str
    requests: Range  # that would run, or be answered from memory
    not_run: dict[str, int] = {}
    sample: Sample = Sample()
    cost: Range | None = None
    model_calls: Range | None = None
    input_tokens: Range | None = None
    output_tokens: Range | None = None
    seconds: Range | None = None
    limited_by: str | None = None
    budget_periods: dict[str, Range] = {}  # by budget: how many periods' worth the cost is
    notes: list[str] = []


class Report(msgspec.Struct, frozen=True, kw_only=True):
    route: str
    group: str
    topics: list[str]
    offsets: int
    offsets_read: int
    records: Range
    not_run: dict[str, int]
    other_intents: dict[str, int]
    projections: list[Projection]
    together: Projection | None  # where several intents are named, each once
    notes: list[str]
