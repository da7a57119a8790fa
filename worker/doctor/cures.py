"""What to do about a provider's error."""

import re
from typing import Any

from worker.catalog.intent import Intent
from worker.providers.calls import Cause, Prefix, ProviderError
from worker.providers.upstream import Target

_BY_CAUSE = {
    Cause.BAD_KEY: "Check the key of {at}, and that it may use this model.",
    Cause.NO_CREDIT: "Add credit to the account of {at}, or raise its spending limit.",
    Cause.UNKNOWN_MODEL: "Check the model's name, and the base_url of {at}.",
    Cause.NO_CONNECTION: "Check the base_url, proxy and ca_file of {at}, and that the server runs.",
    Cause.RATE_LIMIT: "Run doctor again in a minute.",
    Cause.UNAVAILABLE: "See the provider's status page, and run doctor again.",
    Cause.SERVER_ERROR: "Check the base_url, vendor and kind of {at}, or run doctor again.",
    Cause.TIMEOUT: "Check that the server is not overloaded, or still loading the model.",
}
_BAD_IDENTITY = (
    "Check that this machine has a {kind} identity, with a role that may use the model. The "
    "manual's page on cloud identity lists where it is looked for."
)
# By the words of a refusal. The first that fits.
_BY_WORDS = {
    r"max_completion_tokens.*max_tokens|max_tokens.*max_completion_tokens": (
        "In {at}, check `vendor`, or set `output_tokens_field`."
    ),
    r"max_(completion_|output_)?tokens|context": "Lower limits.output_tokens.",
    r"/responses|responses api": "Set `api: responses` in {at}.",
    r"schema|response_format|output_config|json mode": (
        "In {at}, check `vendor`. If it is right, set `structured_output: json`, or `prompt`."
    ),
    r"tool|function": "Use a model that takes tools, and check `vendor` and `api` in {at}.",
}


def cure_for(error: ProviderError, target: Target, prefix: Prefix, intent: Intent | None) -> str:
    """`intent` is the one that made the call, if one did."""
    at, words = f"providers.{target.upstream.name}", str(error).lower()
    if error.cause is Cause.BAD_KEY and (auth := target.upstream.settings.auth):
        return _BAD_IDENTITY.format(kind=auth.kind)
    if error.cause in _BY_CAUSE:
        return _BY_CAUSE[error.cause].format(at=at)
    for key, value in prefix.params.items():
        if re.search(rf"\b{re.escape(key.lower())}\b", words):
            return f"Remove or change `{key}` in {_where_set(key, value, target, intent)}."
    fitting = (cure for pattern, cure in _BY_WORDS.items() if re.search(pattern, words))
    otherwise = "Check `vendor` and `params`; `intent-worker describe` shows what is sent."
    return next(fitting, otherwise).format(at=at)


def _where_set(key: str, value: Any, target: Target, intent: Intent | None) -> str:
    places = {f"the params of providers.{target.upstream.name}": target.upstream.settings.params}
    if intent:
        definition = intent.describe()
        places[f"the params of {intent.source}"] = definition.params
        if definition.escalate:
            places[f"escalate.params of {intent.source}"] = definition.escalate.params or {}
    setting_it = (place for place, params in places.items() if params.get(key, ...) == value)
    return next(setting_it, f"the params of the provider's `fallback` that leads to {target}")
