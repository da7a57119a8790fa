"""The process that parses PDFs.

Each file gets a fork of its own, so that none can leave anything behind for the next. A job is a
line of JSON and then the file; the answer is the line `read` and then a line of JSON. After a fork
that ends in any other way the process exits, with 128 plus the signal if one was the cause.
"""

import contextlib
import json
import os
import resource
import signal
import sys
from typing import Any

import pypdfium2
import pypdfium2.raw as pdfium

from worker.documents.pdf_pages import read_page

_LOCKED = (pdfium.FPDF_ERR_PASSWORD, pdfium.FPDF_ERR_SECURITY)


def _answer(content: bytes, most_characters: int) -> dict[str, Any]:
    """With 0 for `most_characters`, it only tries whether the file opens."""
    pages, pictured = [], []
    try:
        document = pypdfium2.PdfDocument(content)
        if most_characters:
            document.init_forms()
        for index in range(len(document)) if most_characters else ():
            text, is_pictured = read_page(page := document[index])
            pages.append(text)
            pictured += [index + 1] * is_pictured
            page.close()
            if (most_characters := most_characters - len(text)) < 0:
                return {"fault": "too_large"}
    except pypdfium2.PdfiumError as error:
        return {"fault": "encrypted" if error.err_code in _LOCKED else "damaged"}
    return {"pages": pages, "pictured": pictured}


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
