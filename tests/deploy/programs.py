"""The programs that the deployment tests run. As a script, it installs those that are missing."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
CACHE = ROOT / ".cache" / "deploy-tools"
PACKAGES = {
    "helm": "kubernetes-helm",
    "kube-apiserver": "kubernetes-server",
    "etcd": "etcd",
    "docker-compose": "docker-compose",
    "weed": "seaweedfs",
}


def find(name):
    """On PATH, else in the cache; None if in neither."""
    folders = [CACHE / name / "bin", CACHE / name / "lib" / "docker" / "cli-plugins"]
    return shutil.which(name) or shutil.which(name, path=os.pathsep.join(map(str, folders)))


def need(name):
    from tests.conftest import unavailable

    source = "`make deploy-tools`" if name in PACKAGES else "the system's package manager"
    return find(name) or unavailable(f"needs {name}: install it with {source}")


def install_missing():
    missing = [name for name in PACKAGES if not find(name)]
    if missing and not shutil.which("micromamba"):
        sys.exit(
            f"The deployment tests need {', '.join(missing)}. Put those on PATH, or install "
            "micromamba, with which this step gets them from conda-forge."
        )
    for name in missing:
        print(f"Installing {PACKAGES[name]} from conda-forge into {CACHE / name}", flush=True)
        shutil.rmtree(CACHE / name, ignore_errors=True)  # what an interrupted install left
        create = ["micromamba", "create", "--yes", "--quiet", "--prefix", CACHE / name]
        source = ["--override-channels", "--channel", "conda-forge", PACKAGES[name]]
        if subprocess.run([*create, *source]).returncode or not find(name):
            sys.exit(f"micromamba could not install {name}.")


if __name__ == "__main__":
    install_missing()
