"""The store on Redis. Each operation is one script, so it is atomic and takes one round trip."""

from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any

import msgspec

from worker.formats.redis_url import connect
from worker.spending.settings import StoreSettings
from worker.spending.store.base import KEPT_SECONDS, Store
from worker.spending.store.postings import SECONDS_TO_REPORT, Balance, Head, Posted, Posting

_PREFIX = "intent-worker/"  # memory's keys go on with a colon
_POST = files(__package__).joinpath("post.lua").read_text()
_TURN_PAGES = """
local texts, deleted, found = cjson.decode(ARGV[1]), tonumber(ARGV[2]), {}
for index, key in ipairs(KEYS) do
  if index <= #texts then
    redis.call("APPEND", key, texts[index])
    redis.call("EXPIRE", key, ARGV[3])
  elseif index <= #texts + deleted then
    redis.call("DEL", key)
  else
    found[key] = redis.call("GET", key) or nil
  end
end
return cjson.encode(found)
"""
_MEET = """
local time = redis.call("TIME")
local now, seconds, notes, live = time[1] + time[2] / 1e6, tonumber(ARGV[3]), {}, {}
redis.call("HSET", KEYS[1], ARGV[1], string.format("%.3f ", now + seconds) .. ARGV[2])
redis.call("EXPIRE", KEYS[1], math.max(redis.call("TTL", KEYS[1]), math.ceil(seconds)))
notes = redis.call("HGETALL", KEYS[1])
for index = 1, #notes, 2 do
  local ends, note = string.match(notes[index + 1], "^(%S+) (.*)$")
  if tonumber(ends) < now then
    redis.call("HDEL", KEYS[1], notes[index])
  else
    table.insert(live, { notes[index], note })
  end
end
return live
"""


class RedisStore(Store):
    def __init__(self, settings: StoreSettings) -> None:
        super().__init__(settings)
        assert settings.url
        self._redis = connect("store", settings.url, settings.password_env, settings.password_file)
        from redis.exceptions import RedisError

        self.errors = (RedisError,)
        self._scripts = {s: self._redis.register_script(s) for s in (_POST, _TURN_PAGES, _MEET)}

    def _say(self, error: Exception) -> str:
        said = super()._say(error)
        if said.startswith(("HELLO must be called with", "Authentication required")):
            return "Redis wants a password, so set store.password_env or store.password_file"
        return said

    async def _run(self, script: str, keys: Sequence[str], *arguments: Any) -> Any:
        return await self._scripts[script]([_PREFIX + key for key in keys], arguments)

    async def _post(self, posting: Posting) -> Posted:
        keys = [f"writer/{posting.writer}", *(f"book/{book.key}" for book in posting.books)]
        keys += [f"settled/{one.once}" for one in posting.settle if one.once]
        text = msgspec.json.encode(posting)
        reply = await self._run(_POST, keys, text, SECONDS_TO_REPORT, KEPT_SECONDS)
        return msgspec.json.decode(reply, type=Posted)

    async def _turn_pages(
        self, append: Mapping[str, str], delete: Sequence[str], read: Sequence[str]
    ) -> dict[str, str]:
        keys = [f"page/{key}" for key in (*append, *delete, *read)]
        texts = msgspec.json.encode(list(append.values()))
        reply = await self._run(_TURN_PAGES, keys, texts, len(delete), KEPT_SECONDS)
        found = msgspec.json.decode(reply) or {}
        return {key.removeprefix(f"{_PREFIX}page/"): text for key, text in found.items()}

    async def _meet(self, key: str, member: str, note: bytes, seconds: float) -> dict[str, bytes]:
        live = await self._run(_MEET, [f"notes/{key}"], member, note, seconds)
        return {name.decode(): text for name, text in live}

    async def _head(self, book: str) -> Head:
        reading: Any = self._redis.hget(f"{_PREFIX}book/{book}", "#")
        return msgspec.json.decode(await reading or "[]", type=Head)

    async def _balances(self, book: str, cursor: str) -> tuple[str | None, dict[str, Balance]]:
        key = f"{_PREFIX}book/{book}"
        scanned: Any = await self._redis.hscan(key, int(cursor or 0), "=*", count=2000)
        after, fields = scanned
        return str(after) if after else None, {
            name[1:].decode(): msgspec.json.decode(text, type=Balance)
            for name, text in fields.items()
        }

    async def _risks(self) -> list[str] | None:
        from redis.exceptions import ResponseError

        try:
            about = await self._redis.info()  # managed services refuse CONFIG, but allow this
        except ResponseError:
            return None
        risks = []
        if about.get("aof_enabled") == 0:
            risks.append("A restart loses what it wrote last: set `appendonly yes`.")
        if about.get("maxmemory") and about.get("maxmemory_policy", "noeviction") != "noeviction":
            risks.append("It drops keys when it is full: set `maxmemory-policy noeviction`.")
        if about.get("cluster_enabled"):
            risks.append(
                "It is a cluster, where one script cannot reach all keys: use one primary."
            )
        return risks if risks or "aof_enabled" in about else None

    async def close(self) -> None:
        await self._redis.aclose()
