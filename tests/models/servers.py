"""Ollama and llama.cpp's server on loopback, serving the test models."""

import contextlib
import tempfile
from pathlib import Path

from filelock import FileLock

from tests.cluster.node import CACHE, free_port
from tests.models.programs import find, ollama_server, serving
from tests.models.weights import gguf

# SmolLM2's own chat template shows no tools. These two do, and each server learns from its
# template how to find a call in a reply. The model has learnt to make calls but not to read their
# output, and would call again and again: hence the worked example in both.
OLLAMA_TEMPLATE = Path(__file__).with_name("ollama.tmpl")
LLAMACPP_TEMPLATE = Path(__file__).with_name("llamacpp.jinja")
THREADS = 1  # on a busy machine, more of them mostly wait for each other


@contextlib.contextmanager
def ollama(*models, window=4096, threads=THREADS):
    """Yields the server's address. `window` is each model's context, in tokens."""
    files, home = {model.name: gguf(model) for model in models}, CACHE / "ollama-home"
    home.mkdir(exist_ok=True)
    settings = (
        f'TEMPLATE """{OLLAMA_TEMPLATE.read_text()}"""\n'
        f"PARAMETER stop <|im_end|>\nPARAMETER num_thread {threads}\n"
    )
    with ollama_server(home, OLLAMA_CONTEXT_LENGTH=str(window)) as (address, create):
        with FileLock(f"{home}.lock"):
            for name, file in files.items():
                create(name, file, settings)
        yield address


@contextlib.contextmanager
def llamacpp(*models, window=4096):
    """As `ollama`. It gets a folder of models: given one file, it would answer to any name."""
    with tempfile.TemporaryDirectory() as folder:
        for file in map(gguf, models):
            Path(folder, file.name).symlink_to(file)
        port = free_port()
        command = [
            *(find("llama-server"), "--offline", "--host", "127.0.0.1", "--port", str(port)),
            *("--models-dir", folder, "--chat-template-file", LLAMACPP_TEMPLATE),
            *("--ctx-size", str(window), "--parallel", "1", "--threads", str(THREADS)),
        ]
        with serving(command, f"http://127.0.0.1:{port}/health"):
            yield f"http://127.0.0.1:{port}"
