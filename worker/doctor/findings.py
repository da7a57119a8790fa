"""What `doctor` says about one thing that it tried."""

from typing import Literal

import msgspec


class Finding(msgspec.Struct, frozen=True):
    status: Literal["ok", "warn", "fail"]
    subject: str
    message: str
    cure: str | None = None
