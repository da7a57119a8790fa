"""A real kube-apiserver and etcd on loopback. There is no kubelet and there are no controllers."""

import secrets
import socket
import ssl
import subprocess
from contextlib import ExitStack, suppress

import httpx
import trustme
import yaml
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.deploy.chart import Manifests
from tests.deploy.programs import need
from tests.harness.waiting import wait_for

BUILT_IN = {
    "ConfigMap": ("api/v1", "configmaps"),
    "Secret": ("api/v1", "secrets"),
    "Service": ("api/v1", "services"),
    "ServiceAccount": ("api/v1", "serviceaccounts"),
    "Deployment": ("apis/apps/v1", "deployments"),
    "PodDisruptionBudget": ("apis/policy/v1", "poddisruptionbudgets"),
    "NetworkPolicy": ("apis/networking.k8s.io/v1", "networkpolicies"),
}
CUSTOM = {
    "ServiceMonitor": ("apis/monitoring.coreos.com/v1", "servicemonitors"),
    "PrometheusRule": ("apis/monitoring.coreos.com/v1", "prometheusrules"),
    "ScaledObject": ("apis/keda.sh/v1alpha1", "scaledobjects"),
    "TriggerAuthentication": ("apis/keda.sh/v1alpha1", "triggerauthentications"),
}
KINDS = BUILT_IN | CUSTOM
CLAIMS = {"PersistentVolumeClaim": ("api/v1", "persistentvolumeclaims")}  # a release has none


def free_ports(count):
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in held]


class Kubernetes:
    def __init__(self, folder):
        self.folder = folder
        self.kubeconfig = folder / "kubeconfig"
        self._processes = {}

    def __enter__(self):
        with ExitStack() as self._stack:
            self._start()
            self._define_custom_kinds()
            self._stack = self._stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def _launch(self, name, flags):
        line = [need(name), *(f"--{flag}={value}" for flag, value in flags.items())]
        log = self._stack.enter_context((self.folder / f"{name}.log").open("w"))
        process = self._stack.enter_context(subprocess.Popen(line, stdout=log, stderr=log))
        self._stack.callback(process.kill)
        self._processes[name] = process

    def _write_credentials(self, url, token):
        authority = trustme.CA()
        authority.cert_pem.write_to_path(self.folder / "ca.pem")
        issued = authority.issue_cert("127.0.0.1")
        issued.private_key_and_cert_chain_pem.write_to_path(self.folder / "server.pem")
        signing_key = rsa.generate_private_key(65537, 2048).private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.TraditionalOpenSSL,
            serialization.NoEncryption(),
        )
        (self.folder / "accounts.pem").write_bytes(signing_key)
        (self.folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
        cluster = {"server": url, "certificate-authority": "ca.pem"}
        kubeconfig = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "admin", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "admin"}}],
            "current-context": "test",
        }
        self.kubeconfig.touch(0o600)
        self.kubeconfig.write_text(yaml.safe_dump(kubeconfig))

    def _start(self):
        client, peer, port = free_ports(3)
        store, peers = f"http://127.0.0.1:{client}", f"http://127.0.0.1:{peer}"
        url, token = f"https://127.0.0.1:{port}", secrets.token_hex()
        self._write_credentials(url, token)
        etcd = {
            "data-dir": self.folder / "etcd",
            "listen-client-urls": store,
            "advertise-client-urls": store,
            "listen-peer-urls": peers,
            "initial-advertise-peer-urls": peers,
            "initial-cluster": f"default={peers}",
            "unsafe-no-fsync": "true",
        }
        server = {
            "etcd-servers": store,
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "secure-port": port,
            "endpoint-reconciler-type": "none",  # any other refuses a loopback address
            "tls-cert-file": self.folder / "server.pem",
            "tls-private-key-file": self.folder / "server.pem",
            "token-auth-file": self.folder / "tokens.csv",
            "authorization-mode": "RBAC",
            "service-account-issuer": url,
            "service-account-key-file": self.folder / "accounts.pem",
            "service-account-signing-key-file": self.folder / "accounts.pem",
            "service-cluster-ip-range": "10.96.0.0/24",
        }
        self._launch("etcd", etcd)
        self._launch("kube-apiserver", server)
        self.http = self._stack.enter_context(
            httpx.Client(
                base_url=url,
                headers={"Authorization": f"Bearer {token}"},
                verify=ssl.create_default_context(cafile=self.folder / "ca.pem"),
                trust_env=False,
                timeout=30,
            )
        )
        wait_for(self._is_ready, "the API server", 120)

    def _is_ready(self):
        for name, process in self._processes.items():
            assert process.poll() is None, (self.folder / f"{name}.log").read_text()[-3000:]
        with suppress(httpx.TransportError):
            return self.http.get("/readyz").is_success

    def _define_custom_kinds(self):
        """Stand-ins that take any fields: the operators' own definitions are not at hand."""
        anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        for kind, (api, plural) in CUSTOM.items():
            _, group, name = api.split("/")
            version = {"name": name, "served": True, "storage": True}
            spec = {
                "group": group,
                "scope": "Namespaced",
                "names": {"kind": kind, "plural": plural},
                "versions": [version | {"schema": {"openAPIV3Schema": anything}}],
            }
            path = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
            self._post(path, {"metadata": {"name": f"{plural}.{group}"}, "spec": spec})
        paths = [f"/{api}/{plural}" for api, plural in CUSTOM.values()]
        wait_for(lambda: all(self.http.get(path).is_success for path in paths), "the new kinds")

    def _post(self, path, body):
        response = self.http.post(path, json=body)
        assert response.is_success, response.text

    def restricted_namespace(self):
        name = f"test-{secrets.token_hex(4)}"
        labels = {f"pod-security.kubernetes.io/{m}": "restricted" for m in ("enforce", "warn")}
        self._post("/api/v1/namespaces", {"metadata": {"name": name, "labels": labels}})
        return Namespace(self, name)


class Namespace:
    def __init__(self, cluster, name):
        self.name = name
        self._http = cluster.http

    def _path(self, kind):
        api, plural = (KINDS | CLAIMS)[kind]
        return f"/{api}/namespaces/{self.name}/{plural}"

    def create(self, kind, name, **fields):
        body = {"metadata": {"name": name}, **fields}
        self._http.post(self._path(kind), json=body).raise_for_status()

    def objects(self):
        return Manifests(
            item | {"kind": kind}
            for kind in KINDS
            for item in self._http.get(self._path(kind)).raise_for_status().json()["items"]
        )

    def admit(self, template):
        """Asks for the pod that a controller would: the level is enforced on pods alone."""
        pod = template | {"metadata": template["metadata"] | {"name": "worker"}}
        options = {"dryRun": "All", "fieldValidation": "Strict"}
        return self._http.post(f"/api/v1/namespaces/{self.name}/pods", json=pod, params=options)
