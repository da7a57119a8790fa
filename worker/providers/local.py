"""A model that runs inside this process, through mistral.rs."""

import asyncio
import contextlib
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from worker.errors import ConfigError
from worker.formats import strictjson
from worker.providers.calls import Call, Cause, ProviderError, Reply, Traits
from worker.providers.finishes import finish_of
from worker.providers.provider import Provider
from worker.providers.settings import ProviderSettings

_MODEL_FILES = ["*.json", "*.safetensors", "*.jinja", "*.model"]


def model_folder(model: str) -> Path:
    """A folder as it is; else the Hugging Face model, without the network once it is cached."""
    if Path(model).is_dir():
        return Path(model)
    from huggingface_hub import snapshot_download

    with contextlib.suppress(OSError, ValueError):
        cached = Path(snapshot_download(model, allow_patterns=_MODEL_FILES, local_files_only=True))
        if _is_complete(cached):
            return cached
    try:
        return Path(snapshot_download(model, allow_patterns=_MODEL_FILES))
    except Exception as error:
        raise _not_loaded(model, error) from None


def _is_complete(folder: Path) -> bool:
    """An interrupted download leaves a snapshot that lacks some of its files."""
    index = folder / "model.safetensors.index.json"
    weights = ["model.safetensors"]
    if index.is_file():
        weights = strictjson.loads(index.read_bytes()).get("weight_map", {}).values()
    needed = {"config.json", "tokenizer.json", "tokenizer_config.json", *weights}
    return all((folder / name).is_file() for name in needed)


def _not_loaded(model: str, error: Exception) -> ConfigError:
    cause = (str(error).strip() or type(error).__name__).splitlines()[0]
    return ConfigError(f"the model '{model}' could not be loaded: {cause}")


class LocalProvider(Provider):
    dialect = "local"
    traits = Traits(has_json_mode=True)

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
            cause = "the local provider takes no attachments"
            raise ProviderError(Cause.BAD_REQUEST, cause, blames_input=True)
        return await asyncio.wrap_future(self._thread.submit(self._generate, call))

    def _runner(self, model: str) -> Any:
        if model not in self._runners:
            if not (find_spec("mistralrs") and find_spec("huggingface_hub")):
                advice = "pip install '.[local]' in a clone"
                raise ConfigError(f"kind: local needs the `local` extra: {advice}.")
            import mistralrs

            folder = str(model_folder(model))
            try:
                # Half precision is many times slower on most processors.
                which = mistralrs.Which.Plain(model_id=folder, dtype=mistralrs.ModelDType.F32)
                self._runners[model] = mistralrs.Runner(which=which)
            except Exception as error:
                raise _not_loaded(model, error) from None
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
            finish_of(choice.finish_reason),
            response.usage.prompt_tokens,
            response.usage.completion_tokens,
            finish_reason=choice.finish_reason,
        )
