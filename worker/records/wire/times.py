"""Dates, times and timestamps: counts since 1970 or midnight, to ISO 8601 and back.

Every count has a text. A year beyond 1 to 9999 gets a sign and six digits or more.
`digits` is how many a count has after the second: 3, 6 or 9.
"""

import re
from datetime import date
from typing import Any

from worker.records.wire.errors import must_be
from worker.records.wire.kinds import Leaf

_EPOCH = date(1970, 1, 1).toordinal()
_CYCLE_DAYS = 146_097  # the calendar repeats after 400 years
_DAY = r"(\d{4}|[-+]\d{6,18})-(\d\d)-(\d\d)"
_CLOCK = r":([0-5]\d)(?::([0-5]\d)(?:\.(\d{1,18}))?)?"
_DATE = re.compile(_DAY, re.ASCII)
_TIME = re.compile(rf"(-?)(\d{{2,16}}){_CLOCK}", re.ASCII)
_TIMESTAMP = re.compile(
    rf"{_DAY}[Tt ]([01]\d|2[0-3]){_CLOCK}([Zz]|[-+](?:[01]\d|2[0-3]):[0-5]\d)?", re.ASCII
)
# PostgreSQL's, as Debezium counts them in milliseconds and microseconds alike.
_INFINITIES = {"infinity": 9223372036825200000, "-infinity": -9223372036832400000}
_TWO_DIGITS = [f"{number:02}" for number in range(60)]


def day_text(days: int) -> str:
    if -_EPOCH < days <= 2_932_896:
        return date.fromordinal(days + _EPOCH).isoformat()
    cycles, days = divmod(days, _CYCLE_DAYS)
    day = date.fromordinal(days + _EPOCH)
    return f"{day.year + 400 * cycles:+07}{day.isoformat()[4:]}"


def _days(year: str, month: str, day: str) -> int:
    """Raises ValueError."""
    cycles, near = (
        (0, int(year)) if len(year) == 4 else (int(year) // 400 - 1, int(year) % 400 + 400)
    )
    return date(near, int(month), int(day)).toordinal() - _EPOCH + cycles * _CYCLE_DAYS


def fraction_text(part: int, digits: int) -> str:
    if not part:
        return ""
    return f".{part:0{digits}}".removesuffix("000").removesuffix("000")


def _clock_text(count: int, digits: int) -> str:
    seconds, part = divmod(count, 10**digits)
    minutes, second = _TWO_DIGITS[seconds // 60 % 60], _TWO_DIGITS[seconds % 60]
    return f"{seconds // 3600:02}:{minutes}:{second}{fraction_text(part, digits)}"


def _count(hour: str, minute: str, second: str | None, part: str | None, digits: int) -> int:
    count: int = (int(hour) * 3600 + int(minute) * 60 + int(second or 0)) * 10**digits
    if not part:
        return count
    if part[digits:].strip("0"):
        raise must_be(f"a time with at most {digits} digits after the second")
    return count + int(part[:digits].ljust(digits, "0"))


def _write_date(value: Any) -> int:
    try:
        if isinstance(value, str) and (found := _DATE.fullmatch(value)):
            days = _days(*found.groups())
            if -(2**31) <= days < 2**31:
                return days
    except ValueError:
        pass
    raise must_be("a date, such as 2027-01-05")


DATE = Leaf({"type": "string", "format": "date"}, _write_date, day_text)


def time(digits: int, *, is_span: bool = False) -> Leaf:
    """A span may be negative or longer than a day, as MySQL's TIME."""
    most = (2**31 if digits == 3 else 2**63) - 1 if is_span else 86_400 * 10**digits

    def read(count: int) -> str:
        return _clock_text(count, digits) if count >= 0 else f"-{_clock_text(-count, digits)}"

    def write(value: Any) -> int:
        if isinstance(value, str) and (found := _TIME.fullmatch(value)):
            sign, hour, minute, second, part = found.groups()
            count = _count(hour, minute, second, part, digits)
            if count <= most + bool(sign) and (is_span or not sign):
                return -count if sign else count
        raise must_be("a time of day with no zone, such as 10:00:00")

    return Leaf({"type": "string", "format": "time", "precision": digits}, write, read)


def timestamp(digits: int, *, is_zoned: bool, bits: int = 64) -> Leaf:
    per_day, limit, suffix = 86_400 * 10**digits, 2 ** (bits - 1), "Z" * is_zoned
    wanted = (
        f"a timestamp with {'a' if is_zoned else 'no'} zone, such as 2027-01-05T10:00:00{suffix}"
    )
    by_name = _INFINITIES if digits < 9 else {}  # in nanoseconds, those counts are ordinary times
    by_count = {count: name for name, count in by_name.items()}

    def read(count: int) -> str:
        if count in by_count:
            return by_count[count]
        days, rest = divmod(count, per_day)
        return f"{day_text(days)}T{_clock_text(rest, digits)}{suffix}"

    def write(value: Any) -> int:
        if not isinstance(value, str):
            raise must_be(wanted)
        if value in by_name:
            return by_name[value]
        if not (found := _TIMESTAMP.fullmatch(value)) or bool(found[8]) != is_zoned:
            raise must_be(wanted)
        year, month, day, hour, minute, second, part, zone = found.groups()
        try:
            days = _days(year, month, day)
        except ValueError:
            raise must_be(wanted) from None
        count: int = days * per_day + _count(hour, minute, second, part, digits)
        if zone and len(zone) > 1:
            offset = _count(zone[1:3], zone[4:], None, None, digits)
            count += offset if zone[0] == "-" else -offset
        if not -limit <= count < limit:
            raise must_be(
                f"a timestamp that {bits} bits hold with {digits} digits after the second"
            )
        return count

    format = "date-time" if is_zoned else "local-date-time"
    return Leaf({"type": "string", "format": format, "precision": digits}, write, read)


def timestamp_text(*, is_zoned: bool) -> Leaf:
    """For a codec that holds the text itself."""
    counted = timestamp(9, is_zoned=is_zoned, bits=128)

    def write(value: Any) -> Any:
        if not (isinstance(value, str) and value in _INFINITIES):
            counted.write(value)
        return value

    # PostgreSQL and MySQL keep microseconds.
    return Leaf(counted.schema | {"precision": 6}, write)
