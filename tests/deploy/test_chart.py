import json
import re
import runpy
from importlib.metadata import version

import pytest
import yaml

from tests.deploy.chart import CHART, EVERY_OPTION, Helm, HelmError
from tests.deploy.programs import ROOT
from worker.app.settings import load_settings


@pytest.fixture(scope="module")
def helm(tmp_path_factory):
    return Helm(tmp_path_factory.mktemp("helm"))


@pytest.fixture
def settings_of(tmp_path):
    def load(manifests):
        (tmp_path / "worker.yaml").write_bytes(manifests.config.encode())
        return load_settings(tmp_path / "worker.yaml")

    return load


def test_the_values_schema_is_current():
    generator = runpy.run_path(ROOT / "helm" / "values_schema.py")
    written = json.loads(generator["PATH"].read_text())
    assert written == generator["values_schema"](), "run `make schemas`"
    assert yaml.safe_load((CHART / "values.yaml").read_text()).keys() == {
        *written["properties"]
    } - {"global", "enabled"}


@pytest.mark.parametrize("values", [None, EVERY_OPTION], ids=["defaults", "every option"])
def test_the_chart_passes_lint(helm, values):
    assert "0 chart(s) failed" in helm.run("lint", "--strict", CHART, values=values)


def test_the_defaults_are_a_locked_down_worker(helm, settings_of):
    rendered = helm.render()
    assert sorted(found["kind"] for found in rendered) == [
        *("ConfigMap", "ConfigMap", "Deployment"),
        *("PodDisruptionBudget", "Service", "ServiceAccount"),
    ]
    pod, container = rendered.template["spec"], rendered.container
    assert container["image"] == f"intent-worker:{version('intent-worker')}"
    assert container["env"] == [{"name": "INTENT_WORKER_HTTP__HOST", "value": "0.0.0.0"}]
    assert container["securityContext"]["readOnlyRootFilesystem"] is True
    assert container["resources"]["limits"] == {"memory": "1Gi"}
    assert container["livenessProbe"]["httpGet"]["path"] == "/healthz"
    assert container["readinessProbe"]["httpGet"]["path"] == "/readyz"
    assert (pod["automountServiceAccountToken"], pod["enableServiceLinks"]) == (False, False)
    settings = settings_of(rendered)
    assert settings.kafka.bootstrap_servers == "kafka:9092"
    assert pod["terminationGracePeriodSeconds"] == settings.shutdown_timeout + 5 == 65
    assert container["ports"][0]["containerPort"] == settings.http.port
    assert [*rendered.intents] == ["example.intent.yaml"]


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ("replicaCount: 3", "replicaCount"),
        ("image: {tags: x}", "tags"),
        ("image: {tag: 1.10}", "string"),
        ("keda: {maxReplica: 3}", "maxReplica"),
        ("securityContext: {readOnlyRoot: true}", "readOnlyRoot"),
        ("config: {kafka: {bootstrap_server: x}}", "bootstrap_server"),
        ("config: {providers: {default: {api_key: k}}}", "api_key"),
        ("config: {kafka: {security: {password: p}}}", "'?password'? (is )?not allowed"),
        ("config: {providers: {default: {model: 1.10}}}", "string"),
        ("config: {providers: {a: {params: {seed: 9007199254740993}}}}", "seed: Helm rounds"),
        ("config: {providers: {a: {headers: {Authorization: k}}}}", "secret in a ConfigMap"),
        ("config: {memory: {url: 'redis://:p@cache'}}", "password in memory.url"),
        ("config: {http: {host: 127.0.0.1}}", "not loopback"),
        ("config: {http: {port: 0}}", "fixed http.port"),
        ("configText: 'shutdown_timeout: soon'", "soon is not a duration"),
        ("configText: '[a'", "not a YAML mapping"),
        ("{configText: 'a: b', config: {log: {level: info}}}", "not both"),
        ("intents: {files: {a: {name: A, version: 1.10}}}", "intents.files.a must be text"),
        ("intents: {files: {orders/a: text}}", "orders/a"),
        ("intents: {files: {a: x, a.intent.yaml: z}}", "a.intent.yaml twice"),
        ("intents: {files: {a: x}, existingConfigMap: mine}", "not both"),
        ("secrets: {env: {KEY: plain}}", "object"),
        ("keda: {enabled: true, minReplicas: 11}", "above keda.maxReplicas"),
        ("{keda: {enabled: true}, configText: 'kafka: {group_id: 1.10}'}", "Put quotes"),
        (
            "{keda: {enabled: true}, config: {kafka: {security: {protocol: SASL_SSL}}}}",
            "keda.authentication",
        ),
    ],
)
def test_a_slip_is_refused_by_name(helm, values, cause):
    with pytest.raises(HelmError, match=cause):
        helm.render(values)


@pytest.mark.parametrize(
    ("written", "seconds"),
    [("20s", 25), ("5m", 305), ("1.5h", 5405), ("14d", 1209605), ("250ms", 6), (90, 95), (0, 5)],
)
def test_the_grace_period_follows_shutdown_timeout(helm, written, seconds):
    for values in (
        {"config": {"shutdown_timeout": written}},
        {"configText": f"shutdown_timeout: {written}"},
    ):
        assert helm.render(values).template["spec"]["terminationGracePeriodSeconds"] == seconds


TEXTS = [
    'version: 1.10\nprompt: "{{ input }} {{ .Release.Name }} {% raw %}"\nmax: 2e3\n',
    "one_of: [NO, on, 12:30, 007, 123456789012345678901234567890]\n",
    "---\n# Source: x\nname: A\n---\n",
    "instruction: |\n  trailing  \n\n  \n  Grüße, 日本語, 🙂\n",
    "no newline at the end",
    "blank lines at the end\n\n\n",
    "  indented: first\nline: x\n",
    "\ufeffwindows: file\r\nwith:\ttab\r\n",
    "instruction: Write <no value> for a gap, and \\x3c as it is.\n",
    "separators: \u2028 \u0085 \u00a0 \x7f\n",
]


def test_intent_files_arrive_byte_for_byte(helm, tmp_path):
    files = {f"{number}.intent.yml": text for number, text in enumerate(TEXTS)}
    assert helm.render({"intents": {"files": files}}).intents == files
    flags = []
    for number, text in enumerate(TEXTS):
        (tmp_path / f"{number}").write_bytes(text.encode())
        flags += ["--set-file", f"intents.files.n{number}={tmp_path}/{number}"]
    expected = {f"n{number}.intent.yaml": text for number, text in enumerate(TEXTS)}
    assert helm.render(None, *flags).intents == expected


def test_a_configuration_as_text_arrives_byte_for_byte(helm, settings_of):
    text = (
        "# {{ kept }}\nhttp: {port: 8000}\n"
        "providers: {default: {model: 1.10, params: {seed: 18446744073709551615, stop: NO}}}\n"
    )
    rendered = helm.render({"configText": text})
    assert rendered.config == text
    provider = settings_of(rendered).providers["default"]
    assert (provider.model, provider.params) == ("1.10", {"seed": 2**64 - 1, "stop": "NO"})
    assert rendered.container["ports"][0]["containerPort"] == 8000
    assert rendered.one("Service")["spec"]["ports"][0]["port"] == 8000


def test_a_configuration_as_values_keeps_its_numbers_and_text(helm, settings_of):
    free = {
        "numbers": [67108864, 10**15, 2**53 - 1, 0, 0.15, 1e-07, False],
        "texts": ["1.10", "NO", "007", "0o17", "1e3", "", "null", "9" * 30, "{{ a }} <no value>"],
        "lines": "one\n  two\n\n",
    }
    config = {
        "providers": {"mine": {"kind": "anthropic", "model": "1.10", "params": free}},
        "routes": {"a": {"format": "json", "when": "event.a == '{{ b }}'", "max_bytes": 2**33}},
        "plugins": [{"use": "a:B", "settings": free}],
    }
    settings = settings_of(helm.render(json.dumps({"config": config})))
    assert [*settings.providers] == ["mine"]
    assert settings.providers["mine"].api_key_env is None
    for arrived in (settings.providers["mine"].params, settings.plugins[0].settings):
        assert json.dumps(arrived, sort_keys=True) == json.dumps(free, sort_keys=True)
    assert settings.routes["a"].when == "event.a == '{{ b }}'"
    assert settings.routes["a"].max_bytes == 8589934592


def test_an_existing_config_map_is_mounted_in_place_of_the_charts(helm):
    rendered = helm.render({"intents": {"existingConfigMap": "mine"}})
    assert [m["metadata"]["name"] for m in rendered.all("ConfigMap")] == [
        "prod-intent-worker-config"
    ]
    assert {"name": "intents", "configMap": {"name": "mine"}} in rendered.template["spec"][
        "volumes"
    ]


def test_dashboards_and_alerts_arrive_as_they_are(helm):
    rendered = helm.render(EVERY_OPTION)
    rules = yaml.safe_load((CHART / "alerts" / "rules.yaml").read_text())
    assert rendered.one("PrometheusRule")["spec"] == rules
    for name in ("overview", "intent"):
        found = rendered.one("ConfigMap", f"-dashboard-{name}")
        assert found["metadata"]["labels"]["grafana_dashboard"] == "1"
        text = (CHART / "dashboards" / f"{name}.json").read_text()
        assert found["data"] == {f"intent-worker-{name}.json": text}


def test_every_selector_finds_what_it_is_for(helm):
    rendered = helm.render(EVERY_OPTION | {"podLabels": {"app.kubernetes.io/name": "other"}})
    pod, service = rendered.template["metadata"]["labels"], rendered.one("Service")
    for selector, labels in [
        (service["spec"]["selector"], pod),
        (rendered.one("PodDisruptionBudget")["spec"]["selector"]["matchLabels"], pod),
        (rendered.one("NetworkPolicy")["spec"]["podSelector"]["matchLabels"], pod),
        (
            rendered.one("ServiceMonitor")["spec"]["selector"]["matchLabels"],
            service["metadata"]["labels"],
        ),
    ]:
        assert len(selector) == 2
        assert selector.items() <= labels.items()


def test_the_network_policy_opens_only_what_is_listed(helm):
    def policy(**keys):
        values = {"networkPolicy": {"enabled": True, **keys}}
        return helm.render(values).one("NetworkPolicy")["spec"]

    closed = policy(ingressFrom=[])
    assert (closed["policyTypes"], closed.get("ingress")) == (["Ingress"], None)
    narrow = policy(egress=[{"ports": [{"port": 9093}]}])
    assert narrow["policyTypes"] == ["Ingress", "Egress"]
    assert [port["port"] for rule in narrow["egress"] for port in rule["ports"]] == [53, 53, 9093]


@pytest.mark.parametrize("kind", ["azure", "google", "aws"])
def test_the_documented_values_give_a_pod_its_cloud_identity(helm, settings_of, kind):
    blocks = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/cloud-identity.md").read_text(), re.S)
    (values,) = (yaml.safe_load(block) for block in blocks if f"{{kind: {kind}}}" in block)
    rendered = helm.render(values)
    account = rendered.one("ServiceAccount")["metadata"]
    assert account["annotations"] == values["serviceAccount"]["annotations"]
    assert rendered.template["spec"]["serviceAccountName"] == account["name"] == "intent-worker"
    assert rendered.template["metadata"]["labels"].items() >= values.get("podLabels", {}).items()
    assert settings_of(rendered).providers["default"].auth.kind == kind


def test_another_identity_rolls_the_pods(helm):
    first, second = (
        helm.render({"serviceAccount": {"annotations": {"role": role}}}).template for role in "ab"
    )
    assert first != second


def test_the_network_policy_can_let_out_a_token_service_on_the_node(helm):
    rule = {"to": [{"ipBlock": {"cidr": "192.0.2.1/32"}}], "ports": [{"port": 80}]}
    rendered = helm.render({"networkPolicy": {"enabled": True, "egress": [rule]}})
    assert rule in rendered.one("NetworkPolicy")["spec"]["egress"]


def triggers(rendered):
    return rendered.one("ScaledObject")["spec"]["triggers"]


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ({}, [("kafka:9092", "intents.requests", "intent-worker", "512", "earliest")]),
        (
            {
                "kafka": {"bootstrap_servers": ["a:1", "b:2"], "group_id": "007"},
                "routes": {
                    "bulk": {"requests": "in", "concurrency": 1_000_000},
                    "live": {"requests": "in", "group_id": "own", "start": "latest", "retry": "re"},
                },
            },
            [
                ("a:1,b:2", "in", "007", "2000000", "earliest"),
                ("a:1,b:2", "in", "own", "512", "latest"),
                ("a:1,b:2", "re", "own", "512", "earliest"),
            ],
        ),
    ],
)
def test_keda_has_a_trigger_for_each_routes_topic_and_group(helm, settings_of, config, expected):
    rendered = helm.render({"config": config, "keda": {"enabled": True}})
    keys = ("bootstrapServers", "topic", "consumerGroup", "lagThreshold", "offsetResetPolicy")
    assert [t["metadata"] for t in triggers(rendered)] == [
        dict(zip(keys, row, strict=True), excludePersistentLag="true") for row in expected
    ]
    settings = settings_of(rendered)
    assert [row[1:3] for row in expected] == [
        (topic, route.group_id or settings.kafka.group_id)
        for route in settings.routes.values()
        for topic in route.reads
    ]
    assert "replicas" not in rendered.one("Deployment")["spec"]


def test_keda_logs_in_as_the_brokers_ask(helm):
    security = {"protocol": "sasl_ssl", "mechanism": "SCRAM-SHA-512", "username": "w"}
    values = {"config": {"kafka": {"security": security}}}
    keda = {"enabled": True, "authentication": {"password": {"name": "kafka", "key": "pw"}}}
    rendered = helm.render(values | {"keda": keda})
    (trigger,) = triggers(rendered)
    assert (trigger["metadata"]["tls"], trigger["metadata"]["sasl"]) == ("enable", "scram_sha512")
    authentication = rendered.one("TriggerAuthentication", trigger["authenticationRef"]["name"])
    assert authentication["spec"] == {
        "secretTargetRef": [{"parameter": "password", "name": "kafka", "key": "pw"}]
    }

    own = {"enabled": True, "authenticationRef": {"name": "mine"}}
    (trigger,) = triggers(helm.render(values | {"keda": own}))
    assert trigger["authenticationRef"] == {"name": "mine"}
    assert (trigger["metadata"]["tls"], trigger["metadata"]["sasl"]) == ("enable", "scram_sha512")
    own["triggerMetadata"] = {"tls": "", "sasl": ""}
    (trigger,) = triggers(helm.render(values | {"keda": own}))
    assert not trigger["metadata"].keys() & {"tls", "sasl"}


def test_keda_logs_in_to_msk_and_wakes_a_deployment_that_is_scaled_to_zero(helm):
    security = {"protocol": "SASL_SSL", "mechanism": "AWS_MSK_IAM", "region": "eu-west-1"}
    keda = {"enabled": True, "minReplicas": 0, "authenticationRef": {"name": "mine"}}
    lag, daily = triggers(helm.render({"config": {"kafka": {"security": security}}, "keda": keda}))
    login = {"sasl": "oauthbearer", "saslTokenProvider": "aws_msk_iam", "awsRegion": "eu-west-1"}
    assert login.items() <= lag["metadata"].items()
    assert (daily["type"], daily["metadata"]["desiredReplicas"]) == ("cron", "1")
