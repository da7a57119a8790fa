"""Embeds the inputs of requests that arrive together, and asks what was learned about each.

The work is done off the event loop.
"""

import asyncio
import logging
import os
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from worker.errors import ConfigError
from worker.learning.embedders import Embedded, Embedder, LocalEmbedder, ProviderEmbedder
from worker.learning.learned import Advice, Learned
from worker.learning.settings import EmbeddingSettings
from worker.learning.vectors import Floats
from worker.providers.calls import Cause, ProviderError
from worker.providers.gateway import Gateway

log = logging.getLogger(__name__)
BATCH = 32
AT_ONCE = min(4, os.cpu_count() or 1)
_PROBE = "The parcel for order 4817 arrived late, and the invoice is wrong."
_SAME_MODEL = 0.97  # processors and quantisations differ a little
_FIRST_REST, _LONGEST_REST = 0.5, 15.0


class NoEmbeddingsError(Exception):
    """Trouble that is no request's fault. `seconds` is how long it is pointless to ask again."""

    def __init__(self, cause: str, seconds: float = _LONGEST_REST) -> None:
        super().__init__(cause)
        self.seconds = seconds


class _Question(NamedTuple):
    text: str
    advise: Callable[[Floats], Advice]
    answer: "asyncio.Future[tuple[Advice, int]]"


class Adviser:
    def __init__(self, settings: EmbeddingSettings, gateway: Gateway) -> None:
        self._threads = ThreadPoolExecutor(AT_ONCE, "embeddings")
        self.target = (
            gateway.target(settings.provider, settings.model) if settings.provider else None
        )
        self._embedder: Embedder = (
            ProviderEmbedder(self.target) if self.target else LocalEmbedder(settings, self._threads)
        )
        self._questions: deque[_Question] = deque()
        self._workers: set[asyncio.Task[None]] = set()
        self._probe: Floats | None = None
        self._misfits: set[str] = set()  # the files that have been logged as such
        self._probing = asyncio.Lock()
        self._trouble, self._rest, self._rests_until = "", _FIRST_REST, 0.0

    def close(self) -> None:
        for task in self._workers:
            task.cancel()
        for question in self._questions:
            question.answer.cancel()
        self._threads.shutdown(wait=False, cancel_futures=True)

    async def probe(self) -> Floats:
        """The vector by which the model is known. Raises NoEmbeddingsError.

        It is fetched again after any trouble, so that one call finds out whether that is over.
        """
        async with self._probing:
            if self._probe is None:
                if (left := self._rests_until - time.monotonic()) > 0:
                    raise NoEmbeddingsError(self._trouble, left)
                try:
                    self._probe = (await self._embedder.embed([_PROBE])).vectors[0]
                except (ConfigError, ProviderError) as error:
                    raise self._rest_after(error) from None
            return self._probe

    def _rest_after(self, error: Exception) -> NoEmbeddingsError:
        now = time.monotonic()
        if now >= self._rests_until:
            asked, self._trouble = None, str(error)
            if isinstance(error, ProviderError):
                asked, self._trouble = (
                    error.retry_after,
                    f"{self.target} gives no embeddings: {error}.",
                )
            # A provider's words may quote an input.
            cause = error.cause.value if isinstance(error, ProviderError) else self._trouble
            log.warning("embeddings_unavailable", extra={"cause": cause})
            self._probe, self._rests_until = None, now + max(self._rest, min(asked or 0, 300))
            self._rest = min(2 * self._rest, _LONGEST_REST)
        return NoEmbeddingsError(self._trouble, self._rests_until - now)

    async def check(self, learned: Learned) -> None:
        """Raises NoEmbeddingsError, also if it was learned with another model."""
        ours = await self.probe() if self._probe is None else self._probe
        theirs = learned.facts.probe
        if len(ours) != len(theirs) or np.einsum("i,i", ours, theirs) < _SAME_MODEL:
            name = learned.facts.intent
            cause = (
                f"{name} was learned with another embedding model than `embeddings` names. "
                f"Name that one, or run `intent-worker learn {name}`."
            )
            if learned.checksum not in self._misfits:
                self._misfits.add(learned.checksum)
                log.warning("embeddings_unavailable", extra={"cause": cause})
            raise NoEmbeddingsError(cause)

    async def embed(self, texts: Sequence[str]) -> Embedded:
        """Raises NoEmbeddingsError, and ProviderError if the provider refuses one of the texts."""
        await self.probe()
        try:
            embedded = await self._embedder.embed(texts)
        except ProviderError as error:
            if error.cause is not Cause.BAD_REQUEST:
                raise self._rest_after(error) from None
            if not error.blames_input:
                self._probe = None
                await self.probe()  # if that is refused too, a setting is wrong
            raise
        self._rest = _FIRST_REST
        return embedded

    async def advise(
        self, learned: Learned, text: str, nearest: int, asks_specialist: bool
    ) -> tuple[Advice, int]:
        """With the text's share of the tokens that a provider counted. Raises as `embed` does."""
        await self.check(learned)
        answer = asyncio.get_running_loop().create_future()
        self._questions.append(
            _Question(text, lambda v: learned.advise(text, v, nearest, asks_specialist), answer)
        )
        if len(self._workers) < min(AT_ONCE, len(self._questions) / BATCH):
            self._workers.add(asyncio.create_task(self._work()))
        found: tuple[Advice, int] = await answer
        return found

    async def _work(self) -> None:
        try:
            while self._questions:
                taken = [self._questions.popleft() for _ in range(min(BATCH, len(self._questions)))]
                await self._answer([one for one in taken if not one.answer.done()])
        finally:
            self._workers.discard(asyncio.current_task())

    async def _answer(self, batch: list[_Question]) -> None:
        if not batch:
            return
        try:
            vectors, tokens = await self.embed([one.text for one in batch])
            work = (one.advise(vector) for one, vector in zip(batch, vectors, strict=True))
            advice = await asyncio.wrap_future(self._threads.submit(lambda: [*work]))
            size = sum(len(one.text) + 1 for one in batch)
            for one, own in zip(batch, advice, strict=True):
                if not one.answer.done():
                    one.answer.set_result((own, round(tokens * (len(one.text) + 1) / size)))
        except Exception as error:
            for one in batch:
                if len(batch) > 1 and not isinstance(error, NoEmbeddingsError):
                    await self._answer([one])  # one bad text must not fail its neighbours
                elif not one.answer.done():
                    one.answer.set_exception(error)
        finally:
            for one in batch:
                one.answer.cancel()
