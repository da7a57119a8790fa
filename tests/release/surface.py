"""Reads today's public surface, in the form that comparing.py takes."""

import ast
import dataclasses
import enum
import inspect
import json
import re
import runpy
import subprocess
import sys
import tempfile
import typing
from contextlib import suppress
from functools import cache
from pathlib import Path
from unittest import mock

import msgspec
import typer

import worker
from tests.release.internals import settings_of
from worker import plugin, providers, testing
from worker.runtime import events

# No underscore hides these, but nothing promises them.
UNPROMISED = re.compile(
    r"plugin\.TYPE_CHECKING|events\.(IntentRef|Result)\b|Snapshot(\(|\.state|\.shadows)"
    r"|\.(checked_against|preview|load_sources|engine|kafka|as_written|overridden_by|tightened_by|from_settings|model_config)\b"
)
SPECIAL = {"__aenter__", "__aexit__", "__iter__", "__len__", "__contains__"}
LISTED_ELSEWHERE = worker.Result, worker.Issue, providers.Prefix, providers.Turn
PLAIN = str | int | float | list | tuple | dict | None


def _is_ours(thing):
    return thing.__module__.partition(".")[0] == "worker"


def _fields(kind):
    """By name, the fields of a dataclass, a struct or a pydantic model."""
    if dataclasses.is_dataclass(kind):
        return {field.name: field for field in dataclasses.fields(kind)}
    if isinstance(kind, type) and issubclass(kind, msgspec.Struct):
        return {field.name: field for field in msgspec.structs.fields(kind)}
    return getattr(kind, "model_fields", {})


def _default(value):
    """An object's own defaults are listed under its keys."""
    return {"default": json.loads(json.dumps(value)) if isinstance(value, PLAIN) else "an object"}


def parameters(name, function):
    given = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    for position, one in enumerate(given):
        facts = {"kind": one.kind.description}
        if stars := {one.VAR_POSITIONAL: "*", one.VAR_KEYWORD: "**"}.get(one.kind):
            yield f"{name}({stars})", facts
            continue
        if one.kind is not one.KEYWORD_ONLY:
            facts["position"] = position
        factory = getattr(_fields(function).get(one.name), "default_factory", None)
        default = factory() if callable(factory) else one.default
        facts |= {"required": True} if default is one.empty else _default(default)
        yield f"{name}({one.name})", facts


def _function(name, function, **facts):
    yield name, {"is": "async " * inspect.iscoroutinefunction(function) + "function", **facts}
    yield from parameters(name, function)


def _inside(hint):
    yield hint
    for argument in typing.get_args(hint):
        yield from _inside(argument)


def _choices(hint):
    options = (part if isinstance(part, enum.EnumType) else [part] for part in _inside(hint))
    words = [str(one) for some in options for one in some if isinstance(one, str)]
    return {"choices": words} if words else {}


def _attributes(name, kind):
    """Also those of what the fields hold, whose classes may have no public name."""
    hints = typing.get_type_hints(kind) if _fields(kind) else {}
    for field in _fields(kind):
        yield f"{name}.{field}", _choices(hints[field])
        for part in _inside(hints[field]):
            if part not in LISTED_ELSEWHERE and not hasattr(part, "model_fields"):
                yield from _attributes(f"{name}.{field}", part)


def _class(name, kind):
    bases = [base.__name__ for base in kind.__mro__[1:] if issubclass(base, Exception)]
    yield name, {"is": "class"} | ({"bases": bases} if bases else {})
    if issubclass(kind, enum.Enum):
        yield from ((f"{name}.{one.name}", {"value": one.value}) for one in kind)
        return
    if typing.Protocol not in kind.__bases__:
        with suppress(ValueError):  # an error with the built-in constructor
            yield from parameters(name, kind)
    yield from _attributes(name, kind)
    ours = [base for base in kind.__mro__ if _is_ours(base)]
    members = {member for base in ours for member in (*vars(base), *inspect.get_annotations(base))}
    for member in sorted(members - _fields(kind).keys()):
        at, value = f"{name}.{member}", getattr(kind, member, ...)
        users_write_it = kind is worker.Catalog or getattr(value, "__isabstractmethod__", False)
        facts = {"required": True} if users_write_it else {}
        if member.startswith("_"):
            yield from [(at, {})] if member in SPECIAL else ()
        elif callable(value):
            yield from _function(at, value, **facts)
        else:
            yield at, _default(value) if isinstance(value, PLAIN) else facts


def _runtime():
    return worker.Runtime(providers={"default": testing.ScriptedProvider()})


def _library():
    for module in (worker, plugin, providers, testing, events):
        for member in sorted(vars(module) if module in (plugin, events) else module.__all__):
            name, value = f"{module.__name__}.{member}", getattr(module, member)
            is_defined = getattr(value, "__name__", None) == member
            if member[0] == "_" or inspect.ismodule(value) or (is_defined and not _is_ours(value)):
                continue
            describe = _class if inspect.isclass(value) else _function
            yield from describe(name, value) if is_defined else [(name, {})]
    for name, instance, members in (  # attributes that only an instance has
        ("worker.Runtime", _runtime(), "catalog types validators"),
        ("worker.DefinitionError", worker.DefinitionError([]), "problems"),
        ("worker.IntentNotFoundError", worker.IntentNotFoundError(""), "suggestions problems"),
        ("worker.providers.ProviderError", testing.error(), "cause retry_after"),
        ("worker.testing.ScriptedProvider", testing.ScriptedProvider(), "calls"),
    ):
        yield from ((f"{name}.{one}", {}) for one in members.split() if hasattr(instance, one))
    major, minor = plugin.CONTRACT_VERSION.split(".")
    versions = [f"{major}.{earlier}" for earlier in range(int(minor) + 1)]
    yield "worker.plugin.CONTRACT_VERSION", {"choices": versions}


def library():
    return {name: facts for name, facts in _library() if not UNPROMISED.search(name)}


def _command(name, command):
    yield name, {}
    arguments = [one for one in command.params if one.param_type_name == "argument"]
    for one in command.params:
        facts = {"required": True} if one.required else _default(one.default)
        many = one.multiple or one.nargs == -1
        facts["takes"] = "no value" if getattr(one, "is_flag", False) else "many" if many else "one"
        facts |= _choices(one.type_descriptor.annotation)
        spellings = [f"ARGUMENT{arguments.index(one) + 1}"] if one in arguments else one.opts
        yield from ((f"{name} {word}", facts) for word in (*spellings, *one.secondary_opts))
    for word, inner in getattr(command, "commands", {}).items():
        yield from _command(f"{name} {word}", inner)


def commands():
    """Of the application that `python -m worker` would call."""
    with mock.patch.object(typer.Typer, "__call__", autospec=True) as call, suppress(SystemExit):
        runpy.run_module("worker", run_name="__main__")
    return dict(_command("intent-worker", typer.main.get_command(call.call_args.args[0])))


def _forms(schema, root):
    if isinstance(schema, dict):
        yield schema
        if reference := schema.get("$ref"):
            yield from _forms(root["$defs"][reference.rpartition("/")[2]], root)
        for branch in (*schema.get("anyOf", ()), *schema.get("oneOf", ())):
            yield from _forms(branch, root)


def keys(schema, root=None, at=""):
    """Every key that a JSON Schema allows, at any depth."""
    root = root or schema
    required = [one.get("required", ()) for one in _forms(schema, root) if "properties" in one]
    for form in _forms(schema, root):
        yield from keys(form.get("items"), root, f"{at}[]")
        yield from keys(form.get("additionalProperties"), root, f"{at}.*")
        for key, inner in form.get("properties", {}).items():
            name, forms = f"{at}.{key}".lstrip("."), list(_forms(inner, root))
            facts = {"required": True} if all(key in some for some in required) else {}
            facts |= next((_default(one["default"]) for one in forms if "default" in one), {})
            if choices := [choice for one in forms for choice in one.get("enum", ())]:
                facts["choices"] = choices
            yield name, facts
            yield from keys(inner, root, name)


@cache
def _editor_schemas():
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, "-m", "worker.editor_schemas", folder], check=True)
        return {path.name: json.loads(path.read_text()) for path in Path(folder).iterdir()}


def config_keys():
    found = dict(keys(_editor_schemas()["config.schema.json"]))
    for key, value in settings_of(_runtime())["routes"]["default"].items():
        found[f"routes.*.{key}"].setdefault("default", value)  # the schema leaves out lists
    return found


def intent_keys():
    return dict(keys(_editor_schemas()["intent.schema.json"]))


def request_keys():
    catalog = worker.InMemoryCatalog([{"name": "Echo", "instruction": "Say it back."}])
    return dict(keys(worker.export_json_schema("Echo", catalog, include_hidden=True)))


def log_events():
    """The literal first argument of each log call in the package."""
    levels = {"debug", "info", "warning", "error", "exception", "critical"}
    found = set()
    for path in Path(worker.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            match node:
                case ast.Call(ast.Attribute(attr=level), [ast.Constant(str(event)), *_]):
                    found |= {event} if level in levels and event.isidentifier() else set()
    return {event: {} for event in sorted(found)}


# Those that need a running worker come from scenario.py.
SECTIONS = {
    read.__name__: read
    for read in (library, commands, config_keys, intent_keys, request_keys, log_events)
}
