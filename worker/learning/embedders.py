"""Texts to vectors, by a model in this process or at a provider.

A text that is longer than the model's window is cut into windows, and gets the mean of theirs.
"""

import asyncio
import contextlib
import json
from collections.abc import Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from worker.errors import ConfigError
from worker.learning.settings import EmbeddingSettings
from worker.learning.texts import shortened
from worker.learning.vectors import Floats, unit
from worker.providers.calls import Cause, ProviderError, Reply
from worker.providers.gateway import Gateway
from worker.providers.upstream import Caller, Target

# In order of preference. The quantised model takes half the time, and a quarter of the memory.
_WEIGHTS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_WINDOW_TOKENS = 256  # small models are trained on no more, whatever they accept
_WINDOW_BYTES = 1000  # about as much, for a provider whose tokenizer is not at hand
_WINDOWS_IN_A_CALL = 64  # more of the largest vectors would pass the limit on a reply


class Embedded(NamedTuple):
    vectors: Floats
    tokens: int = 0  # that a provider has counted


class Embedder(Protocol):
    async def embed(self, texts: Sequence[str]) -> Embedded:
        """Raises ConfigError or ProviderError."""


def weights_file(settings: EmbeddingSettings) -> tuple[Path, str]:
    """The model's folder, and the file in it. There is no download once it is cached."""
    from huggingface_hub import snapshot_download

    def found_in(folder: Path) -> tuple[Path, str] | None:
        if not all((folder / name).is_file() for name in ("tokenizer.json", "config.json")):
            return None
        return next(((folder, name) for name in _WEIGHTS if (folder / name).is_file()), None)

    found = settings.folder and found_in(settings.folder)
    for is_offline in () if settings.folder else (True, False):
        for name in _WEIGHTS:
            with contextlib.suppress(*[OSError] * is_offline):
                wanted = ["tokenizer.json", "config.json", name]
                found = found or found_in(
                    Path(
                        snapshot_download(
                            settings.model, allow_patterns=wanted, local_files_only=is_offline
                        )
                    )
                )
    if not found:
        raise FileNotFoundError("it needs tokenizer.json, config.json and onnx/model.onnx")
    return found


class LocalEmbedder:
    def __init__(self, settings: EmbeddingSettings, threads: Executor) -> None:
        self._settings = settings
        self._threads = threads
        self._session: Any = None

    async def embed(self, texts: Sequence[str]) -> Embedded:
        return await asyncio.wrap_future(self._threads.submit(self._embed, texts))

    def _load(self) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        try:
            folder, name = weights_file(self._settings)
            self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json")).compile()
            positions = json.loads((folder / "config.json").read_bytes())
            self._window = min(_WINDOW_TOKENS, positions.get("max_position_embeddings", 512) - 2)
            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads = 1  # more would spin, and a text is little work
            options.log_severity_level = 3
            session = onnxruntime.InferenceSession(folder / name, options, ["CPUExecutionProvider"])
            self._inputs = [one.name for one in session.get_inputs()]
        except Exception as error:
            cause = (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")
            model = self._settings.model
            raise ConfigError(f"The embedding model '{model}' cannot be loaded: {cause}.") from None
        self._session = session

    def _embed(self, texts: Sequence[str]) -> Embedded:
        if self._session is None:
            self._load()
        return Embedded(unit([sum(map(self._run, self._windows(text))) for text in texts]))

    def _windows(self, text: str) -> list[list[int]]:
        ids = self._tokenizer.encode(shortened(text), padding=None, truncation=None).ids
        if len(ids) <= self._window:
            return [ids]
        first, *inner, last = ids  # the marks of a text's start and end
        parts = np.array_split(inner, -(-len(inner) // (self._window - 2)))
        return [[first, *part, last] for part in parts]

    def _run(self, window: list[int]) -> Any:
        """The sum over its tokens.

        Alone, which costs no more: a quantised model scales all of a batch together, so a text's
        vector, and with it an answer, would depend on which others arrived beside it.
        """
        ids = np.array([window], np.int64)
        known = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
        inputs = {name: known.get(name, np.zeros_like(ids)) for name in self._inputs}
        return self._session.run(None, inputs)[0][0].sum(axis=0)


class ProviderEmbedder:
    def __init__(self, target: Target, gateway: Gateway) -> None:
        self._target = target
        self._gateway = gateway

    async def embed(self, texts: Sequence[str]) -> Embedded:
        by_text = [_windows(text) for text in texts]
        windows = [window for own in by_text for window in own]
        parts = [
            await self._call(windows[start : start + _WINDOWS_IN_A_CALL])
            for start in range(0, len(windows), _WINDOWS_IN_A_CALL)
        ]
        weighted = np.vstack([part.vectors for part in parts]) * [[len(one)] for one in windows]
        starts = np.cumsum([0, *map(len, by_text[:-1])])
        return Embedded(unit(np.add.reduceat(weighted, starts)), sum(part.tokens for part in parts))

    async def _call(self, windows: list[str]) -> Embedded:
        upstream = self._target.upstream
        caller = Caller(takes_fallback=False, input_tokens=sum(map(len, windows)) // 4 + 1)
        if upstream.requests or upstream.tokens:
            await self._gateway.wait_for_rate(self._target, caller)
        try:
            async with asyncio.timeout(upstream.settings.request_timeout):
                rows, tokens = await upstream.provider.embed(self._target.model, windows)
        except TimeoutError:
            raise ProviderError(Cause.TIMEOUT, "no embeddings in time") from None
        upstream.settle_tokens(caller, Reply(input_tokens=tokens or None))
        if len(rows) != len(windows) or len(set(map(len, rows))) != 1 or not rows[0]:
            raise ProviderError(Cause.SERVER_ERROR, "it did not give a vector for each text")
        return Embedded(unit(rows), tokens)


def _windows(text: str) -> list[str]:
    """None is blank, which providers refuse."""
    text = " ".join(shortened(text).split()) or "-"
    size = -(-len(text) // -(-len(text.encode()) // _WINDOW_BYTES))
    return [text[start : start + size].strip() or "-" for start in range(0, len(text), size)]
