"""The `store` and `budgets` sections of the configuration."""

import datetime
import re
from collections.abc import Collection
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, PositiveFloat, field_validator, model_validator

from worker.formats.durations import PositiveDuration
from worker.formats.globs import Globs, matcher
from worker.formats.redis_url import RedisAddress
from worker.formats.sections import Lowered, NoBoolean, RelativePath, Section

_LENGTHS = {"hour": 3600, "day": 86400}
_LABELS = {"hour": "%Y-%m-%dT%H", "day": "%Y-%m-%d", "month": "%Y-%m"}


class StoreSettings(Section):
    kind: Annotated[Literal["sqlite", "redis"], Lowered] = "sqlite"
    """`sqlite` is a file under data_dir, for the processes of one machine."""
    url: RedisAddress | None = None
    """For `redis`, such as redis://redis:6379/0, or rediss:// with TLS."""
    password_env: str | None = None
    password_file: RelativePath | None = None
    timeout: PositiveDuration = 2.0
    """A store that takes longer to answer counts as away."""

    @model_validator(mode="after")
    def _only_redis_has_an_address(self) -> Self:
        if self.kind == "redis" and not self.url:
            raise ValueError("kind: redis needs a url")
        if self.kind != "redis" and (self.url or self.password_env or self.password_file):
            raise ValueError("a url or a password needs kind: redis")
        return self


class Period(NamedTuple):
    label: str
    start: float  # seconds since the epoch
    end: float


class BudgetSettings(Section):
    cost: Annotated[PositiveFloat, NoBoolean]
    """In the currency of the providers' prices."""
    per: Annotated[Literal["hour", "day", "month"], Lowered]
    """Periods are those of the calendar, in UTC."""
    intents: Globs = Field(default_factory=lambda: ["*"], min_length=1)
    """Globs of the intents whose calls count."""
    each: Annotated[Literal["tenant"], Lowered] | None = None
    """Gives every tenant a budget of this size."""
    when_spent: Annotated[Literal["wait", "fail"], Lowered] | None = None
    """Default: wait for the next period, but fail with `each`."""

    @field_validator("intents")
    @classmethod
    def _one_glob_each(cls, globs: list[str]) -> list[str]:
        """No intent's name has a comma or a space, so such a glob would silently cap nothing."""
        for glob in globs:
            if re.search(r"[,\s]", re.sub(r"\[[^]]*\]", "", glob)):
                raise ValueError(
                    f"'{glob}' can match no intent. Write several as a list: [Orders.*, Support.*]"
                )
        return globs

    def idle_globs(self, intents: Collection[str]) -> list[str]:
        """Those that match none of these, and so cap nothing."""
        return [glob for glob in self.intents if not any(map(matcher([glob]).match, intents))]

    @property
    def fails(self) -> bool:
        return self.when_spent == "fail" if self.when_spent else bool(self.each)

    def covers(self, intent: str) -> bool:
        return bool(matcher(self.intents).match(intent))

    def period_at(self, moment: float) -> Period:
        now = datetime.datetime.fromtimestamp(moment, datetime.UTC)
        label = now.strftime(_LABELS[self.per])
        if length := _LENGTHS.get(self.per):
            start = moment // length * length
            return Period(label, start, start + length)
        first = now.replace(day=1, hour=0, minute=0, second=0, microsecond=0)
        following = (first + datetime.timedelta(days=32)).replace(day=1)
        return Period(label, first.timestamp(), following.timestamp())
