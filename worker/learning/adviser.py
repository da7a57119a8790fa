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
_PROBE_EVERY = 300.0
_FIRST_REST, _LONGEST_REST = 0.5, 15.0


class NoEmbeddingsError(Exception):
    """Trouble that is no request's fault. `seconds` is how long it is pointless to ask again."""

    def __init__(self, cause: str, seconds: float = _LONGEST_REST, is_busy: bool = False) -> None:
        super().__init__(cause)
        self.seconds = seconds
        self.is_busy = is_busy  # it is only a rate limit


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
            ProviderEmbedder(self.target, gateway)
            if self.target
            else LocalEmbedder(settings, self._threads)
        )
        self._questions: deque[_Question] = deque()
        self._workers: set[asyncio.Task[None]] = set()
        self._probe: Floats | None = None
        self._misfits: set[str] = set()  # the files that have been logged as such
        self._probing = asyncio.Lock()
        self._probe_again_at = 0.0
        self._trouble, self._is_busy = "", False
        self._rest, self._rests_until = _FIRST_REST, 0.0

    def close(self) -> None:
        for task in self._workers:
            task.cancel()
        for question in self._questions:
            question.answer.cancel()
        self._threads.shutdown(wait=False, cancel_futures=True)

    async def probe(self) -> Floats:
        """The vector by which the model is known. Raises NoEmbeddingsError.

        It is fetched again after any failure, to tell an outage from a text that fails alone, and
        from time to time, since a provider can change the model behind a name.
        """
        async with self._probing:
            now = time.monotonic()
            if self._probe is None or now >= self._probe_again_at:
                if now < self._rests_until:
                    raise NoEmbeddingsError(self._trouble, self._rests_until - now, self._is_busy)
                try:
                    self._probe = (await self._embedder.embed([_PROBE])).vectors[0]
                except (ConfigError, ProviderError) as error:
                    raise self._rest_after(error) from None
                self._probe_again_at = now + _PROBE_EVERY
            return self._probe

    def _rest_after(self, error: Exception) -> NoEmbeddingsError:
        now = time.monotonic()
        if now >= self._rests_until:
            asked, cause = 0.0, str(error)
            self._trouble = cause
            if isinstance(error, ProviderError):
                self._trouble = f"{self.target} gives no embeddings: {error}."
                asked, cause = (
                    error.retry_after or 0,
                    error.cause.value,
                )  # its words may quote input
            log.warning("embeddings_unavailable", extra={"cause": cause})
            self._probe, self._is_busy = None, cause == Cause.RATE_LIMIT
            self._rests_until = now + max(self._rest, min(asked, _PROBE_EVERY))
            self._rest = min(2 * self._rest, _LONGEST_REST)
        return NoEmbeddingsError(self._trouble, self._rests_until - now, self._is_busy)

    async def check(self, learned: Learned) -> None:
        """Raises NoEmbeddingsError, also if it was learned with another model."""
        ours, theirs = await self.probe(), learned.facts.probe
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
        """Raises NoEmbeddingsError, or ProviderError if it fails on these texts and not on all."""
        width = len(await self.probe())
        try:
            embedded = await self._embedder.embed(texts)
        except ProviderError as error:
            if error.cause is Cause.RATE_LIMIT:
                raise self._rest_after(error) from None
            self._probe = None
            await self.probe()
            raise
        if embedded.vectors.shape[1] != width:
            raise self._rest_after(ConfigError("The embedding model has been changed."))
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
