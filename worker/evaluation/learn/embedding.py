"""Embeds the cases, by the same model and in the same way as requests will be."""

import asyncio

import numpy as np

from worker.evaluation.learn.course import Course, spend_on
from worker.evaluation.running import OutageError
from worker.learning.adviser import AT_ONCE, BATCH, NoEmbeddingsError
from worker.learning.vectors import Floats
from worker.providers.calls import Cause, ProviderError

_TRIES = 6


async def embed(course: Course) -> tuple[Floats, list[float]]:
    """A vector for each lesson, and the model's probe. Raises OutageError."""
    adviser, texts = course.engine.consultant.adviser, [one.text for one in course.lessons]
    starts, parts = range(0, len(texts), BATCH), dict[int, Floats]()
    if target := adviser.target:
        spend = spend_on(target, len(starts), sum(map(len, texts)) / 4, 0)
        course.announce(f"Embedding on {target}", spend)

    async def batch(start: int, tries: int) -> Floats:
        try:
            return (await adviser.embed(texts[start : start + BATCH])).vectors
        except (NoEmbeddingsError, ProviderError) as error:
            is_refused = isinstance(error, ProviderError) and error.cause is Cause.BAD_REQUEST
            if is_refused or not tries:
                raise
            await asyncio.sleep(error.seconds if isinstance(error, NoEmbeddingsError) else 1)
            return await batch(start, tries - 1)

    async def work() -> None:
        for start in left:
            parts[start] = await batch(start, _TRIES)
            for _ in parts[start]:
                advance()

    left = iter(starts)
    try:
        with course.audience.step("Embedding", len(texts)) as advance:
            probe = await adviser.probe()  # what does not work at all is not waited for
            async with asyncio.TaskGroup() as group:
                for _ in range(AT_ONCE):
                    group.create_task(work())
    except* (NoEmbeddingsError, ProviderError) as errors:
        raise OutageError(f"{str(errors.exceptions[0]).rstrip('.')}.") from None
    return np.vstack([parts[start] for start in starts]), probe.astype(float).round(4).tolist()
