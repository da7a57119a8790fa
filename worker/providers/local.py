"""A model that runs inside this process, through mistral.rs."""

import asyncio
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from worker import strictjson
from worker.errors import ConfigError
from worker.providers.calls import Call, Cause, Provider, ProviderError, Reply
from worker.providers.settings import ProviderSettings


class LocalProvider(Provider):
    dialect = "local"

    def __init__(self, settings: ProviderSettings) -> None:
        self._model = settings.model
        self._runners: dict[str, Any] = {}
        self._thread: ThreadPoolExecutor | None = None

    async def start(self) -> None:
        self._thread = ThreadPoolExecutor(1, "local-model")  # loading and inference both block
        if self._model:
            await asyncio.wrap_future(self._thread.submit(self._runner, self._model))

    async def close(self) -> None:
        if self._thread:
            self._thread.shutdown(wait=False, cancel_futures=True)
        self._runners.clear()

    async def complete(self, call: Call) -> Reply:
        assert self._thread, "the provider has not been started"
        if any(turn.attachments for turn in call.turns):
            raise ProviderError(Cause.BAD_REQUEST, "the local provider takes no attachments")
        return await asyncio.wrap_future(self._thread.submit(self._generate, call))

    def _runner(self, model: str) -> Any:
        if model not in self._runners:
            os.environ.setdefault("RUST_LOG", "off")
            os.environ.setdefault("MISTRALRS_NO_PROGRESS", "1")
            try:
                import mistralrs
                from huggingface_hub import snapshot_download
            except ImportError:
                raise ConfigError(
                    "kind: local needs the `local` extra: pip install '.[local]' in a clone."
                ) from None
            try:
                weights = ["*.json", "*.safetensors", "*.jinja", "*.model"]
                folder = model
                if not Path(model).is_dir():
                    folder = snapshot_download(model, allow_patterns=weights)
                # Half precision is many times slower on most processors.
                which = mistralrs.Which.Plain(model_id=folder, dtype=mistralrs.ModelDType.F32)
                self._runners[model] = mistralrs.Runner(which=which)
            except Exception as error:
                cause = (str(error).strip() or type(error).__name__).splitlines()[0]
                raise ConfigError(f"the model '{model}' could not be loaded: {cause}") from None
        return self._runners[model]

    def _generate(self, call: Call) -> Reply:
        import mistralrs

        prefix = call.prefix
        schema = prefix.schema or ({"type": "object"} if prefix.wants_json else None)
        options = dict(prefix.params)
        if schema:
            # Unbounded white space would let a small model pad until its token limit.
            layout = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
            grammar = strictjson.dumps(schema | {"x-guidance": layout})
            options |= {"grammar": grammar, "grammar_type": "json_schema"}
        try:
            request = mistralrs.ChatCompletionRequest(
                messages=call.messages, model="default", max_tokens=call.output_tokens, **options
            )
            response = self._runner(prefix.model).send_chat_completion_request(request)
        except ConfigError as error:
            raise ProviderError(Cause.UNKNOWN_MODEL, str(error)) from None
        except (ValueError, TypeError) as error:
            raise ProviderError(Cause.BAD_REQUEST, str(error)[:300]) from None
        choice = response.choices[0]
        return Reply(
            choice.message.content or "",
            "cut_off" if choice.finish_reason == "length" else "stop",
            response.usage.prompt_tokens,
            response.usage.completion_tokens,
        )
