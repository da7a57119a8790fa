"""Finds what became of a request: its documents, or else its record."""

from collections.abc import AsyncIterator, Sequence
from typing import Any

from worker.kafka.scanning import Scanner
from worker.records.corrections import read_origin
from worker.records.documents import read_document
from worker.records.intake import Intake
from worker.records.reading import Read
from worker.records.record import Record
from worker.runtime.result import Result


async def _records(scanner: Scanner, topics: Sequence[str], since: float) -> AsyncIterator[Record]:
    ends = await scanner.ends(*topics)
    starts = await scanner.starts(list(ends), since)
    for tp, end in ends.items():
        async for record in scanner.records(tp, starts.get(tp, end), end):
            yield record


async def documents_of(
    scanner: Scanner, topics: Sequence[str], request_id: str, since: float
) -> list[tuple[Record, Result[Any]]]:
    """Oldest first. The label of an origin, TOPIC-PARTITION-OFFSET, serves as an id too."""
    header, origin, found = ("intent.request_id", request_id.encode()), read_origin(request_id), []
    mark = origin and b'"partition":%d,"offset":%d}' % (origin.partition, origin.offset)
    async for record in _records(scanner, topics, since):
        is_likely = header in record.headers or (
            mark and isinstance(record.value, bytes) and mark in record.value
        )
        result = read_document(record) if is_likely else None
        if result and (result.id == request_id or result.origin == origin):
            found.append((record, result))
    return sorted(found, key=lambda one: one[0].timestamp)


async def records_of(
    scanner: Scanner, intake: Intake, request_id: str, since: float
) -> list[tuple[Record, Read]]:
    """Of a route's input, whether they run or not."""
    origin, found = read_origin(request_id), []
    if origin and origin.topic in intake.route.reads:
        record = await scanner.record_at(origin)
        return [(record, await intake.load_and_read(record))] if record else []
    async for record in _records(scanner, intake.route.reads, since):
        if intake.id_of(read := await intake.load_and_read(record)) == request_id:
            found.append((record, read))
    return found
