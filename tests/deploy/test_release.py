"""Helm against a real API server, and the real worker started from what it then holds."""

import json
import re
import shlex

import pytest
import yaml

from tests.cluster.node import free_port
from tests.deploy.chart import CHART, EVERY_OPTION, Helm, HelmError
from tests.deploy.kubernetes import Kubernetes
from tests.deploy.pod import Pod
from tests.deploy.programs import ROOT
from tests.harness.redis import PASSWORD, RedisServer
from tests.harness.rig import merged
from tests.harness.waiting import wait_for
from worker.app.settings import load_settings


@pytest.fixture(scope="module")
def kubernetes(tmp_path_factory):
    with Kubernetes(tmp_path_factory.mktemp("kubernetes")) as cluster:
        yield cluster


@pytest.fixture
def namespace(kubernetes):
    return kubernetes.restricted_namespace()


@pytest.fixture
def helm(kubernetes, namespace, tmp_path):
    return Helm(tmp_path, kubernetes.kubeconfig, namespace.name)


def test_a_release_installs_upgrades_and_uninstalls_under_the_restricted_level(helm, namespace):
    def deploy(verb, values):
        helm.run(verb, "prod", CHART, values=values)
        assert helm.warnings == ""
        objects = namespace.objects()
        admitted = namespace.admit(objects.template)
        assert admitted.status_code == 201, admitted.text
        return objects

    first = deploy("install", None)

    values = {"intents": {"files": {"a": "name: A\ninstruction: Hi.\n"}}}
    second = deploy("upgrade", values)
    assert [*second.intents] == ["a.intent.yaml"]
    assert second.template == first.template

    values |= {"config": {"log": {"level": "debug"}}}
    assert deploy("upgrade", values).template != second.template

    options = {
        "keda": {"authentication": {"ca": {"name": "kafka", "key": "ca.crt"}}},
        "networkPolicy": {"egress": [{"ports": [{"port": 9093}]}]},
        "secrets": {"files": ["kafka.v2"], "env": {"KEY": {"name": "provider", "key": "key"}}},
        "dataVolume": {"persistentVolumeClaim": {"claimName": "data"}},
        "tolerations": [{"operator": "Exists"}],
        "imagePullSecrets": [{"name": "registry"}],
    }
    full = deploy("upgrade", values | merged(EVERY_OPTION, options))
    assert {found["kind"] for found in full} - {found["kind"] for found in first} == {
        *("NetworkPolicy", "ServiceMonitor", "PrometheusRule"),
        *("ScaledObject", "TriggerAuthentication"),
    }

    helm.run("rollback", "prod", "1")
    assert namespace.objects().template == first.template
    helm.run("uninstall", "prod")
    assert namespace.objects() == []


def test_the_level_does_refuse_a_pod_that_may_be_root(helm, namespace):
    values = {"podSecurityContext": {"runAsNonRoot": False}}
    helm.run("install", "prod", CHART, values=values)
    refusal = namespace.admit(namespace.objects().template)
    assert refusal.status_code == 403
    assert 'violates PodSecurity "restricted' in refusal.json()["message"]


def test_delivery_changes_only_after_a_full_stop(helm, namespace):
    release = "1." + "a" * 51  # as long and as odd as Helm allows
    changed = {"config": {"kafka": {"delivery": "exactly_once"}}}
    helm.run("install", release, CHART)
    with pytest.raises(HelmError, match="must all stop"):
        helm.run("upgrade", release, CHART, values=changed)
    helm.run("upgrade", release, CHART, values={"replicas": 0})
    helm.run("upgrade", release, CHART, values=changed)
    assert "exactly_once" in namespace.objects().config


def test_the_walk_through_in_the_docs_installs(helm, namespace, tmp_path):
    page = (ROOT / "docs" / "deploying.md").read_text()
    values = re.search(r"```yaml\n(# production\.yaml.*?)```", page, re.S)[1]
    line = re.search(r"^helm (upgrade --install.*?[^\\])\n", page, re.S | re.M)[1]
    line = re.sub(r"\\\n|--wait|--namespace \w+|--values production.yaml", "", line)
    helm.run(*shlex.split(line), values=values)
    objects = namespace.objects()
    assert namespace.admit(objects.template).status_code == 201
    assert objects.intents["extract.intent.yaml"] == (
        (ROOT / "intents" / "orders" / "extract.intent.yaml").read_text()
    )
    (tmp_path / "worker.yaml").write_text(objects.config)
    security = load_settings(tmp_path / "worker.yaml").kafka.security
    mounted = {mount["mountPath"] for mount in objects.container["volumeMounts"]}
    assert {str(security.ca_file.parent), str(security.password_file.parent)} <= mounted


def documented_stores():
    """The values for Redis, and those for SQLite."""
    page = (ROOT / "docs" / "deploying.md").read_text()
    section = re.search(r"### The store\n(.*?)\n### ", page, re.S)[1]
    return map(yaml.safe_load, re.findall(r"```yaml\n(.*?)```", section, re.S))


def test_a_release_moves_to_sqlite_on_a_claim_of_one_node_and_on_to_redis(helm, namespace):
    def upgraded(values):
        notes = helm.run("upgrade", "prod", CHART, values=values)
        return notes, namespace.objects().one("Deployment")["spec"]["strategy"]["type"]

    on_redis, on_sqlite = documented_stores()
    on_sqlite |= {"config": {"journal": True}}
    for name, mode in {"data": "ReadWriteOnce", "nfs": "ReadWriteMany"}.items():
        spec = {"accessModes": [mode], "resources": {"requests": {"storage": "1Gi"}}}
        namespace.create("PersistentVolumeClaim", name, spec=spec)
    unseen = {"extraEnvFrom": [{"configMapRef": {"name": "settings"}}]}
    assert "cannot see into `extraEnvFrom`" in helm.run("install", "prod", CHART, values=unseen)

    with pytest.raises(HelmError, match="the claim nfs is ReadWriteMany"):
        upgraded(on_sqlite | {"dataVolume": {"persistentVolumeClaim": {"claimName": "nfs"}}})
    notes, strategy = upgraded(on_sqlite)
    assert "/app/data/store.sqlite" in notes
    assert strategy == "Recreate"
    assert upgraded(on_redis)[1] == "RollingUpdate"


def test_a_pod_spends_from_redis_with_the_password_of_a_secret(helm, namespace, provider, tmp_path):
    on_redis, _ = documented_stores()
    prices = {"m": {"input": 1, "output": 1}}
    own = {
        "config": {"providers": {"default": {"base_url": provider.url, "model": "m"}}},
        "secrets": {"env": {"INTENT_WORKER_STORE__URL": {"name": "redis", "key": "url"}}},
    }
    own["config"]["providers"]["default"]["prices"] = prices
    with RedisServer(tmp_path) as redis:
        namespace.create("Secret", "redis", stringData={"password": PASSWORD, "url": redis.url})
        helm.run("install", "prod", CHART, values=merged(on_redis, own))
        pod = Pod(tmp_path / "pod", namespace.objects())
        pod.execute("run", "Example.Summarize", "hello")
        (book,) = redis.client.keys("intent-worker/book/daily/*")
        assert json.loads(redis.client.hget(book, "="))[0] > 0
    assert not [*(pod.root / "app/data").iterdir()]


INTENT = """\
name: Tier
version: {version}
instruction: Pick a tier.
prompt: "{{{{ input }}}} of {version}"
shape: {{kind: primitive, type: string, enum_from: Tiers}}
params: {{seed: 18446744073709551615, stop: NO}}
"""
PLUGIN = """\
from worker.plugin import Plugin

class Notes(Plugin):
    contract, id, purpose = "1.0", "notes", "Keeps a note."

    async def initialize(self, context):
        note = context.settings["text"] + context.secrets.get("PIN")
        (context.data_dir / "note").write_text(note)
"""


def test_the_worker_serves_from_what_was_installed(helm, namespace, any_rig, provider, tmp_path):
    rig, bodies = any_rig, []
    provider.respond = lambda _, body: bodies.append(body) or {"value": "007"}
    for topic in (rig.requests, rig.results, rig.failures):
        rig.create(topic)
    namespace.create("Secret", "provider", stringData={"key": "sk-of-the-test", "pin": "pin-4711"})
    namespace.create(
        "ConfigMap", "extras", data={"tiers.csv": "id,label\n007,Gold\n", "notes.py": PLUGIN}
    )
    config = {
        "providers": {"default": {"api_key_file": "/app/secrets/provider/key"}},
        "http": {"port": free_port()},
        "plugins": [{"use": "notes:Notes", "settings": {"text": "{{ kept }} "}}],
        "data_sources": {"Tiers": {"file": "../extras/tiers.csv"}},
    }
    values = {
        "config": merged({k: v for k, v in rig.settings.items() if k != "catalog"}, config),
        "intents": {"files": {"tier": INTENT.format(version="1.10")}},
        "secrets": {"files": ["provider"], "env": {"PIN": {"name": "provider", "key": "pin"}}},
        "extraEnv": [{"name": "PYTHONPATH", "value": "/app/extras"}],
        "extraVolumes": [{"name": "extras", "configMap": {"name": "extras"}}],
        "extraVolumeMounts": [{"name": "extras", "mountPath": "/app/extras", "readOnly": True}],
    }
    helm.run("install", "prod", CHART, values=values)
    installed = namespace.objects()
    in_the_open = yaml.safe_dump([found for found in installed if found["kind"] != "Secret"])
    assert not re.search("sk-of-the-test|pin-4711", in_the_open)

    with Pod(tmp_path / "pod", installed) as pod:
        pod.pass_probes()
        rig.send("first", intent="Tier")
        document = rig.documents(1)["first"]
        assert (document["value"], document["intent"]["version"]) == ("007", "1.10")
        assert (bodies[0]["seed"], bodies[0]["stop"]) == (18446744073709551615, "NO")
        assert provider.calls == {"first of 1.10": 1}
        assert (pod.root / "app/data/notes/note").read_text() == "{{ kept }} pin-4711"

        values["intents"]["files"]["next"] = INTENT.format(version="1.20")
        helm.run("upgrade", "prod", CHART, values=values)
        upgraded = namespace.objects()
        assert upgraded.template == installed.template
        pod.sync(upgraded)
        wait_for(lambda: 'version="1.20"' in pod.get("/metrics").text, "the reload")
        document = json.loads(pod.execute("send", "Tier", "second", "--wait", "--json"))
        assert (document["success"], document["intent"]["version"]) == (True, "1.20")
        assert pod.terminate() == 0
