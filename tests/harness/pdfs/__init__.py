"""PDFs for tests: those of real producers, and any that a test writes for itself."""

import base64
from pathlib import Path

HERE = Path(__file__).parent
STARTER = HERE.parents[2] / "intents" / "invoices"
SCAN = b"q 595 0 0 842 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID \x80 EI Q"  # a page's content


def inline(content, media_type="application/pdf"):
    return {"media_type": media_type, "data": base64.b64encode(content).decode()}


def pdf(*pages, resources=b"", extra=(), page_keys=b"", root_keys=b""):
    """A page is text, with a line for each line, or else the bytes of its content.

    The `extra` objects are numbered from 4.
    """
    first = 4 + len(extra)
    kids = b" ".join(b"%d 0 R" % (first + 2 * n) for n in range(len(pages)))
    objects = [
        b"<< /Type /Catalog /Pages 2 0 R %s >>" % root_keys,
        b"<< /Type /Pages /Count %d /Kids [%s] >>" % (len(pages), kids),
        b"<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>",
        *extra,
    ]
    for page in pages:
        objects.append(
            b"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 595 842] /Contents %d 0 R"
            b" /Resources << /Font << /F 3 0 R >> %s >> %s >>"
            % (len(objects) + 2, resources, page_keys)
        )
        objects.append(_stream(_written(page) if isinstance(page, str) else page))
    file, table = b"%PDF-1.4\n", b"0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        table += b"%010d 00000 n \n" % len(file)
        file += b"%d 0 obj\n%s\nendobj\n" % (number, body)
    count = len(objects) + 1
    trailer = b"trailer\n<< /Size %d /Root 1 0 R >>\nstartxref\n%d\n%%%%EOF\n" % (count, len(file))
    return file + b"xref\n0 %d\n" % count + table + trailer


def bomb(leaf):
    """Forms that each draw the next ten times, so that the last is drawn a billion times."""
    forms = []
    for number in range(4, 14):
        keys = b"/Subtype /Form /BBox [0 0 595 842] /Resources << /Font << /F 3 0 R >>"
        keys += b" /XObject << /X %d 0 R >> >>" % (number + 1)
        forms.append(_stream(b"/X Do " * 10 if number < 13 else leaf, keys))
    return pdf(b"/X Do", resources=b"/XObject << /X 4 0 R >>", extra=forms)


def _stream(content, keys=b""):
    return b"<< /Length %d %s >>\nstream\n%s\nendstream" % (len(content), keys, content)


def _written(text):
    lines = (b"<%s> '" % line.encode("cp1252").hex().encode() for line in text.splitlines())
    return b"BT /F 10 Tf 13 TL 40 810 Td %s ET" % b" ".join(lines) if text else b""
