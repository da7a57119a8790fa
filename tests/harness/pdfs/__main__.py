"""Makes the PDFs that are kept in the repository. It needs LibreOffice, Chromium and qpdf."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.harness.pdfs import HERE, STARTER

_PAGE = """<!doctype html><meta charset="utf-8"><title>Invoice</title>
<body style="font-family: 'DejaVu Sans'">
<h1>{supplier}</h1>
<p>Invoice number: {number}<br>Date: {date}<br>Billed to: Example Workshop</p>
<table><tr><th>Item<th>Quantity<th>Unit price<th>Amount{rows}</table>
<p style="page-break-before: {before}">Subtotal: {net:,.2f}<br>Tax: {tax:,.2f}<br>
<b>Total due: EUR {total:,.2f}</b></p>
<p>Please pay within thirty days.</p>
"""
_SPACES = """<!doctype html><meta charset="utf-8"><title>Spaces</title>
<body style="font-family: 'DejaVu Sans'">
<p>Total due 16&nbsp;345,60 by phone +44&nbsp;20&nbsp;7946&nbsp;0958</p>
<p style="text-align: justify; width: 22em">
The sum of 12 345,60 is due notwithstandingly long words</p>
<p>A fee of 250<sup>1</sup> applies</p>
<table dir="rtl"><tr><td>שלום<td>5<td>120.00</table>
<p style="page-break-before: always">&nbsp;</p>
"""
_TWO_PAGES = (
    ("Example Pumps Ltd", "INV-20417", "4 March 2027"),
    [("Pump housing", 2, 310), ("Seal kit", 12, 14.5), ("Pressure gauge", 3, 100)],
    "always",
)
_OTHERS = {
    "timber": (
        ("Example Timber Co", "T-88213", "19 May 2027"),
        [("Oak board", 40, 22.25), ("Delivery", 1, 65)],
        "auto",
    ),
    "print": (
        ("Example Print Shop", "2027/0562", "2 June 2027"),
        [("Catalogue", 500, 3.8), ("Poster", 25, 9)],
        "auto",
    ),
}


def html(head, lines, before):
    rows = "".join(f"<tr><td>{n}<td>{q}<td>{p:,.2f}<td>{q * p:,.2f}" for n, q, p in lines)
    net = sum(quantity * price for _, quantity, price in lines)
    said = dict(zip(("supplier", "number", "date"), head, strict=True))
    return _PAGE.format(**said, rows=rows, before=before, net=net, tax=net / 5, total=net * 1.2)


def by_libreoffice(page, target):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "page.html").write_text(page)
        line = ["soffice", f"-env:UserInstallation=file://{folder}/profile", "--headless"]
        line += ["--infilter=HTML (StarWriter)", "--convert-to", "pdf", "page.html"]
        subprocess.run(line, cwd=folder, check=True, capture_output=True)
        shutil.move(Path(folder, "page.pdf"), target)


def by_chromium(page, target):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "page.html").write_text(page)
        off = ("gpu", "quic", "background-networking", "component-update", "sync")
        line = ["chromium", "--headless", "--no-first-run", *(f"--disable-{one}" for one in off)]
        line += ["--host-resolver-rules=MAP * ~NOTFOUND", *["--no-sandbox"] * (os.geteuid() == 0)]
        line += [f"--user-data-dir={folder}/profile", "--no-pdf-header-footer"]
        line += [f"--print-to-pdf={target}", f"file://{folder}/page.html"]
        subprocess.run(line, check=True, capture_output=True)


if __name__ == "__main__":
    by_libreoffice(html(*_TWO_PAGES), pumps := STARTER / "pumps.pdf")
    by_chromium(html(*_TWO_PAGES), HERE / "pumps-by-chromium.pdf")
    by_chromium(html(*_OTHERS["timber"]), STARTER / "timber.pdf")
    by_libreoffice(html(*_OTHERS["print"]), STARTER / "print.pdf")
    by_libreoffice(_SPACES, HERE / "spaces-by-libreoffice.pdf")
    by_chromium(_SPACES, HERE / "spaces-by-chromium.pdf")
    for name, password in (("locked", "secret"), ("no-copying", "")):
        encrypt = ["--encrypt", password, "owner", "256", "--extract=n", "--"]
        subprocess.run(["qpdf", *encrypt, pumps, HERE / f"{name}.pdf"], check=True)
