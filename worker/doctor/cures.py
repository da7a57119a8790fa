"""What to do about a provider's error."""

import re

from worker.providers.calls import Cause, Prefix, ProviderError
from worker.providers.upstream import Target

_BY_CAUSE = {
    Cause.BAD_KEY: "Check the key or `auth` of {at}, and that it may use this model.",
    Cause.NO_CREDIT: "Add credit to the account of {at}, or raise its spending limit.",
    Cause.UNKNOWN_MODEL: "Check the model's name, and the base_url of {at}.",
    Cause.NO_CONNECTION: "Check the base_url, proxy and ca_file of {at}, and that the server runs.",
    Cause.RATE_LIMIT: "Run doctor again in a minute.",
    Cause.UNAVAILABLE: "See the provider's status page, and run doctor again.",
    Cause.SERVER_ERROR: "Check the base_url, vendor and kind of {at}, or run doctor again.",
    Cause.TIMEOUT: "Check that the server is not overloaded, or still loading the model.",
}
# By the words of a refusal. The first that fits.
_BY_WORDS = {
    r"max_completion_tokens.*max_tokens|max_tokens.*max_completion_tokens": (
        "Set `vendor` or `output_tokens_field` in {at}."
    ),
    r"max_(completion_|output_)?tokens|context": "Lower limits.output_tokens.",
    r"/responses|responses api": "Set `api: responses` in {at}.",
    r"schema|response_format|output_config|json mode": (
        "Set `vendor` or `schema_dialect` in {at}; failing that, `structured_output: prompt`."
    ),
    r"tool|function": "Use a model that takes tools, and check `vendor` and `api` in {at}.",
}


def cure_for(error: ProviderError, target: Target, prefix: Prefix, source: str | None) -> str:
    """`source` is the file of the intent that made the call, if one did."""
    at, words = f"providers.{target.upstream.name}", str(error).lower()
    if error.cause in _BY_CAUSE:
        return _BY_CAUSE[error.cause].format(at=at)
    for key, value in prefix.params.items():
        if re.search(rf"\b{re.escape(key.lower())}\b", words):
            is_shared = target.upstream.settings.params.get(key, ...) == value
            return f"Remove or change `{key}` in the params of {at if is_shared else source}."
    fitting = (cure for pattern, cure in _BY_WORDS.items() if re.search(pattern, words))
    otherwise = "Check `vendor` and `params`; `intent-worker describe` shows what is sent."
    return next(fitting, otherwise).format(at=at)
