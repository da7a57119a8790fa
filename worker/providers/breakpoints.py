"""Explicit prompt caching, as Chat Completions and Responses spell it."""

import re

from worker.providers.api import Api, Json


def mark_for_cache(api: Api, fields: Json, message: Json, part_type: str) -> None:
    """Ends the cached prefix with `message`, on the models that take that.

    Their own breakpoint lies after the input, so every call would pay to write what none reads.
    """
    takes_it = re.search(api.vendor.cache_breakpoints, api.address.model.lower())
    if takes_it and api.address.has_breakpoints and api.settings.prompt_cache:
        fields.setdefault("prompt_cache_options", {"mode": "explicit"})
        part = {"type": part_type, "text": message["content"]}
        message["content"] = [part | {"prompt_cache_breakpoint": {"mode": "explicit"}}]
