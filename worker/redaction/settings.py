"""An intent's `redact`, as it is written."""

import re
from typing import Annotated, Self

from pydantic import Field, field_validator, model_validator

from worker.formats.sections import OneOrMany, Section

BUILT_IN = ("email", "phone", "card", "iban", "ip")


def check_name(name: str) -> None:
    """Raises ValueError for one that cannot be part of a placeholder."""
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,39}", name):
        raise ValueError(
            f"the name '{name}' must start with a letter, "
            "and have at most 40 letters, digits, '_' and '-'"
        )


class Redact(Section):
    detect: Annotated[list[str], OneOrMany] = Field(default_factory=list)
    """Any of email, phone, card, iban and ip, and the detectors of plugins."""
    patterns: dict[str, str] = Field(default_factory=dict)
    """RE2 regular expressions, each under the name that its placeholders get."""

    @field_validator("patterns")
    @classmethod
    def _plain_names(cls, patterns: dict[str, str]) -> dict[str, str]:
        for name in patterns:
            check_name(name)
        return patterns

    @model_validator(mode="after")
    def _finds_something(self) -> Self:
        if not (self.detect or self.patterns):
            raise ValueError("give detect or patterns, such as detect: [email, phone]")
        return self

    @property
    def is_built_in(self) -> bool:
        return not self.patterns and all(name.lower() in BUILT_IN for name in self.detect)
