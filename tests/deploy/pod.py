"""Does a kubelet's work for the worker's container, with a folder in place of its root."""

import base64
import os
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import httpx

from tests.harness.waiting import wait_for


def project(folder, files):
    """Writes a volume as the kubelet does: links through `..data`, which one rename switches."""
    fresh = Path(tempfile.mkdtemp(prefix="..", dir=folder))
    for name, content in files.items():
        (fresh / name).write_bytes(content)
    data = folder / "..data"
    previous = data.resolve() if data.exists() else None
    (folder / "..next").symlink_to(fresh.name)
    (folder / "..next").replace(data)
    shown = {path.name for path in folder.iterdir() if not path.name.startswith("..")}
    for name in files.keys() - shown:
        (folder / name).symlink_to(f"..data/{name}")
    for name in shown - files.keys():
        (folder / name).unlink()
    if previous:
        shutil.rmtree(previous)


class Pod:
    """Two things differ from a cluster: /app lies under `root`, and it listens on loopback."""

    def __init__(self, root, objects, program=None):
        self.root = root
        self.log = root / "log"
        self._program = program or Path(sys.executable).with_name("intent-worker")
        self._spec = objects.template["spec"]
        self._container = objects.container
        self.sync(objects)
        self._env = {v["name"]: self._value(v, objects) for v in self._container["env"]}
        self._env |= {"INTENT_WORKER_HTTP__HOST": "127.0.0.1", "PATH": os.defpath}
        if "INTENT_WORKER_HTTP_API__HOST" in self._env:
            self._env["INTENT_WORKER_HTTP_API__HOST"] = "127.0.0.1"
        self._env["PYTHONDONTWRITEBYTECODE"] = "1"  # a pod's mounts are read-only

    def _moved(self, text):
        return re.sub(r"(?<![\w/.])/app/", f"{self.root}/app/", text)

    def _value(self, variable, objects):
        if "value" in variable:
            return self._moved(variable["value"])
        source = variable["valueFrom"]["secretKeyRef"]
        secret = objects.one("Secret", source["name"])
        return base64.b64decode(secret["data"][source["key"]]).decode()

    def sync(self, objects):
        volumes = {volume["name"]: volume for volume in self._spec["volumes"]}
        for mount in self._container["volumeMounts"]:
            assert "subPath" not in mount, "the kubelet would never update this mount"
            folder = self.root / mount["mountPath"].lstrip("/")
            folder.mkdir(parents=True, exist_ok=True)
            match volumes[mount["name"]]:
                case {"configMap": {"name": name}}:
                    data = objects.one("ConfigMap", name)["data"]
                    project(folder, {k: self._moved(text).encode() for k, text in data.items()})
                case {"secret": {"secretName": name}}:
                    data = objects.one("Secret", name)["data"]
                    project(folder, {key: base64.b64decode(text) for key, text in data.items()})

    def __enter__(self):
        line = [self._program, *map(self._moved, self._container["args"])]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(line, env=self._env, cwd=self.root / "app", stderr=log)
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def get(self, path, port="http"):
        assert self.process.poll() is None, self.log.read_text()[-3000:]
        (number,) = (p["containerPort"] for p in self._container["ports"] if p["name"] == port)
        return httpx.get(f"http://127.0.0.1:{number}{path}", trust_env=False, verify=False)

    def _passes(self, probe):
        with suppress(httpx.TransportError):
            asked = self._container[probe]["httpGet"]
            return self.get(asked["path"], asked["port"]).is_success

    def pass_probes(self):
        for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
            wait_for(lambda probe=probe: self._passes(probe), probe)

    def execute(self, *arguments):
        """As `kubectl exec … -- intent-worker ARGUMENTS`."""
        options = {"env": self._env, "cwd": self.root / "app", "text": True, "timeout": 60}
        return subprocess.check_output([self._program, *arguments], **options)

    def terminate(self):
        self.process.terminate()
        return self.process.wait(self._spec["terminationGracePeriodSeconds"])
