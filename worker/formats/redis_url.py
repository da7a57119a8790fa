"""A Redis client from a section of the configuration."""

from pathlib import Path
from typing import TYPE_CHECKING

from worker.errors import ConfigError
from worker.formats.credentials import Secret

if TYPE_CHECKING:
    from redis.asyncio import Redis


def connect(
    section: str, url: str, password_env: str | None, password_file: Path | None
) -> "Redis":
    """It connects at its first command. Raises ConfigError."""
    try:
        from redis.asyncio import BlockingConnectionPool, Redis
    except ImportError:
        raise ConfigError(
            f"{section}.kind: redis needs the `redis` extra: pip install '.[redis]' in a clone."
        ) from None
    password = Secret(f"{section}.password", password_env, password_file).get()
    try:
        return Redis.from_pool(BlockingConnectionPool.from_url(url, password=password))
    except ValueError as error:
        raise ConfigError(f"{section}.url: {error}.") from None
