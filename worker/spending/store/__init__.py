"""What the workers of one deployment share: the ledger's books, the journal's pages, and notes."""

from pathlib import Path

from worker.spending.settings import StoreSettings
from worker.spending.store.base import Store, StoreError

__all__ = ["Store", "StoreError", "open_store"]


def open_store(settings: StoreSettings, data_dir: Path) -> Store:
    """It connects at its first use. Raises ConfigError."""
    if settings.kind == "redis":
        from worker.spending.store.on_redis import RedisStore

        return RedisStore(settings)
    from worker.spending.store.on_sqlite import SqliteStore

    return SqliteStore(settings, data_dir / "store.sqlite")
