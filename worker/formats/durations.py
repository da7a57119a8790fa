"""Durations as people write them (`250ms`, `20s`, `5m`, `1h`, or seconds), and points in time."""

import datetime
import math
import re
from typing import Annotated

from pydantic import BeforeValidator, Field, WithJsonSchema

_SECONDS = {"ms": 0.001, "s": 1.0, "m": 60.0, "h": 3600.0, "d": 86400.0}
_PATTERN = r"^\s*(\d+(?:\.\d+)?)\s*(ms|s|m|h|d)?\s*$"


def parse_duration(written: object) -> float:
    seconds = math.nan
    if isinstance(written, str) and (match := re.match(_PATTERN, written)):
        seconds = float(match[1]) * _SECONDS[match[2] or "s"]
    elif isinstance(written, int | float) and not isinstance(written, bool):
        seconds = written
    if not 0 <= seconds < 1e9:
        raise ValueError("must be a duration such as 250ms, 20s, 5m, 1h or a number of seconds")
    return float(seconds)


def parse_time(written: object) -> float | None:
    """Seconds since the epoch. None unless it is a time in ISO 8601, with its zone."""
    if not isinstance(written, str):
        return None
    try:
        moment = datetime.datetime.fromisoformat(written.upper())
    except ValueError:
        return None
    return moment.timestamp() if moment.tzinfo else None


def format_duration(seconds: float) -> str:
    for unit in ("h", "m"):
        if seconds >= _SECONDS[unit] and seconds % _SECONDS[unit] == 0:
            return f"{seconds / _SECONDS[unit]:g}{unit}"
    return f"{seconds:g}s" if seconds >= 1 else f"{seconds * 1000:g}ms"


_SCHEMA = {"anyOf": [{"type": "number", "minimum": 0}, {"type": "string", "pattern": _PATTERN}]}
Duration = Annotated[float, BeforeValidator(parse_duration), WithJsonSchema(_SCHEMA)]
PositiveDuration = Annotated[Duration, Field(gt=0)]
