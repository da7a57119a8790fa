import gzip
import subprocess
import sys

import pytest

from tests.harness.wire import envelope, framed
from worker.records.wire.errors import UnreadableError
from worker.records.wire.formats import Decoded, Formats
from worker.records.wire.guessing import looks_like

read = Formats(None).read


def test_json_and_text_have_no_type():
    assert read("json", b'{"a": 1.5}') == Decoded({"a": 1.5}, None)
    assert read("text", "\ufeffgrüß".encode()) == Decoded("grüß", None)


@pytest.mark.parametrize(
    ("format", "payload", "words"),
    [
        ("json", framed(7, b"\x02a"), "looks like a registry's wire format: set `format: avro`"),
        ("text", framed(7, b"\x02a"), "looks like a registry's wire format: set `format: avro`"),
        ("connect_json", framed(7, b'{"a":1}'), "set `format: json_schema`"),
        ("text", b"Obj\x01\x04\x14avro.codec", "an Avro container file"),
        ("avro", b"Obj\x01\x04\x14avro.codec", "an Avro container file"),
        ("avro", b'{"a": 1}', "plain JSON: set `format: json`"),
        ("protobuf", envelope(None, 1), "set `format: connect_json`"),
        ("json", gzip.compress(b"{}", mtime=0), "gzip"),
        ("text", "hi".encode("utf-16"), "UTF-16"),
        ("json", b"Dear team", "set `format: text`"),
        ("avro", b"", "not Avro in a registry's wire format."),
        ("avro", b"\0\xff\xff\xff\xff\0", "not Avro in a registry's wire format."),
    ],
)
def test_a_record_in_another_format_says_what_it_looks_like(format, payload, words):
    with pytest.raises(UnreadableError) as refusal:
        read(format, payload)
    assert words in str(refusal.value)


@pytest.mark.parametrize("payload", [b'{"a4711":1,"a4711":2}', b"[4711e999]", b'{"a4711": '])
def test_broken_json_is_refused_with_no_quote_and_no_guess(payload):
    with pytest.raises(UnreadableError, match="not valid JSON") as refusal:
        read("json", payload)
    assert "4711" not in str(refusal.value)
    assert "looks like" not in str(refusal.value)


def test_a_guess_is_a_sentence_or_nothing():
    assert looks_like(b"[1]") == "This looks like plain JSON: set `format: json`."
    assert looks_like(b"\x08\x96\x01") is looks_like(b"") is looks_like(b"[" * 100_000) is None


def test_no_library_of_the_extra_is_imported_until_a_schema_needs_it():
    code = """if True:
        import sys
        from worker.records.wire.formats import Formats
        Formats(None).read("connect_json", b'{"schema": {"type": "string"}, "payload": "a"}')
        assert not {"fastavro", "google.protobuf", "grpc_tools"} & set(sys.modules)"""
    subprocess.run([sys.executable, "-c", code], check=True)
