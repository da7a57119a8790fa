"""A registry's `.proto` text to descriptors, in a pool of their own so that versions do not clash.

protoc runs as a process: in this one it would hold up the loop, and write to the log's stream.
"""

import asyncio
import base64
import importlib
import re
import sys
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool
from google.protobuf.message import DecodeError

from worker.records.wire.errors import RegistryError, UnusableSchemaError
from worker.records.wire.registry import Source

_SECONDS = 30.0
_OWN_NAME = "intent-worker-schema.proto"
_IMPORT = re.compile(r"""["']((?:google|confluent)/[\w/]+\.proto)["']""")
# Confluent's registry may spell a map out as its entries, which protoc lets nobody else do. This
# other option, which nothing uses, carries the mark through it.
_MAP_ENTRY = re.compile(r"\boption\s+map_entry\s*=\s*true\s*;")
_IN_ITS_PLACE = "option no_standard_descriptor_accessor = true;"
_OPTIONS = {
    "file": "File",
    "message": "Message",
    "field": "Field",
    "enum": "Enum",
    "enum_value": "EnumValue",
}

_File = Any  # a FileDescriptorProto


async def compile_file(source: Source) -> Any:
    """Its FileDescriptor."""
    files: dict[str, _File] = {}
    started: set[str] = set()

    async def visit(name: str, one: Source) -> None:
        started.add(name)
        for inner, referred in one.references.items():
            is_standard = inner.startswith("google/protobuf/") and _built_in(inner)
            if inner not in started and not is_standard:
                await visit(inner, referred)
        given = _from_base64(one.text)
        for imported in given.dependency if given else _IMPORT.findall(one.text):
            _add_built_in(imported, files)
        files[name] = given or await _protoc(one.text, files)
        files[name].name = name

    await visit(_OWN_NAME, source)
    pool = descriptor_pool.DescriptorPool()
    try:
        for file in files.values():
            pool.Add(file)
        return pool.FindFileByName(_OWN_NAME)
    except (TypeError, KeyError) as error:
        raise UnusableSchemaError(str(error)[:300]) from None


def _from_base64(text: str) -> _File | None:
    """Confluent's Python client registers descriptors, and some registries keep them so."""
    try:
        return descriptor_pb2.FileDescriptorProto.FromString(base64.b64decode(text, validate=True))
    except (ValueError, DecodeError):
        return None


async def _protoc(text: str, imports: dict[str, _File]) -> _File:
    """No name from the registry becomes a path: what the text imports is handed over compiled."""
    try:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (folder / _OWN_NAME).write_text(_MAP_ENTRY.sub(_IN_ITS_PLACE, text), "utf-8")
            known = descriptor_pb2.FileDescriptorSet(file=imports.values())
            (folder / "in").write_bytes(known.SerializeToString())
            if complaint := await _run(folder, "-I.", "--descriptor_set_in=in", "-oout", _OWN_NAME):
                raise UnusableSchemaError(complaint)
            (file,) = descriptor_pb2.FileDescriptorSet.FromString(
                (folder / "out").read_bytes()
            ).file
    except OSError as error:  # of this machine, and so no fault of the record
        cause = error.strerror or f"it took more than {_SECONDS:g} s"
        cure = "It needs a temporary folder that it can write to (TMPDIR), and to start a process"
        raise RegistryError(f"The Protobuf compiler failed: {cause}. {cure}.", "away") from None
    messages = list(file.message_type) if _MAP_ENTRY.search(text) else []
    for message in messages:
        messages += message.nested_type
        if message.options.no_standard_descriptor_accessor:
            message.options.map_entry = True
    return file


async def _run(folder: Path, *arguments: str) -> str | None:
    """What protoc has against the text, if anything."""
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", "grpc_tools.protoc", *arguments),
        cwd=folder,
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.DEVNULL,
        stderr=asyncio.subprocess.PIPE,
    )
    try:
        async with asyncio.timeout(_SECONDS):
            _, output = await process.communicate()
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
    if process.returncode == 0:
        return None
    lines = [one for one in output.decode(errors="replace").splitlines() if "warning:" not in one]
    if not any(".proto" in one for one in lines):  # it was killed, or did not start
        raise OSError(0, f"it ended with status {process.returncode}")
    return lines[0].replace(f"{_OWN_NAME}:", "line ").rstrip(".")[:300]


def _add_built_in(name: str, files: dict[str, _File]) -> None:
    if name not in files and (file := _built_in(name)):
        for imported in file.dependency:
            _add_built_in(imported, files)
        files[name] = file


def _built_in(name: str) -> _File | None:
    """A file that registries know without a reference."""
    if re.fullmatch(r"google/(protobuf|type)/[a-z_]+\.proto", name):
        try:
            module = importlib.import_module(f"{name.removesuffix('.proto').replace('/', '.')}_pb2")
        except ImportError:
            return None
        return descriptor_pb2.FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)
    return _confluent_files().get(name)


@cache
def _confluent_files() -> dict[str, _File]:
    def field(name: str, number: int, kind: str, label: str = "OPTIONAL") -> dict[str, Any]:
        of = (
            {"type": "TYPE_MESSAGE", "type_name": kind} if "." in kind else {"type": f"TYPE_{kind}"}
        )
        return {"name": name, "number": number, "label": f"LABEL_{label}", **of}

    def texts(*names: str) -> list[dict[str, Any]]:
        return [field(name, number, "STRING") for number, name in enumerate(names, 1)]

    def file(name: str, package: str, *messages: Any, **more: Any) -> _File:
        return descriptor_pb2.FileDescriptorProto(
            name=name, package=package, syntax="proto3", message_type=messages, **more
        )

    entry = {"name": "ParamsEntry", "field": texts("key", "value"), "options": {"map_entry": True}}
    meta = [
        field("doc", 1, "STRING"),
        field("params", 2, ".confluent.Meta.ParamsEntry", "REPEATED"),
        field("tags", 3, "STRING", "REPEATED"),
        field("rules", 4, ".confluent.Rule", "REPEATED"),
    ]
    decimal = [
        field("value", 1, "BYTES"),
        field("precision", 2, "UINT32"),
        field("scale", 3, "INT32"),
    ]
    files = [
        file(
            "confluent/type/decimal.proto", "confluent.type", {"name": "Decimal", "field": decimal}
        ),
        file(
            "confluent/meta.proto",
            "confluent",
            {"name": "Meta", "field": meta, "nested_type": [entry]},
            {"name": "Rule", "field": texts("name", "doc", "expr", "sql")},
            dependency=["google/protobuf/descriptor.proto"],
            extension=[
                field(f"{on}_meta", 1088, ".confluent.Meta")
                | {"extendee": f".google.protobuf.{options}Options"}
                for on, options in _OPTIONS.items()
            ],
        ),
    ]
    return {one.name: one for one in files}
