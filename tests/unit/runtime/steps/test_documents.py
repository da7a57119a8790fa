"""Which steps get a request's attachments, and what they do with them."""

import pytest

from tests.harness.pdfs import SCAN, inline, pdf
from tests.unit.runtime.steps.harness import bench, leaf, pipeline, step
from worker.providers import Reply

FILE = inline(pdf("First page.", "Second page."))


async def run(*definitions, file=FILE):
    async with bench(*definitions) as b:
        b.model.seconds = 0
        return await b.run("", attachments=[file]), [text for _, text in b.model.calls]


async def test_a_step_gets_them_with_the_requests_input_or_when_it_asks():
    steps = step("Count"), step("Upper", input="'a'"), step("Twice", input="'b'", attachments=True)
    _, asked = await run(pipeline(*steps, pdf="text"))
    assert ["Second page." in text for text in asked] == [True, False, True]


async def test_expressions_have_their_text():
    whole = step("Upper", each="attachments[0].text | chunks(15)")
    result, _ = await run(pipeline(whole, result="[steps.upper, attachments[0].pages[1]]"))
    assert result.value == [["FIRST PAGE.", "SECOND PAGE."], "Second page."]


async def test_a_scan_is_not_summed_up_as_if_it_were_empty():
    whole = step("Upper", each="attachments[0].text | chunks(15)")
    result, asked = await run(pipeline(whole, step("Twice")), file=inline(pdf(SCAN)))
    assert (result.outcome, asked) == ("invalid_request", [])
    assert result.failure.summary.endswith("null or missing: attachments[0].text.")
    assert result.issues[0].code == "page_without_text"


async def test_a_file_that_no_step_would_read_is_refused():
    result, asked = await run(pipeline(step("Upper", input="input ~ '!'")))
    assert (result.issues[0].code, asked) == ("attachment_not_allowed", [])


@pytest.mark.parametrize("who", ["step", "outer"])
async def test_citations_come_from_the_outer_rules_or_the_step_that_gives_the_result(who):
    rules = {"rules": [{"grounded": True, "cite": True}]}
    outer = pipeline(step("Count"), step("Upper"), **rules if who == "outer" else {})
    upper = leaf("Upper", **rules if who == "step" else {})
    async with bench(outer, upper) as b:
        b.model.seconds, b.model.before = 0, lambda task, _: task == "Upper" and Reply("second")
        result = await b.run("", attachments=[FILE])
    assert [(one.source, one.page, one.text) for one in result.citations] == [
        ("attachments/0", 2, "Second")
    ]
