import asyncio
import os
import signal
from contextlib import closing

import pytest

from tests.harness.pdfs import HERE, SCAN, STARTER, bomb, pdf
from worker.checks.grounding import Evidence
from worker.documents import pdf as parsing
from worker.documents.errors import AwayError, DocumentError

GOOD = pdf("Total 12")


@pytest.fixture
def parser():
    with closing(parsing.PdfParser()) as parser:
        yield parser


async def pages(parser, content):
    return (await parser.parse(content, True)).pages


@pytest.mark.parametrize(
    "path", [STARTER / "pumps.pdf", HERE / "pumps-by-chromium.pdf", HERE / "no-copying.pdf"]
)
async def test_columns_of_numbers_stay_apart_whoever_made_the_file(parser, path):
    first, second = await pages(parser, path.read_bytes())
    assert "3\t100.00\t300.00" in first
    assert "Date: 4 March 2027\n" in first
    assert second.startswith("Subtotal: 1,094.00\nTax: 218.80\nTotal due: EUR 1,312.80")


@pytest.mark.parametrize(
    ("content", "text"),
    [
        (b"(Sum 1 200,50) Tj", "Sum 1 200,50"),
        (b"[(Sum) -280 (1) -280 (200,50) -2000 (300)] TJ", "Sum 1 200,50\t300"),  # as TeX does
        (b"(An item  3  100.00) Tj", "An item\t3\t100.00"),
        (b"(an inter-) Tj 0 -12 Td (national firm) Tj", "an inter-\nnational firm"),
    ],
)
async def test_spaces_within_a_number_and_hyphens_keep_their_meaning(parser, content, text):
    assert await pages(parser, pdf(b"BT /F 10 Tf 40 800 Td %s ET" % content)) == (text,)


async def test_a_page_with_a_picture_is_told_from_a_blank_one(parser):
    blank = "", " ", b"1 g 0 0 595 842 re f"
    stamped, drawn = SCAN + b" BT /F 8 Tf (Scanned) Tj ET", b"9 9 m 99 99 l S"
    parsed = await parser.parse(pdf("Text", *blank, SCAN, stamped, drawn), True)
    assert (list(filter(None, parsed.pages)), parsed.pictured) == (["Text", "Scanned"], (5, 6, 7))


@pytest.mark.parametrize("producer", ["libreoffice", "chromium"])
async def test_numbers_are_as_a_reader_sees_them(parser, producer):
    parsed = await parser.parse((HERE / f"spaces-by-{producer}.pdf").read_bytes(), True)
    text = parsed.pages[0].replace("\xa0", " ")
    found = [n for n in (16345.6, 12345.6, 345.6, 250, 2501, 120, 5120) if Evidence(text).find(n)]
    assert (found, parsed.pictured) == ([16345.6, 12345.6, 250, 120], ())
    assert "+44 20 7946 0958" in text


async def test_what_was_typed_into_a_form_or_onto_a_page_is_read(parser):
    notes = (
        b"<< /Subtype /Widget /FT /Tx /T (total) /V (12.50) /Rect [0 0 99 20] >>",
        b"<< /Subtype /FreeText /Contents (Paid) /Rect [0 30 99 50] >>",
        b"<< /Subtype /FreeText /Contents (Hidden) /F 2 /Rect [0 60 99 80] >>",
    )
    keys = {
        "page_keys": b"/Annots [4 0 R 5 0 R 6 0 R]",
        "root_keys": b"/AcroForm << /Fields [4 0 R] >>",
    }
    assert await pages(parser, pdf("Form", extra=notes, **keys)) == ("Form\ntotal: 12.50\nPaid",)


async def test_a_fork_that_the_kernel_kills_gets_another_try(parser, monkeypatch):
    ends, parse = [128 + signal.SIGKILL] * 2, parsing._Process.parse

    def killed_twice(*arguments):
        if ends:
            raise parsing._why_it_ended(ends.pop(), has_begun=True)
        return parse(*arguments)

    monkeypatch.setattr(parsing._Process, "parse", killed_twice)
    monkeypatch.setattr(parsing, "PAUSE_AFTER_KILL", 0)
    assert await pages(parser, GOOD) == ("Total 12",)


@pytest.mark.parametrize("wants_text", [True, False])
@pytest.mark.parametrize(
    ("content", "fault"),
    [
        ((HERE / "locked.pdf").read_bytes(), "encrypted"),
        ((STARTER / "pumps.pdf").read_bytes()[:9000], "damaged"),
        (b"<html>Access denied</html>", "damaged"),
    ],
    ids=["locked", "cut", "html"],
)
async def test_a_file_that_does_not_open_says_why(parser, content, fault, wants_text):
    with pytest.raises(DocumentError) as raised:
        await parser.parse(content, wants_text)
    assert raised.value.fault == fault


@pytest.mark.parametrize(
    ("limit", "value", "words"),
    [
        ("MOST_SECONDS", 0.1, "kept the PDF parser busy"),
        ("MOST_MEMORY", 2**26, "needs more than 64 MiB"),
    ],
)
async def test_a_bomb_costs_only_itself(parser, monkeypatch, limit, value, words):
    monkeypatch.setattr(parsing, limit, value)
    files = GOOD, bomb(b"0 0 m 9 9 l S"), GOOD, GOOD
    ends = await asyncio.gather(*(pages(parser, one) for one in files), return_exceptions=True)
    assert words in str(ends.pop(1))
    assert ends == [("Total 12",)] * 3


async def test_text_beyond_the_limit_is_not_gathered(parser, monkeypatch):
    monkeypatch.setattr(parsing, "MOST_CHARACTERS", 10)
    with pytest.raises(DocumentError) as raised:
        await pages(parser, pdf("Total 12", "Total 13"))
    assert raised.value.fault == "too_large"


async def test_a_parser_that_was_killed_while_idle_blames_no_file(parser):
    await pages(parser, GOOD)
    process = parser._idle[0]._process
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    with pytest.raises(AwayError):
        await pages(parser, GOOD)
    assert await pages(parser, GOOD) == ("Total 12",)


async def test_a_run_that_is_cancelled_takes_its_parser_with_it(parser):
    await pages(parser, GOOD)
    process = parser._idle[0]._process
    task = asyncio.create_task(pages(parser, bomb(b"")))
    await asyncio.sleep(0)
    task.cancel()
    await asyncio.wait([task])
    assert process.returncode is not None
    assert await pages(parser, GOOD) == ("Total 12",)
