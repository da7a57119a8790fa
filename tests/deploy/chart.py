"""Runs Helm on the chart."""

import os
import subprocess

import yaml

from tests.deploy.programs import ROOT, need

CHART = ROOT / "helm" / "intent-worker"
EVERY_OPTION = {
    key: {"enabled": True}
    for key in ("serviceMonitor", "prometheusRule", "dashboards", "networkPolicy", "keda")
}


class HelmError(Exception):
    pass


class Manifests(list):
    def all(self, kind):
        return [found for found in self if found["kind"] == kind]

    def one(self, kind, ending=""):
        (found,) = (m for m in self.all(kind) if m["metadata"]["name"].endswith(ending))
        return found

    @property
    def template(self):
        return self.one("Deployment")["spec"]["template"]

    @property
    def container(self):
        return self.template["spec"]["containers"][0]

    @property
    def config(self):
        return self.one("ConfigMap", "-config")["data"]["worker.yaml"]

    @property
    def intents(self):
        return self.one("ConfigMap", "-intents")["data"]


class Helm:
    """Sees no cluster but that of `kubeconfig`, and nothing of the user's own set-up."""

    def __init__(self, home, kubeconfig=os.devnull, namespace="workers"):
        self._program = need("helm")
        self._env = {"HOME": str(home), "KUBECONFIG": str(kubeconfig), "HELM_NAMESPACE": namespace}

    def run(self, *arguments, values=None):
        """`values` is a mapping, or the text of a values file."""
        if values is not None:
            arguments = (*arguments, "--values", "-")
        done = subprocess.run(
            [self._program, *map(str, arguments)],
            input=values if isinstance(values, str) else yaml.safe_dump(values),
            env=self._env,
            cwd=ROOT,
            capture_output=True,
            encoding="utf-8",
            timeout=120,
        )
        if done.returncode:
            raise HelmError(done.stdout + done.stderr)
        self.warnings = done.stderr
        return done.stdout

    def render(self, values=None, *flags, release="prod"):
        text = self.run("template", release, CHART, *flags, values=values)
        return Manifests(filter(None, yaml.load_all(text, yaml.CSafeLoader)))
