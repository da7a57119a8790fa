"""Embeds the cases, by the same model and in the same way as requests will be."""

import asyncio

import numpy as np

from worker.evaluation.learn.course import Course, spend_on
from worker.evaluation.running import OutageError
from worker.learning.adviser import AT_ONCE, BATCH, NoEmbeddingsError
from worker.learning.vectors import Floats
from worker.providers.calls import Cause, ProviderError
from worker.runtime.paying import why_refused
from worker.spending.accounts import Claim, Refusal, units
from worker.spending.embeddings import settling, worst_case_of_texts

_TRIES = 6


async def _within_budgets(course: Course, texts: list[str]) -> Floats:
    """Raises OutageError where a budget has no room."""
    adviser, ledger = course.engine.consultant.adviser, course.engine.office.ledger
    budgets, target = ledger and ledger.covering(course.intent.name), adviser.target
    if not (ledger and budgets and target and target.price):
        return (await adviser.embed(texts)).vectors
    worst = units(worst_case_of_texts(texts, target.price))
    claim = Claim(budgets, None, worst, target.upstream.settings.request_timeout)
    if isinstance(reserved := await ledger.reserve(claim), Refusal):
        raise OutageError(why_refused(claim, reserved, ledger))
    with settling(ledger, reserved, target.price) as counted:
        embedded = await adviser.embed(texts)
        counted(embedded.tokens)
    return embedded.vectors


async def embed(course: Course) -> tuple[Floats, list[float]]:
    """A vector for each lesson, and the model's probe. Raises OutageError."""
    adviser, texts = course.engine.consultant.adviser, [one.text for one in course.lessons]
    starts, parts = range(0, len(texts), BATCH), dict[int, Floats]()
    if target := adviser.target:
        spend = spend_on(target, len(starts), sum(map(len, texts)) / 4, 0)
        course.announce(f"Embedding on {target}", spend)

    async def batch(start: int, tries: int) -> Floats:
        try:
            return await _within_budgets(course, texts[start : start + BATCH])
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
    except* (NoEmbeddingsError, ProviderError, OutageError) as errors:
        raise OutageError(f"{str(errors.exceptions[0]).rstrip('.')}.") from None
    return np.vstack([parts[start] for start in starts]), probe.astype(float).round(4).tolist()
