"""All that a route publishes for one result."""

from collections.abc import Sequence
from typing import Any

from worker.records.documents import (
    AuditRecord,
    Document,
    OutputRecord,
    Publication,
    unpublishable,
)
from worker.records.outputs import MisfitError, Outputs
from worker.records.reading import PlainRefusal, Read
from worker.records.record import Header
from worker.records.routes import RouteSettings
from worker.records.wire.formats import Writer
from worker.runtime.request import InvalidRequest, Request
from worker.runtime.result import Result
from worker.runtime.withholding import withheld

Written = Sequence[tuple[str, bytes]]


def conclude(
    route: RouteSettings, outputs: Outputs, writers: list[Writer], read: Read, result: Result[Any]
) -> tuple[Result[Any], Written]:
    """The result as it is published, and its outputs. If one cannot hold it, none is written."""
    request, is_silent = read.outcome, route.content == "none"
    if is_silent:
        is_plain = isinstance(request, InvalidRequest) and isinstance(request.stop, PlainRefusal)
        result = withheld(result, is_plain)
    if not (writers and result.success and isinstance(request, Request)):
        return result, ()
    try:
        return result, outputs.written(outputs.values(result, read.variables.get("key")), writers)
    except MisfitError as misfit:
        summary = misfit.plain if is_silent else str(misfit)
        result = unpublishable(result, "rejected", summary, request.written)
        return withheld(result, is_plain=True) if is_silent else result, ()


def publications(
    route: RouteSettings,
    result: Result[Any],
    written: Written,
    key: bytes | None,
    headers: Sequence[Header],
    audited: Request | InvalidRequest | None,
) -> list[Publication]:
    """The document first."""
    document = Document(result, key, headers, route)
    records: list[Publication] = [document]
    if audited and route.audit:
        records.append(
            AuditRecord.of(document, None if route.content == "none" else audited.written)
        )
    for topic, value in written:
        records.append(OutputRecord.of(document, topic, value))
    return records
