"""Holds bodies against the types of the official SDKs."""

import types
import typing
from functools import cache
from importlib import import_module

import typing_extensions as extensions

_TYPES = {
    "chat": (
        "openai.types.chat.completion_create_params:CompletionCreateParamsNonStreaming",
        "openai.types.chat:ChatCompletion",
    ),
    "responses": (
        "openai.types.responses.response_create_params:ResponseCreateParamsNonStreaming",
        "openai.types.responses:Response",
    ),
    "messages": (
        "anthropic.types.message_create_params:MessageCreateParamsNonStreaming",
        "anthropic.types:Message",
    ),
}


def _type(name):
    module, _, member = name.partition(":")
    return getattr(import_module(module), member)


@cache
def _fields(kind):
    return extensions.get_type_hints(kind, include_extras=True)


def _misfits(value, hint, at, extras):
    """pydantic would let unknown keys through, and would not look inside an `Iterable`."""
    origin, inner = extensions.get_origin(hint), extensions.get_args(hint)
    if origin in (extensions.Required, extensions.NotRequired, typing.Annotated):
        return _misfits(value, inner[0], at, extras)
    if origin in (typing.Union, types.UnionType):
        found = [_misfits(value, one, at, extras) for one in inner]
        return min(found, key=lambda lines: (bool(lines), -len(lines and min(lines, key=len))))
    if origin in (typing.Literal, extensions.Literal):
        return [] if value in inner else [f"{at}?"]
    if extensions.is_typeddict(hint) and isinstance(value, dict):
        fields = _fields(hint)
        required = [k for k, v in fields.items() if extensions.get_origin(v) is extensions.Required]
        found = [f"{at}.{key} is missing" for key in required if key not in value]
        for key in value.keys() - extras:
            known = key in fields
            here = f"{at}.{key}"
            found += _misfits(value[key], fields[key], here, extras) if known else [f"{here}?"]
        return found
    if origin and len(inner) == 1 and isinstance(value, list):
        return [m for n, v in enumerate(value) for m in _misfits(v, inner[0], f"{at}.{n}", extras)]
    kind = dict if len(inner) == 2 else int | float if hint is float else hint
    is_plain = kind in (dict, str, int, bool, object, type(None), int | float)
    return [] if is_plain and isinstance(value, kind) else [f"{at}?"]


def request_misfits(api, body, extras=frozenset()):
    """`extras` are the keys, at any depth, that a vendor has added to the API."""
    return _misfits(body, _type(_TYPES[api][0]), "body", extras)


def check_reply(api, body):
    _type(_TYPES[api][1]).model_validate(body)
