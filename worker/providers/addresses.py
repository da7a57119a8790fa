"""The address of a call, from `base_url`, the API and the vendor's routes."""

import re
from dataclasses import dataclass
from urllib.parse import quote, unquote

import httpx

from worker.providers.vendors import ApiName, Vendor

_PATHS = {"chat": "/chat/completions", "responses": "/responses", "messages": "/v1/messages"}


@dataclass(frozen=True)
class Address:
    url: str
    model: str  # as the body must name it
    body_version: str | None = None  # as in `Route`
    has_breakpoints: bool = True


def address_of(base_url: str, vendor: Vendor, api: ApiName, model: str) -> Address:
    """`base_url` may already end in an API's path."""
    base, _, query = str(httpx.URL(base_url)).partition("#")[0].partition("?")
    ending = "(/v1)?(/messages)?" if api == "messages" else "(/chat/completions|/responses)?"
    base = re.sub(f"(?<!/){ending}/*$", "", base, count=1)
    for route in vendor.routes:
        if route.api == api and (found := re.fullmatch(route.base, f"{base}?{query}")):
            url = found.expand(route.url).replace("{model}", quote(model, safe=":@"))
            named = unquote(found.groupdict().get("model", "")) or model
            return Address(url.removesuffix("?"), named, route.body_version, route.has_breakpoints)
    return Address(f"{base}{_PATHS[api]}?{query}".removesuffix("?"), model)


def embeddings_address(base_url: str, vendor: Vendor, model: str) -> Address:
    """Every vendor that has them has them beside chat."""
    chat = address_of(base_url, vendor, "chat", model)
    return Address(re.sub(rf"{_PATHS['chat']}(?=\?|$)", "/embeddings", chat.url), chat.model)


def address_beside(base_url: str, vendor: Vendor, api: ApiName, path: str, query: str = "") -> str:
    """Of a path that is beside chat, or under messages. The query of `base_url` is kept."""
    base, _, own = address_of(base_url, vendor, api, "").url.partition("?")
    queries = "&".join(filter(None, (own, query)))
    return f"{base.removesuffix(_PATHS['chat'])}{path}?{queries}".removesuffix("?")
