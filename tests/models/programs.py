"""Finds the model servers' programs, and runs them on loopback."""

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

PACKAGES = {"ollama": "ollama", "llama-server": "llama.cpp", "llama-quantize": "llama.cpp"}


def find(name):
    """$OLLAMA, $LLAMA_SERVER and so on, else on PATH, else conda-forge's, kept under .cache/."""
    variable, package = name.upper().replace("-", "_"), PACKAGES[name]
    if named := os.environ.get(variable):
        if not (found := shutil.which(named)):
            raise RuntimeError(f"${variable} is {named}, which is not a program.")
        return found
    if found := shutil.which(name):
        return found
    prefix = CACHE / package
    with FileLock(f"{prefix}.lock"):
        if not (prefix / "bin" / name).exists():
            if not shutil.which("micromamba"):
                raise RuntimeError(
                    f"{name} is missing. Put it on PATH or in ${variable}, or install micromamba, "
                    f"with which the tests get {package} from conda-forge."
                )
            shutil.rmtree(prefix, ignore_errors=True)  # what an interrupted install left
            source = ["--override-channels", "--channel", "conda-forge", f"{package}=*=cpu*"]
            run("micromamba", "create", "--yes", "--quiet", "--prefix", prefix, *source)
    return str(prefix / "bin" / name)


def run(*command, env=None):
    done = subprocess.run(command, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    if done.returncode:
        said = done.stdout[-2000:].decode(errors="replace")
        raise RuntimeError(f"`{' '.join(map(str, command))}` failed:\n{said}")


@contextlib.contextmanager
def serving(command, ready_url, env=None):
    """Runs a server for the length of the block, which starts once `ready_url` answers 200."""
    with tempfile.NamedTemporaryFile(prefix="model-server-", suffix=".log") as log:
        server = subprocess.Popen(command, env=env, stdout=log, stderr=log, start_new_session=True)
        try:
            deadline = time.monotonic() + 120
            while not _answers(ready_url):
                if server.poll() is not None or time.monotonic() > deadline:
                    said = Path(log.name).read_text(errors="replace")[-2000:]
                    raise RuntimeError(f"{command[0]} did not start:\n{said}")
                time.sleep(0.1)
            yield
        finally:
            # The whole group, since the model runs in a child of the server.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGKILL)
            server.wait()


def _answers(url):
    try:
        return httpx.get(url, trust_env=False).is_success
    except httpx.TransportError:
        return False


@contextlib.contextmanager
def ollama_server(home, **variables):
    """Yields its address, and a function that imports a model from a file or a folder."""
    program, address = find("ollama"), f"http://127.0.0.1:{free_port()}"
    env = os.environ | {
        "HOME": str(home),
        "OLLAMA_HOST": address,
        "OLLAMA_MODELS": str(home / "models"),
        "OLLAMA_NO_CLOUD": "1",
        "OLLAMA_NOPRUNE": "1",  # another server may be importing into the same folder
        **variables,
    }

    def create(name, source, settings=""):
        source = source.resolve()  # Ollama wants weights below the Modelfile, with no link between
        with tempfile.NamedTemporaryFile("w", dir=source.parent, buffering=1) as modelfile:
            modelfile.write(f'FROM "{source}"\n{settings}')
            run(program, "create", name, "--file", modelfile.name, env=env)

    with serving([program, "serve"], f"{address}/api/tags", env):
        yield address, create
