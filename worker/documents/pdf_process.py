"""The process that parses PDFs. It is run as a script, and imports nothing of the worker.

Each file gets a fork of its own, so that none can leave anything behind for the next. A job is a
line of JSON and then the file; the answer is the line `read` and then a line of JSON. After a fork
that ends in any other way the process exits, with 128 plus the signal if one was the cause.
"""

import contextlib
import json
import os
import re
import resource
import signal
import sys
from typing import Any

import pypdfium2
import pypdfium2.raw as pdfium

_SPACE_BY_NUMBER = re.compile(r"(?<=[\d)]) (?=\S)|(?<=\S) (?=[\d(-])")
_GAP_BETWEEN_COLUMNS = 0.75  # of a line's height. A space in a typewriter face has about 0.55
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\uffff]")
_LOCKED = (pdfium.FPDF_ERR_PASSWORD, pdfium.FPDF_ERR_SECURITY)


def _text_of(page: Any) -> str:
    """PDFium puts one space between columns, where 2 and 100.00 would read as 2 100.00."""
    found = page.get_textpage()
    text: str = found.get_text_range(errors="replace")
    # PDFium counts in UTF-16.
    units = text.encode("utf-16-le", "surrogatepass")
    counted = "".join(map(chr, memoryview(units).cast("H"))) if not text.isascii() else text

    def place(at: int) -> int:
        return int(pdfium.FPDFText_GetCharIndexFromTextIndex(found, at))

    def is_inferred(at: int) -> bool:
        return bool(pdfium.FPDFText_IsGenerated(found, place(at)) == 1)

    spaces = (space.start() for space in re.finditer(" ", counted))
    writes_spaces = not all(map(is_inferred, spaces))  # TeX, for one, writes none

    def separator(space: re.Match[str]) -> str:
        at = space.start()
        if min(place(at - 1), place(at + 1)) < 0:
            return " "
        _, bottom, right, top = found.get_charbox(place(at - 1), loose=True)
        gap = found.get_charbox(place(at + 1), loose=True)[0] - right
        is_wide = gap > _GAP_BETWEEN_COLUMNS * (top - bottom)
        return "\t" if is_wide or (writes_spaces and is_inferred(at)) else " "

    text = _SPACE_BY_NUMBER.sub(separator, counted)
    text = text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
    # It drops the line break after a hyphen, and marks the place.
    text = re.sub("[\x02\ufffe]", "-\n", text.replace("\r\n", "\n"))
    return _UNPRINTABLE.sub("\ufffd", text) if text.strip() else ""


def _answer(content: bytes, most_characters: int) -> dict[str, Any]:
    """With 0 for `most_characters`, it only tries whether the file opens."""
    pages, pictured = [], []
    try:
        document = pypdfium2.PdfDocument(content)
        if most_characters:
            document.init_forms()
        for index in range(len(document)) if most_characters else ():
            page = _with_form_fields(document, index)
            pages.append(text := _text_of(page))
            if not text and pdfium.FPDFPage_CountObjects(page):
                pictured.append(index + 1)
            page.close()
            if (most_characters := most_characters - len(text)) < 0:
                return {"fault": "too_large"}
    except pypdfium2.PdfiumError as error:
        return {"fault": "encrypted" if error.err_code in _LOCKED else "damaged"}
    return {"pages": pages, "pictured": pictured}


def _with_form_fields(document: Any, index: int) -> Any:
    """What was typed into a form is no part of the page's text until the page is flattened."""
    page = document[index]
    if not document.formenv or page.flatten() != pdfium.FLATTEN_SUCCESS:
        return page
    page.close()
    return document[index]


def _do_job() -> int:
    if not (line := sys.stdin.buffer.readline()):
        return 1
    job = json.loads(line)
    content = sys.stdin.buffer.read(job["size"])
    print("read", flush=True)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with contextlib.suppress(ValueError):  # macOS has no such limit
        resource.setrlimit(resource.RLIMIT_AS, (job["memory"], job["memory"]))
    signal.setitimer(signal.ITIMER_PROF, job["seconds"])  # of CPU, so a busy machine fails no file
    try:
        answer = json.dumps(_answer(content, job["characters"]))
    except Exception:
        os.abort()  # as PDFium does when memory runs out
    print(answer, flush=True)
    return 0


if __name__ == "__main__":
    while True:
        if not os.fork():
            os._exit(_do_job())
        if code := os.waitstatus_to_exitcode(os.wait()[1]):
            sys.exit(128 - code if code < 0 else code)
