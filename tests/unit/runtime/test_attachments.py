"""What a model gets of an attachment, what is searched, and what is cited."""

import asyncio
import threading

import pytest
from msgspec.structs import replace

from tests.harness.pdfs import HERE, SCAN, STARTER, inline, pdf
from tests.unit.runtime.harness import codes, handle, run, scripted, shaped
from worker.concurrency.allowance import Allowance
from worker.documents import backends
from worker.records.routes import RouteSettings
from worker.runtime.policy import LIBRARY
from worker.runtime.request import read_request
from worker.runtime.result import Origin
from worker.runtime.withholding import withheld
from worker.testing import Delayed

PUMPS = (STARTER / "pumps.pdf").read_bytes()
RIGHT = {"number": "INV-20417", "total": 1312.8}
ANY = shaped({"type": "object"})
IMAGE = inline(b"\x89PNG", "image/png")


def reading(cite=True, paths=tuple(RIGHT), **keys):
    rules = [{"path": path, "grounded": True, "cite": cite} for path in paths]
    return {"shape": ANY, "rules": rules, "limits": {"attempts": 1}} | keys


def given(*attachments, input=""):
    return {"input": input, "attachments": list(attachments)}


def plain(text, encoding="utf-8"):
    return inline(text.encode(encoding), "text/plain")


@pytest.fixture
def stored(tmp_path):
    def put(name, content, media_type="application/pdf"):
        if content is not None:
            (tmp_path / name).write_bytes(content)
        return {"media_type": media_type, "url": (tmp_path / name).as_uri()}

    put.settings = {"storage": {"in": {"url": tmp_path.as_uri(), "max_bytes": 2_000_000}}}
    return put


@pytest.mark.parametrize("mode", ["text", "attach"])
@pytest.mark.parametrize("path", [STARTER / "pumps.pdf", HERE / "pumps-by-chromium.pdf"])
async def test_citations_point_at_the_words_on_their_page(stored, mode, path):
    request = given(stored("a.pdf", path.read_bytes()))
    result, (call,) = await run([RIGHT], stored.settings, request=request, **reading(pdf=mode))
    where = {"source": "attachments/0"}
    assert result.to_dict()["citations"] == [
        {"path": "/number", **where, "page": 1, "start": 34, "end": 43, "text": "INV-20417"},
        {"path": "/total", **where, "page": 2, "start": 46, "end": 54, "text": "1,312.80"},
    ]
    (turn,) = call.turns
    assert ("Attachment 1, page 2:\nSubtotal" in turn.text) == (mode == "text")
    assert [one.data for one in turn.attachments] == [inline(path.read_bytes())["data"]] * (
        mode == "attach"
    )


@pytest.mark.parametrize("keys", [{"pdf": "text", "cite": False}, {"pdf": "attach"}])
@pytest.mark.parametrize(
    "wrong", [{"number": "INV-20418"}, {"number": "20417"}, {"total": 1312.9}, {"total": 3100}]
)
async def test_an_invented_value_is_refused(keys, wrong):
    """3 and 100.00 stand in neighbouring columns."""
    result, _ = await run([RIGHT | wrong], request=given(inline(PUMPS)), **reading(**keys))
    assert result.outcome == "attempts_exhausted"
    assert "citations" not in result.to_dict()


@pytest.mark.parametrize(
    ("attachments", "keys", "severity"),
    [
        ([inline(PUMPS)], {"cite": False}, "warn"),
        ([{"media_type": "application/pdf", "url": "https://files.test/a"}], {}, "warn"),
        ([inline(PUMPS), IMAGE], {"pdf": "text"}, "warn"),
        ([inline(pdf("Text", SCAN))], {}, "warn"),
        ([inline(pdf(""))], {}, "warn"),
        ([inline(pdf("Text", ""))], {}, "error"),
        ([inline(pdf("Text", SCAN))], {"pdf": "text"}, "error"),
        ([plain("Text")], {"cite": False}, "error"),
    ],
)
async def test_it_only_warns_where_the_model_saw_what_cannot_be_searched(
    attachments, keys, severity
):
    result, _ = await run([{"total": 7}], request=given(*attachments), **reading(**keys))
    assert [issue.severity for issue in result.issues if issue.source == "rule"] == [severity]
    assert not result.citations


async def test_a_page_that_the_model_did_not_get_is_named():
    request = given(inline(pdf("Total 7", SCAN)))
    result, _ = await run([{"total": 7}], request=request, **reading(pdf="text"))
    assert (result.success, codes(result)) == (True, [("request", "page_without_text")])
    assert "has no text on page 2" in result.issues[0].message


async def test_the_input_is_cited_first_and_by_its_field():
    request = given(IMAGE, plain("\ufeffNo. A-1\r\nSum € 1.200,50"), input={"a/b": ["see A-1"]})
    result, _ = await run([{"number": "a-1", "total": 1200.5}], request=request, **reading())
    assert [tuple(one.values()) for one in result.to_dict()["citations"]] == [
        ("/number", "input", "/a~1b/0", None, 4, 7, "A-1"),
        ("/total", "attachments/1", None, 15, 23, "1.200,50"),
    ]
    assert [(one.text, bool(one.field)) for one in withheld(result).citations] == [
        (None, False)
    ] * 2


async def test_only_an_intent_that_cites_has_citations():
    for cite in (True, False):
        result, _ = await run([{}], **reading(cite))
        assert result.to_dict().get("citations") == ([] if cite else None)


@pytest.mark.parametrize(
    ("content", "keys", "reason", "code"),
    [
        (None, {}, "invalid_request", "missing"),
        (b"x" * 2_000_001, {}, "too_large", "too_large"),
        ((HERE / "locked.pdf").read_bytes(), {}, "invalid_request", "encrypted"),
        (PUMPS[:5000], {}, "invalid_request", "damaged"),
        (b"", {}, "invalid_request", "damaged"),
        (pdf(SCAN), {"pdf": "text"}, "invalid_request", "without_text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_file_that_cannot_be_used_fails_before_any_call(
    stored, content, keys, reason, code
):
    request = given(IMAGE, stored("a.pdf", content))
    result, calls = await run([RIGHT], stored.settings, request=request, shape=ANY, **keys)
    assert (result.outcome, codes(result), calls) == (
        reason,
        [("request", f"attachment_{code}")],
        [],
    )
    assert result.failure.summary.startswith("attachments[1] ")
    assert result.request["attachments"] == request["attachments"]


@pytest.mark.parametrize(
    ("attachment", "words"),
    [
        ({"media_type": "image/png", "url": "file:///etc/hostname"}, "lies in no `storage`"),
        ({"media_type": "image/png", "url": "ftp://files.test/a"}, "must start with one of s3://"),
        ({"media_type": "text/plain", "url": "https://files.test/a"}, "is needed as text"),
        ({"media_type": "application/pdf", "url": "https://files.test/a"}, "is needed as text"),
        (plain("Müller", "cp1252"), "is not UTF-8 text"),
        (plain("Miller", "utf-16-le"), "is not UTF-8 text"),
        (plain(" \n"), "has no text"),
    ],
)
async def test_what_the_worker_cannot_read_is_an_invalid_request(stored, attachment, words):
    result, calls = await run([RIGHT], stored.settings, request=given(attachment), pdf="text")
    assert (result.outcome, calls) == ("invalid_request", [])
    assert words in result.failure.summary


async def test_no_file_is_read_where_a_later_pointer_leads_outside(stored):
    outside = {"media_type": "image/png", "url": "file:///etc/hostname"}
    async with scripted([RIGHT], stored.settings) as (runtime, _):
        result = await handle(runtime, **given(stored("a.pdf", PUMPS), outside))
        assert (result.success, runtime.engine.fetcher.storage.entries[0].bytes_read) == (False, 0)


@pytest.mark.parametrize("padding", [0, 1_100_000])
async def test_memory_goes_by_content_and_cites_again(stored, padding):
    one, other = (pdf(text, b" " * padding) for text in ("Total 7", "Due: 7"))
    settings = stored.settings | {"memory": {}}
    async with scripted([{"total": 7}], settings, **reading(pdf="text")) as (runtime, _):
        results = [
            await handle(runtime, **given(stored(name, content)))
            for name, content in (("a.pdf", one), ("b.pdf", one), ("a.pdf", other))
        ]
        assert (await handle(runtime, **given(inline(one)))).from_memory == (not padding)
    assert [(r.from_memory, r.citations[0].start) for r in results] == [
        (False, 6),
        (True, 6),
        (False, 5),
    ]


async def test_text_is_redacted_and_cited_as_it_was():
    request = given(inline(pdf("Write to ana@example.com")), plain("or [EMAIL_1], bo@example.com"))
    keys = reading(paths=["to"], pdf="text", redact={"detect": "email"})
    result, (call,) = await run([{"to": "[EMAIL_2]"}], request=request, **keys)
    assert "example.com" not in call.turns[0].text
    assert (result.value, result.citations[0].text) == (
        {"to": "ana@example.com"},
        "ana@example.com",
    )


@pytest.mark.parametrize(("attachment", "mode"), [(IMAGE, "text"), (inline(PUMPS), "attach")])
async def test_what_cannot_be_redacted_is_refused(attachment, mode):
    result, calls = await run(
        [RIGHT], request=given(attachment), pdf=mode, redact={"detect": "email"}
    )
    assert (result.outcome, calls) == ("invalid_request", [])


async def test_a_persons_answer_is_held_to_the_file_too():
    policy = RouteSettings(accept_answers=True).policy(2**20)
    async with scripted([], **reading(pdf="text")) as (runtime, _):
        outcomes = []
        for answer in (RIGHT, RIGHT | {"total": 5000}):
            request = read_request({"intent": "T", "answer": answer} | given(inline(PUMPS)), "r")
            result, _ = await runtime.engine.submit(
                replace(request, origin=Origin("t", 0, 0)), policy
            )
            outcomes.append((result.outcome, len(result.citations or ())))
    assert outcomes == [("success", 2), ("rejected", 0)]


async def test_a_mount_that_hangs_counts_as_away_and_holds_up_nothing_else(stored, monkeypatch):
    over = threading.Event()
    monkeypatch.setattr(backends.Folder, "_size", lambda *_: over.wait())
    monkeypatch.setattr(backends, "LONGEST_READ", 0.05)
    async with scripted([RIGHT], stored.settings, **reading(pdf="text")) as (runtime, _):
        try:
            hung = await asyncio.gather(
                *(handle(runtime, **given(stored("a", b"x"))) for _ in range(40))
            )
            assert (await handle(runtime, **given(inline(PUMPS)))).success
        finally:
            over.set()
    assert {result.outcome for result in hung} == {"provider_error"}


async def test_files_that_grow_as_they_are_read_stay_within_twice_the_bound(stored):
    file, held = stored("a.txt", b"x" * 3000, "text/plain"), []  # its text, and 4,000 of base64
    allowance = Allowance(10_000, lambda _: held.append(allowance.held))
    policy = replace(LIBRARY, allowance=allowance)
    async with scripted([Delayed(0.05, {"bay": 4})], stored.settings) as (runtime, _):
        results = await asyncio.gather(*(handle(runtime, policy, **given(file)) for _ in range(6)))
    assert all(result.success for result in results)
    assert (max(held) <= 20_000, allowance.held) == (True, 0)
