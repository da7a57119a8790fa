"""A real Ollama server on loopback, serving the demo's small model."""

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import httpx
from filelock import FileLock

from tests.cluster.node import CACHE, free_port
from worker.providers.local import model_folder

WEIGHTS = "HuggingFaceTB/SmolLM2-360M-Instruct"
MODEL = "smollm2-360m"
HOME = CACHE / "ollama-home"

# Without the model's own chat format, Ollama would pass the turns on as bare text.
MODELFILE = '''\
FROM "{folder}"
TEMPLATE """{{{{ range .Messages }}}}<|im_start|>{{{{ .Role }}}}
{{{{ .Content }}}}<|im_end|>
{{{{ end }}}}<|im_start|>assistant
"""
PARAMETER stop <|im_end|>
'''


def find_program():
    """$OLLAMA, else the one on PATH, else conda-forge's, installed under .cache/."""
    if named := os.environ.get("OLLAMA"):
        if not (found := shutil.which(named)):
            raise RuntimeError(f"$OLLAMA is {named}, which is not a program.")
        return found
    if found := shutil.which("ollama"):
        return found
    prefix = CACHE / "ollama"
    if not (prefix / "bin/ollama").exists():
        if not shutil.which("micromamba"):
            raise RuntimeError("Put ollama on PATH or in $OLLAMA, or install micromamba.")
        channel = ["--override-channels", "-c", "conda-forge"]
        subprocess.run(
            ["micromamba", "create", "-qy", "-p", prefix, *channel, "ollama=*=cpu*"], check=True
        )
    return str(prefix / "bin/ollama")


@contextlib.contextmanager
def ollama():
    """Yields the address of a server that has MODEL. The import is kept under .cache/."""
    HOME.mkdir(parents=True, exist_ok=True)
    lock = FileLock(f"{HOME}.lock")
    with lock:
        program = find_program()
    address = f"http://127.0.0.1:{free_port()}"
    environment = os.environ | {
        "HOME": str(HOME),
        "OLLAMA_HOST": address,
        "OLLAMA_MODELS": str(HOME / "models"),
        "OLLAMA_NO_CLOUD": "1",
        "OLLAMA_NOPRUNE": "1",  # another server may be importing into the same folder
    }
    with tempfile.NamedTemporaryFile(prefix="ollama-", suffix=".log") as log:
        server = subprocess.Popen(
            [program, "serve"], env=environment, stdout=log, stderr=log, start_new_session=True
        )
        try:
            with lock:
                if f"{MODEL}:latest" not in _models_once_up(server, address, Path(log.name)):
                    _import_model(program, environment)
            yield address
        finally:
            # The whole group, since the model runs in a child of the server.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGKILL)
            server.wait()


def _models_once_up(server, address, log):
    deadline = time.monotonic() + 60
    while server.poll() is None and time.monotonic() < deadline:
        try:
            listed = httpx.get(f"{address}/api/tags", trust_env=False).raise_for_status().json()
            return [model["name"] for model in listed["models"]]
        except httpx.TransportError:
            time.sleep(0.1)
    raise RuntimeError(f"Ollama did not start:\n{log.read_text()[-2000:]}")


def _import_model(program, environment):
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        # Ollama refuses the symbolic links that the Hugging Face cache is made of.
        folder = shutil.copytree(model_folder(WEIGHTS), Path(scratch, "weights"))
        modelfile = Path(scratch, "Modelfile")
        modelfile.write_text(MODELFILE.format(folder=folder))
        command = [program, "create", MODEL, "-f", modelfile]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)
    if done.returncode:
        raise RuntimeError(f"Ollama could not import {WEIGHTS}:\n{done.stderr[-2000:]}")
