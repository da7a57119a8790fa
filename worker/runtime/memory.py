"""Accepted values, kept so that the same question is not paid for twice."""

import asyncio
import logging
import time
from types import NoneType
from typing import Annotated, Any, Literal

from cachetools import TTLCache
from pydantic import PositiveInt

from worker.formats import strictjson
from worker.formats.durations import PositiveDuration
from worker.formats.redis_url import connect
from worker.formats.sections import Lowered, RelativePath, Section
from worker.runtime.plan import Plan
from worker.runtime.request import Request
from worker.runtime.result import Attempt

log = logging.getLogger(__name__)
_ENTRY_OVERHEAD = 400  # bytes that the cache itself spends on an entry, roughly
_REST_SECONDS = 2.0
_SHORTEST_FAIR_WAIT = 0.1  # no answer in less than this says nothing about Redis


class MemorySettings(Section):
    kind: Annotated[Literal["local", "redis"], Lowered] = "local"
    ttl: PositiveDuration = 86400.0
    max_bytes: PositiveInt = 64 * 1024 * 1024
    """For `local`: beyond it, the entries used longest ago go."""
    url: str = "redis://127.0.0.1:6379/0"
    password_env: str | None = None
    password_file: RelativePath | None = None
    timeout: PositiveDuration = 1.0
    """For `redis`: a slower answer is a miss."""


class LocalStore:
    def __init__(self, settings: MemorySettings) -> None:
        self._entries: TTLCache[str, bytes] = TTLCache(
            settings.max_bytes, settings.ttl, getsizeof=lambda entry: len(entry) + _ENTRY_OVERHEAD
        )

    async def get(self, key: str, seconds: float) -> bytes | None:
        return self._entries.get(key)

    async def put(self, key: str, entry: bytes, seconds: float) -> None:
        if len(entry) + _ENTRY_OVERHEAD <= self._entries.maxsize:
            self._entries[key] = entry

    async def close(self) -> None:
        self._entries.clear()


class RedisStore:
    """Redis being away costs a miss. After a failure it is left alone for a moment."""

    def __init__(self, settings: MemorySettings) -> None:
        self._redis = connect("memory", settings.url, settings.password_env, settings.password_file)
        self._settings = settings
        self._skip_until = 0.0

    async def _command(self, seconds: float, *words: Any) -> Any:
        if time.monotonic() < self._skip_until:
            return None
        try:
            async with asyncio.timeout(min(seconds, self._settings.timeout)):
                return await self._redis.execute_command(*words)  # type: ignore[no-untyped-call]
        except Exception as error:
            if isinstance(error, TimeoutError) and seconds < _SHORTEST_FAIR_WAIT:
                return None
            if time.monotonic() >= self._skip_until:
                log.warning("memory_unavailable", extra={"error": type(error).__name__})
            self._skip_until = time.monotonic() + _REST_SECONDS
            return None

    async def get(self, key: str, seconds: float) -> bytes | None:
        entry: bytes | None = await self._command(seconds, "GET", key)
        return entry

    async def put(self, key: str, entry: bytes, seconds: float) -> None:
        milliseconds = max(1, int(self._settings.ttl * 1000))
        await self._command(seconds, "SET", key, entry, "PX", milliseconds)

    async def fault(self) -> str | None:
        """Why an entry cannot be written, if it cannot."""
        try:
            async with asyncio.timeout(max(self._settings.timeout, 3)):
                await self._redis.set("intent-worker:doctor", b"", px=1)
        except Exception as error:
            return f"Redis cannot be used: {str(error).rstrip('.') or 'it does not answer'}."
        return None

    async def close(self) -> None:
        await self._redis.aclose()


class Memory:
    def __init__(self, settings: MemorySettings) -> None:
        # Either gives up after `seconds`, and never raises.
        self.store = RedisStore(settings) if settings.kind == "redis" else LocalStore(settings)

    @staticmethod
    def key(plan: Plan, request: Request) -> str:
        target = plan.target
        asked_of = target.upstream.name, target.model, target.upstream.settings.params
        files = request.attached.identities or request.attachments
        question = plan.ref.fingerprint, asked_of, request.input, files
        return f"intent-worker:{plan.ref.name}:{strictjson.digest(question)}"

    async def recall(self, key: str, plan: Plan, seconds: float) -> tuple[Any, float | None] | None:
        """A value and its confidence. An unreadable entry is a miss, and so is a fallback's."""
        stored = await self.store.get(key, seconds)
        try:
            entry = strictjson.loads(stored, strictjson.MAX_DEPTH + 1) if stored else None
        except strictjson.JsonError:
            return None
        match entry:
            case {"format": 1, "value": value, "provider": provider, "model": model, **rest}:
                chosen = [(t.upstream.name, t.model) for t in (plan.target, plan.escalation) if t]
                sureness: Any = rest.get("confidence")
                is_whole = isinstance(sureness, int | float if plan.thresholds else NoneType)
                return (value, sureness) if is_whole and (provider, model) in chosen else None
        return None

    async def keep(
        self,
        key: str,
        plan: Plan,
        attempt: Attempt,
        value: Any,
        confidence: float | None,
        seconds: float,
    ) -> None:
        decided_by = {"intent": plan.ref, "provider": attempt.provider, "model": attempt.model}
        measured = {} if confidence is None else {"confidence": confidence}
        entry = strictjson.encode({"format": 1, "value": value, **decided_by, **measured})
        await self.store.put(key, entry, seconds)
