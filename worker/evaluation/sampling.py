"""Real requests from a route's topic, as cases that expect nothing."""

import asyncio
import random
from collections.abc import AsyncIterator, Collection
from typing import Any

from worker.evaluation.cases import Case
from worker.kafka.connection import Connections
from worker.kafka.intake import Intake
from worker.kafka.sending import in_words, reading
from worker.runtime.request import Request


async def sample_topic(
    connections: Connections,
    topic: str,
    intake: Intake,
    names: Collection[str],
    size: int,
    window: int,
) -> list[Case]:
    """A uniform sample of the requests for `names` among each partition's last `window` records.

    The same records give the same sample.
    """
    wanted = {name.lower() for name in names}
    chance = random.Random(0)
    sample: list[tuple[int, Case]] = []
    seen = 0
    with in_words(connections, f"read the topic {topic}"):
        async with reading(connections, [topic]) as consumer:
            async for record in _latest(consumer, window, connections.settings.request_timeout):
                request = intake.request(record)
                if not isinstance(request, Request) or request.intent.lower() not in wanted:
                    continue
                # Its deadline has passed, and its limits would hide what the versions can do.
                bare = Request(
                    id=request.id,
                    intent=request.intent,
                    input=request.input,
                    attachments=request.attachments,
                )
                seen += 1
                if len(sample) < size:
                    sample.append((seen, Case(bare)))
                elif (slot := chance.randrange(seen)) < size:
                    sample[slot] = seen, Case(bare)
    return [case for _, case in sorted(sample, key=lambda entry: entry[0])]


async def _latest(consumer: Any, window: int, patience: float) -> AsyncIterator[Any]:
    partitions = sorted(consumer.assignment())
    consumer.pause(*partitions)
    firsts = await consumer.beginning_offsets(partitions)
    ends = await consumer.end_offsets(partitions)
    for tp in partitions:
        position = max(firsts[tp], ends[tp] - window)
        consumer.seek(tp, position)
        consumer.resume(tp)
        while position < ends[tp]:
            async with asyncio.timeout(patience):
                records = await _advance(consumer, tp, position)
            position = await consumer.position(tp)
            for record in records:
                if record.offset < ends[tp]:
                    yield record
        consumer.pause(tp)


async def _advance(consumer: Any, tp: Any, position: int) -> list[Any]:
    """Returns once the position has moved, which a transaction's marker does with no record."""
    records: list[Any] = []
    while await consumer.position(tp) == position:
        try:
            records = (await consumer.getmany(tp, timeout_ms=200, max_records=1)).get(tp, [])
        except UnicodeDecodeError:  # aiokafka cannot read a header whose key is not UTF-8
            consumer.seek(tp, position + 1)
    return records
