import json
import select
import socket
import subprocess
import sys
from pathlib import Path

import pytest

SAY = {"say": "name: Say\ninstruction: Say.\n"}


def line(text, **more):
    return json.dumps({"intent": "Say", "input": text, **more}, ensure_ascii=False).encode()


def test_documents_keep_the_order_of_the_lines(cli, project):
    project(
        "quick",
        when={"slow": [""] * 4 + ["late"]},
        delay="5ms",
        intents={"say": SAY["say"] + "limits: {attempts: 5}\n"},
    )
    Path("in.jsonl").write_bytes(b"\n".join([line("slow", id="a"), *[line("other")] * 30]))
    ran = cli("batch", "in.jsonl")
    assert [document["value"] for document in ran.documents] == ["late"] + ["quick"] * 30
    assert [document["id"] for document in ran.documents[:2]] == ["a", "line-2"]
    assert (ran.code, ran.err) == (0, "31 documents: 31 success.\n")


def test_each_line_keeps_its_tenant(cli, project):
    project("ok", intents=SAY)
    ran = cli("batch", "-", stdin=line("a", tenant="acme") + b"\n" + line("b"))
    assert [document.get("tenant") for document in ran.documents] == ["acme", None]


@pytest.mark.parametrize(
    ("content", "ids"),
    [
        (b"", []),
        (b"\xef\xbb\xbf" + line("a") + b"\r\n" + line("b") + b"\r\n", ["line-1", "line-2"]),
        (b"\n  \n" + line("a") + b"\n\r\n", ["line-3"]),
        (line("a") + b"\r\r" + line("b") + b"\r", ["line-1", "line-3"]),
        (line("a\u2028b\x85c"), ["line-1"]),
    ],
)
@pytest.mark.parametrize("source", ["-", "in.jsonl"])
def test_marks_line_ends_and_blank_lines_are_read(cli, project, content, ids, source):
    project("ok", intents=SAY)
    Path("in.jsonl").write_bytes(content)
    ran = cli("batch", source, stdin=content)
    assert (ran.code, [document["id"] for document in ran.documents]) == (0, ids)


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (b"{oops", "invalid_request"),
        (b"[]", "invalid_request"),
        (b"[" + line("a") + b"]", "invalid_request"),
        (b'{"intent": "Say",', "invalid_request"),
        (b'{"intent": "Say", "input": "\xff"}', "invalid_request"),
        (line("a", colour="red"), "invalid_request"),
        (line("a", intent="Other"), "unknown_intent"),
    ],
)
def test_a_bad_line_gets_a_failure_and_the_rest_runs(cli, project, bad, reason):
    project("ok", intents=SAY)
    ran = cli("batch", "-", stdin=bad + b"\n" + line("b"))
    first, second = ran.documents
    assert (ran.code, first["failure"]["reason"], second["value"]) == (1, reason, "ok")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("absent", "absent cannot be read: No such file or directory.\n"),
        ("config", "config cannot be read: Is a directory.\n"),
        ("wide", "The file is UTF-16, and JSON Lines is UTF-8: save it as that.\n"),
    ],
)
def test_a_file_that_cannot_be_read_exits_2(cli, project, name, message):
    project("ok", intents=SAY)
    Path("wide").write_text(line("a").decode(), "utf-16")
    ran = cli("batch", name)
    assert (ran.code, ran.out, ran.err) == (2, "", message)


@pytest.mark.parametrize("lines", [1, 200])
def test_an_outage_stops_the_batch_with_its_cause(cli, project, lines):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}/v1"
        project(intents=SAY, provider={"base_url": url, "model": "m"})
        ran = cli("batch", "-", stdin=(line("a") + b"\n") * lines)
    assert (ran.code, ran.out) == (1, "")
    assert "connect" in ran.err
    assert "No line got a document." in ran.err


def test_a_pipe_gets_each_document_before_it_sends_the_next_line(project):
    project("ok", intents=SAY)
    command = [sys.executable, "-m", "worker", "batch", "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        for name in ("a", "b"):
            child.stdin.write(line("x", id=name) + b"\n")
            child.stdin.flush()
            assert select.select([child.stdout], [], [], 60)[0]
            assert json.loads(child.stdout.readline())["id"] == name
    assert child.returncode == 0


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"[" + line("a") + b"]", "is a JSON array"),
        (b"[\n" + line("a") + b"\n]", "is a JSON array"),
        (b"[" + line("a") + b",\n" + line("b") + b"]", "is a JSON array"),
        (b'\xef\xbb\xbf{\r\n "intent": "Say",\r\n "input": "a"\r\n}', "over several lines"),
        (b'{"intent": "Say",\n "input": "a"}', "over several lines"),
    ],
)
@pytest.mark.parametrize("source", ["-", "in.json"])
def test_json_that_is_not_lines_is_named(cli, project, content, cause, source):
    project("ok", intents=SAY)
    Path("in.json").write_bytes(content)
    ran = cli("batch", source, stdin=content)
    assert (ran.code, ran.out) == (2, "")
    assert cause in ran.err
