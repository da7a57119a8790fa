"""A Redis client from a section of the configuration."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator

from worker.errors import ConfigError, needs_extra
from worker.formats.credentials import Secret

if TYPE_CHECKING:
    from redis.asyncio import Redis


def _redis_address(url: str) -> str:
    """No message repeats a part of it, since it may hold a password."""
    if not url.startswith(("redis://", "rediss://", "unix://")):
        raise ValueError(
            "must start with redis://, rediss:// or unix://, as in redis://HOST:6379/0"
        )
    try:
        parts = urlsplit(url)
        if not (parts.port != 0 and (parts.hostname or parts.scheme == "unix")):
            raise ValueError
    except ValueError:
        raise ValueError("must have a host and a port such as redis://HOST:6379/0") from None
    # The client would pass over anything else, and use database 0.
    if parts.scheme != "unix" and not re.fullmatch(r"/*[0-9]*/*", parts.path):
        raise ValueError("the database must be a number, as in redis://HOST:6379/0")
    return url


RedisAddress = Annotated[str, AfterValidator(_redis_address)]


def connect(
    section: str, url: str, password_env: str | None, password_file: Path | None
) -> "Redis":
    """It connects at its first command. Raises ConfigError."""
    try:
        from redis.asyncio import BlockingConnectionPool, Redis
    except ImportError:
        raise ConfigError(f"{section}.kind: redis {needs_extra('redis')}.") from None
    password = Secret(f"{section}.password", password_env, password_file).get()
    try:
        return Redis.from_pool(BlockingConnectionPool.from_url(url, password=password))
    except ValueError as error:
        raise ConfigError(f"{section}.url: {error}.") from None
