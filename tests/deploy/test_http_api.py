"""The chart, for a configuration with `http_api`."""

import re

import httpx
import pytest
import yaml

from tests.cluster.node import free_port
from tests.deploy.chart import CHART, EVERY_OPTION, Helm, HelmError
from tests.deploy.kubernetes import Kubernetes
from tests.deploy.pod import Pod
from tests.deploy.programs import ROOT
from tests.harness.rig import merged
from tests.harness.waiting import wait_for

API = {"config": {"http_api": {"token_env": "API_TOKEN"}}}


@pytest.fixture(scope="module")
def helm(tmp_path_factory):
    return Helm(tmp_path_factory.mktemp("helm"))


@pytest.mark.parametrize(
    ("values", "port"), [(API, 8080), ({"configText": "http_api: {port: 81, token_file: t}"}, 81)]
)
def test_the_api_gets_a_port_and_a_service_of_ready_pods(helm, values, port):
    rendered = helm.render(values | EVERY_OPTION)
    service, container = rendered.one("Service", "-api")["spec"], rendered.container
    assert service["selector"].items() <= rendered.template["metadata"]["labels"].items()
    assert "publishNotReadyAddresses" not in service
    (served,) = service["ports"]
    assert served["port"] == port
    assert {"name": served["targetPort"], "containerPort": port} in container["ports"]
    assert served["name"] != rendered.one("ServiceMonitor")["spec"]["endpoints"][0]["port"]
    assert {"name": "INTENT_WORKER_HTTP_API__HOST", "value": "0.0.0.0"} in container["env"]
    assert container["readinessProbe"]["httpGet"]["path"] == "/readyz"
    assert container["lifecycle"]["preStop"]["exec"]["command"] == ["sleep", "5"]
    assert rendered.template["spec"]["terminationGracePeriodSeconds"] == 5 + 60 + 5


def test_without_the_api_its_values_change_nothing(helm):
    values = {"httpApi": {"readyWithoutKafka": True}, "networkPolicy": {"apiFrom": []}}
    assert helm.render(merged(EVERY_OPTION, values)) == helm.render(EVERY_OPTION)


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ("config: {http_api: {}}", "needs a bearer token"),
        ("configText: 'http_api: {port: 8080}'", "needs a bearer token"),
        ("config: {http_api: {token_env: T, host: 127.0.0.1}}", "not loopback"),
        ("config: {http_api: {token_env: T, port: 0}}", "fixed http_api.port"),
        ("config: {http_api: {token_env: T, port: 9464}}", "not http.port"),
        (
            "{config: {http_api: {token_env: T}}, keda: {enabled: true, minReplicas: 0}}",
            "1 or more",
        ),
        ("configText: 'schema_registry: {url: \"https://u:p@r\"}'", "in schema_registry.url"),
    ],
)
def test_a_slip_is_refused_by_name(helm, values, cause):
    with pytest.raises(HelmError, match=cause):
        helm.render(values)


def test_the_network_policy_admits_callers_and_scrapers_apart(helm):
    def opened(**keys):
        rendered = helm.render(API | {"networkPolicy": {"enabled": True, **keys}})
        rules = rendered.one("NetworkPolicy")["spec"].get("ingress", [])
        return {rule["ports"][0]["port"]: rule["from"] for rule in rules}

    assert opened(ingressFrom=[]) == {"api": [{"podSelector": {}}]}
    assert [*opened(apiFrom=[])] == ["http"]
    assert opened(ingressFrom=[], apiFrom=[]) == {}


def test_the_documented_values_install_and_serve(tmp_path, provider, dead_address):
    page = (ROOT / "docs" / "deploying.md").read_text()
    documented = yaml.safe_load(re.search(r"### The HTTP API\n.*?```yaml\n(.*?)```", page, re.S)[1])
    config = {
        "providers": {"default": {"kind": "openai", "base_url": provider.url, "model": "m"}},
        "kafka": {"bootstrap_servers": dead_address},
        "http": {"port": free_port()},
        "http_api": {"port": (port := free_port())},
    }
    own = {
        "config": config,
        "intents": {"files": {"title": "{name: Support.Title, instruction: Say it back.}"}},
        "httpApi": {"readyWithoutKafka": True},
        "networkPolicy": {"enabled": True},
    }
    (tmp_path / "kubernetes").mkdir()
    with Kubernetes(tmp_path / "kubernetes") as cluster:
        namespace = cluster.restricted_namespace()
        namespace.create("Secret", "api", stringData={"token": "s3cret\n"})
        helm = Helm(tmp_path, cluster.kubeconfig, namespace.name)
        notes = helm.run("install", "prod", CHART, values=merged(documented, own))
        installed = namespace.objects()
        assert namespace.admit(installed.template).status_code == 201
    assert f"http://prod-intent-worker-api.{namespace.name}:{port}/v1/intents/" in notes
    assert installed.container["readinessProbe"]["tcpSocket"] == {"port": "api"}
    with Pod(tmp_path / "pod", installed) as pod:
        wait_for(lambda: '"started"' in pod.log.read_text() or pod.process.poll() is not None)
        assert pod.get("/", "api").status_code == 401
        answer = httpx.post(
            f"http://127.0.0.1:{port}/v1/intents/Support.Title",
            json={"input": "hello"},
            headers={"Authorization": "Bearer s3cret"},
            trust_env=False,
            timeout=60,
        )
        assert answer.json()["value"] == "hello"
        assert pod.terminate() == 0
