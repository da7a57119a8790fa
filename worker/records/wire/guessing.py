"""What a payload looks like, for one that is not in the format that was expected."""

import re

import msgspec

from worker.records.wire.errors import UnreadableError

_PACKED = "data: let Kafka's producer compress, and send the value as it is"
_BY_FIRST_BYTES = {
    b"Obj\x01": "an Avro container file: send each of its records in a registry's wire format",
    b"\xc3\x01": "Avro's single-object encoding: send it in a registry's wire format",
    b"\x1f\x8b": f"gzip {_PACKED}",
    b"\x28\xb5\x2f\xfd": f"zstd {_PACKED}",
    b"\x04\x22\x4d\x18": f"lz4 {_PACKED}",
    b"\xff\x06\x00\x00sNaPpY": f"snappy {_PACKED}",
    b"\x82SNAPPY": f"snappy {_PACKED}",
    b"PK\x03\x04": "a zip file",
    b"PAR1\x15": "a Parquet file",
    b"\xac\xed\x00\x05": "a serialized Java object",
    b"\xff\xfe": "UTF-16 text: send UTF-8",
    b"\xfe\xff": "UTF-16 text: send UTF-8",
}
_WIRE = "a registry's wire format: set `format: "
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1a]")
_members = msgspec.json.Decoder(dict[str, msgspec.Raw] | list[msgspec.Raw]).decode


def looks_like(payload: bytes, *tried: str) -> str | None:
    """A sentence with the likely format and the cure, unless it was `tried`. It quotes nothing."""
    format, guess = _guess(payload)
    return f"This looks like {guess}." if guess and format not in tried else None


def not_in_format(statement: str, payload: bytes, *tried: str) -> UnreadableError:
    """The statement, and a guess unless that is one of the formats `tried`."""
    format, guess = _guess(payload)
    hint = f"; this looks like {guess}" if guess and format not in tried else ""
    return UnreadableError(f"{statement}{hint}.")


def _guess(payload: bytes) -> tuple[str | None, str | None]:
    for start, guess in _BY_FIRST_BYTES.items():
        if payload.startswith(start):
            return None, guess
    if len(payload) >= 5 and payload[0] == 0:
        if _json_format(payload[5:]):
            return "json_schema", f"{_WIRE}json_schema`"
        return "avro", f"{_WIRE}avro` (or `protobuf` or `json_schema`)"
    if (format := _json_format(payload)) == "connect_json":
        return format, "JSON in Kafka Connect's envelope: set `format: connect_json`"
    if format:
        return format, "plain JSON: set `format: json`"
    try:
        text = payload.decode("utf-8-sig").lstrip()
    except UnicodeDecodeError:
        return None, None
    if not text or text[0] in '{["' or _CONTROL.search(text):
        return None, None  # it may be JSON that was cut short
    return "text", "plain text: set `format: text`"


def _json_format(payload: bytes) -> str | None:
    try:
        found = _members(payload.removeprefix(b"\xef\xbb\xbf"))
    except (ValueError, RecursionError):
        return None
    is_envelope = isinstance(found, dict) and found.keys() == {"schema", "payload"}
    return "connect_json" if is_envelope else "json"
