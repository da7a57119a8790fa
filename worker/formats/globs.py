"""Globs of names, as a configuration lists them."""

import fnmatch
import re
from collections.abc import Iterable
from typing import Annotated

from worker.formats.sections import OneOrMany

Globs = Annotated[list[str], OneOrMany]


def matcher(globs: Iterable[str]) -> "re.Pattern[str]":
    """Matches a whole name against any of the globs, ignoring case."""
    return re.compile("|".join(map(fnmatch.translate, globs)) or r"(?!)", re.IGNORECASE)
