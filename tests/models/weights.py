"""The test models, as GGUF files made from their publisher's weights and kept under .cache/."""

import importlib.util
import shutil
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from tests.cluster.node import CACHE
from tests.models.programs import find, ollama_server, run
from worker.providers.local import model_folder


class Model(NamedTuple):
    name: str
    weights: str  # on Hugging Face
    quantisation: str


SMALL = Model("smollm2-360m-q8", "HuggingFaceTB/SmolLM2-360M-Instruct", "Q8_0")
# The smallest of its family that was trained to call tools.
TOOL_CALLER = Model("smollm2-1.7b-q4", "HuggingFaceTB/SmolLM2-1.7B-Instruct", "Q4_0")


def gguf(model):
    path = CACHE / "models" / f"{model.name}.gguf"
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{path}.lock"):
        if not path.exists():
            with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
                _make(model, Path(scratch)).replace(path)
    return path


def _make(model, scratch):
    if not importlib.util.find_spec("gguf"):
        raise RuntimeError("The Python package gguf is missing: `pip install gguf`.")
    quantize = find("llama-quantize")
    quantised, mended = scratch / "quantised.gguf", scratch / "mended.gguf"
    run(quantize, _converted(model, scratch), quantised, model.quantisation)
    # Ollama's converter names the default pre-tokenizer, which splits ` "` in two. A schema then
    # forces the model onto tokens that it has hardly seen in JSON.
    script = "gguf.scripts.gguf_new_metadata"
    run(sys.executable, "-m", script, "--pre-tokenizer", "smollm", "--force", quantised, mended)
    return mended


def _converted(model, scratch):
    """By Ollama, since llama.cpp's own converter needs PyTorch."""
    # Ollama refuses the symbolic links that the Hugging Face cache is made of.
    folder = shutil.copytree(model_folder(model.weights), scratch / "weights")
    with ollama_server(scratch) as (_, create):
        create(model.name, folder)
    shutil.rmtree(folder)
    return max(filter(_is_gguf, scratch.glob("models/blobs/*")), key=lambda p: p.stat().st_size)


def _is_gguf(path):
    with path.open("rb") as file:
        return file.read(4) == b"GGUF"
