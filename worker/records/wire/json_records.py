"""JSON under a JSON Schema: from a registry, with its references, or only as a writer's check."""

import re
from collections.abc import Callable
from typing import Any
from urllib.parse import urldefrag, urljoin

import jsonschema_rs
from referencing import Registry
from referencing.jsonschema import DRAFT7

from worker.formats import strictjson
from worker.records.wire import scalars, times
from worker.records.wire.converting import Converter
from worker.records.wire.errors import MisfitError, UnusableSchemaError, unknown_field
from worker.records.wire.json_kinds import kind_of
from worker.records.wire.kinds import Leaf
from worker.records.wire.plain import read_json, write_json
from worker.records.wire.registry import Source
from worker.records.wire.typed import HEADER_BYTES, Decoded, Reader, Typed, Writer, header
from worker.schema.embedding import Definitions, as_draft_7
from worker.schema.nodes import Node
from worker.schema.plain import Json, subschemas

_MARK = "Derived by intent-worker."
_NO_BASE = "json-schema:///"  # what the validator takes a schema without `$id` to be under
_ZONE = re.compile(r"([Zz]|[-+]\d\d:\d\d)$")


def _accepts(leaf: Leaf) -> Callable[[str], bool]:
    def accepts(text: str) -> bool:
        try:
            leaf.write(text)
        except MisfitError:
            return False
        return True

    return accepts


_is_time = _accepts(times.time(9))
# The standard's own formats would refuse some of what is read, such as a time with no zone,
# and draft 7 has no uuid.
_FORMATS = {
    "uuid": _accepts(scalars.UUID_TEXT),
    "date": _accepts(times.DATE),
    "time": lambda text: _is_time(_ZONE.sub("", text)),
    "date-time": _accepts(times.timestamp_text(is_zoned=True)),
    "local-date-time": _accepts(times.timestamp_text(is_zoned=False)),
}


class JsonSchema:
    """`others` are the documents that it may refer to, by address. Nothing is ever fetched."""

    def __init__(self, document: Any, others: dict[str, Any] | None = None) -> None:
        self._document = document
        self._others = others or {}
        root = Node(document)
        if others:
            resources = [
                (at, Node(one, draft=DRAFT7).draft.create_resource(one))
                for at, one in others.items()
            ]
            registry: Registry[Any] = Registry().with_resources(resources)
            root = Node(document, registry.resolver_with_root(root.draft.create_resource(document)))
        self.kind = kind_of(root)

    def reader(self) -> Reader:
        typed, convert = Typed(self.kind), Converter(lambda leaf: leaf.read).whole(self.kind)
        return lambda payload: Decoded(convert(read_json(payload[HEADER_BYTES:])), typed)

    def writer(self, schema_id: int | None) -> Writer:
        """Without an id, it writes plain JSON."""
        validator = self._validator()
        convert = Converter(lambda leaf: leaf.write).whole(self.kind)
        start = b"" if schema_id is None else header(schema_id)
        names = {
            name
            for document in (self._document, *self._others.values())
            for _, schema in subschemas(document)
            for name in schema.get("properties", ())
        }

        def encode(value: Any) -> bytes:
            written = write_json(value := convert(value))
            try:
                if validator is None or validator.is_valid(value):
                    return start + written
                error = next(validator.iter_errors(value))
            except ValueError:  # such as a key that is no text
                raise MisfitError("must be JSON data") from None
            raise _misfit(error, value, names)

        is_marked = isinstance(self._document, dict) and self._document.get("$comment") == _MARK
        return Writer(self.kind, encode, is_ours=is_marked or schema_id is None)

    def _validator(self) -> Any:
        if self._document == {}:
            return None
        try:
            return jsonschema_rs.validator_for(
                self._document, validate_formats=True, formats=_FORMATS, retriever=self._retrieve
            )
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            raise UnusableSchemaError(str(error).partition("\n")[0].rstrip(".")) from None

    def _retrieve(self, address: str) -> Any:
        if (found := self._others.get(address.removeprefix(_NO_BASE))) is None:
            raise LookupError("it is not among the schema's references in the registry")
        return found


def parse(source: Source) -> JsonSchema:
    others: dict[str, Any] = {}

    def visit(one: Source, address: str) -> Any:
        """A reference's name is what the `$ref` says, which is relative to its own document."""
        document = strictjson.loads(one.text, max_depth=200)
        own = document.get("$id", document.get("id")) if isinstance(document, dict) else None
        base = urljoin(address, own) if isinstance(own, str) else address
        for name, referred in one.references.items():
            if (at := urldefrag(urljoin(base, name)).url) not in others:
                others[at] = {}
                others[at] = visit(referred, at)
                others.setdefault(name, others[at])
        return document

    return JsonSchema(visit(source, ""), others)


def derive(document: Json) -> Json:
    """The schema to register: marked, and in draft 7, which every registry reads."""
    definitions = Definitions("#/definitions/", as_draft_7)
    root = definitions.embed(document, "value")
    root |= {"definitions": definitions.table} if definitions.table else {}
    return {"$schema": "http://json-schema.org/draft-07/schema#", **root, "$comment": _MARK}


def _misfit(error: Any, value: Any, names: set[str]) -> MisfitError:
    """The validator's own message would quote the value."""
    while error.kind.name in ("anyOf", "oneOf") and getattr(error.kind, "context", None):
        # Beside null, there is often one branch only. Else the one that got furthest was meant.
        firsts = [branch[0] for branch in error.kind.context if branch]
        meant = [one for one in firsts if getattr(one.kind, "types", None) != ["null"]]
        deeper = [one for one in meant if len(one.instance_path) > len(error.instance_path)]
        if len(meant) != 1 and not deeper:
            break
        error = max(deeper or meant, key=lambda one: len(one.instance_path))
    misfit = _complaint(error.kind)
    path: list[str | int] = []
    for step in error.instance_path:
        if isinstance(value, list) and isinstance(step, int) and step < len(value):
            path.append(step)
            value = value[step]
        else:
            path.append(str(step) if str(step) in names else "*")  # a map's keys are data
            value = value.get(str(step)) if isinstance(value, dict) else None
    return MisfitError(misfit.complaint, *path, *misfit.path)


def _complaint(kind: Any) -> MisfitError:
    if kind.name == "required":
        return MisfitError("is missing, and the schema requires it", kind.property)
    if kind.name in ("additionalProperties", "unevaluatedProperties"):
        return unknown_field(kind.unexpected[0])
    if kind.name == "type":
        return MisfitError(f"must be of type {' or '.join(kind.types)}")
    for detail in ("options", "expected_value", "limit", "pattern", "format", "multiple_of"):
        if hasattr(kind, detail):
            wanted = strictjson.brief(getattr(kind, detail), 300)
            return MisfitError(f"must meet the schema's `{kind.name}`: {wanted}")
    return MisfitError(f"must meet the schema's `{kind.name}`")
