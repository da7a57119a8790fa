"""Version 0.1.0, to run beside this one."""

import subprocess

from tests.cluster.node import CACHE

RELEASE_COMMIT = "5f7d0e4"


def release_folder():
    """The released worker, out of this clone's history. It runs on the same libraries."""
    folder = CACHE / f"release-{RELEASE_COMMIT}"
    if not (folder / "worker").is_dir():
        command = ["git", "archive", RELEASE_COMMIT, "worker"]
        archive = subprocess.run(command, cwd=CACHE.parent, stdout=subprocess.PIPE, check=True)
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder
