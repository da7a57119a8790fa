"""What a page of a PDF says, and whether it shows more. Only the parser's process imports this."""

import re
from collections.abc import Iterator
from ctypes import POINTER, c_ushort, cast, create_string_buffer
from typing import Any

import pypdfium2.raw as pdfium

from worker.documents.spacing import spaced_text

_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\uffff]")
_MOST_GARBLED = 0.2  # of its characters. Beyond that, its fonts do not say what their glyphs mean
_STAMP = 100  # characters that a scanner may add to its picture
_UNSEEN = pdfium.FPDF_ANNOT_FLAG_HIDDEN | pdfium.FPDF_ANNOT_FLAG_NOVIEW


def read_page(page: Any) -> tuple[str, bool]:
    """Its text, and whether what it shows is as good as missing from that."""
    drawn = spaced_text(page.get_textpage()).replace("\r\n", "\n")
    # PDFium drops the line break after a hyphen, and marks the place.
    drawn = _UNPRINTABLE.sub("\ufffd", re.sub("[\x02\ufffe]", "-\n", drawn))
    if drawn.count("\ufffd") > _MOST_GARBLED * len(drawn) or not drawn.strip():
        drawn = ""
    is_pictured = len(drawn) < _STAMP and (_has_scan(page) or not (drawn or _is_blank(page)))
    return "\n".join(filter(None, (drawn, *_typed_in(page)))), is_pictured


def _has_scan(page: Any) -> bool:
    width, height = page.get_size()
    boxes = (image.get_bounds() for image in page.get_objects([pdfium.FPDF_PAGEOBJ_IMAGE]))
    return any((box[2] - box[0]) * (box[3] - box[1]) > width * height / 2 for box in boxes)


def _is_blank(page: Any) -> bool:
    picture = page.render(scale=400 / max(*page.get_size(), 1), grayscale=True)
    rows = bytes(picture.buffer)
    starts = range(0, len(rows), picture.stride)
    return len({shade for at in starts for shade in set(rows[at : at + picture.width])}) <= 1


def _typed_in(page: Any) -> Iterator[str]:
    """Form fields, each after its name, and text that was added on top of the page."""
    for index in range(pdfium.FPDFPage_GetAnnotCount(page)):
        note, form = pdfium.FPDFPage_GetAnnot(page, index), page.formenv
        kind = not pdfium.FPDFAnnot_GetFlags(note) & _UNSEEN and pdfium.FPDFAnnot_GetSubtype(note)
        if kind == pdfium.FPDF_ANNOT_FREETEXT:
            yield _string(pdfium.FPDFAnnot_GetStringValue, note, b"Contents")
        elif kind == pdfium.FPDF_ANNOT_WIDGET and form:
            name = _string(pdfium.FPDFAnnot_GetFormFieldAlternateName, form, note)
            name = name or _string(pdfium.FPDFAnnot_GetFormFieldName, form, note)
            if value := _string(pdfium.FPDFAnnot_GetFormFieldValue, form, note):
                yield f"{name}: {value}"
        pdfium.FPDFPage_CloseAnnot(note)


def _string(get: Any, *arguments: Any) -> str:
    buffer = create_string_buffer(size := get(*arguments, None, 0))
    get(*arguments, cast(buffer, POINTER(c_ushort)), size)
    return "\n".join(buffer.raw[:-2].decode("utf-16-le", "replace").splitlines())
