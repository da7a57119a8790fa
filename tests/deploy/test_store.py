"""The chart, for a configuration that needs the store."""

import re

import pytest
import yaml

from tests.deploy.chart import CHART, EVERY_OPTION, Helm, HelmError
from tests.harness.rig import merged
from worker.app.settings import load_settings

JOURNAL = {"config": {"journal": True}}
CLAIM = {"persistentVolumeClaim": {"claimName": "data"}}
ONE_POD = JOURNAL | {"replicas": 1, "dataVolume": CLAIM}
SECRET = {"name": "settings", "key": "value"}
BUDGET = '{"cost": 1, "per": "day"}'


@pytest.fixture(scope="module")
def helm(tmp_path_factory):
    return Helm(tmp_path_factory.mktemp("helm"))


def variables(**given):
    return {"extraEnv": [{"name": f"INTENT_WORKER_{k}", "value": v} for k, v in given.items()]}


def hidden(name):
    return {"secrets": {"env": {f"INTENT_WORKER_{name}": SECRET}}}


def on_redis(url="redis://redis:6379/0"):
    return {"config": {"journal": True, "store": {"kind": "redis", "url": url}}}


def refusal(helm, values):
    try:
        helm.render(values)
    except HelmError as error:
        return str(error)


def strategy(rendered):
    return rendered.one("Deployment")["spec"]["strategy"]


@pytest.mark.parametrize(
    ("top", "provider", "env", "user"),
    [
        ("", "", {}, None),
        ("budgets: {}", "", {}, None),
        ("budgets:", "", {}, None),
        (f"budgets: {{a: {BUDGET}}}", "", {}, "budgets"),
        (f"budgets: {{a: {BUDGET}}}", "", {"BUDGETS": "{}"}, "budgets"),
        (f"budgets: {{a: {BUDGET}}}", "", {"BUDGETS": "null"}, "budgets"),
        ("", "", {"BUDGETS": "{}"}, None),
        ("", "", {"BUDGETS": f'{{"a": {BUDGET}}}'}, "budgets"),
        ("", "", {"BUDGETS__A__COST": "1", "BUDGETS__A__PER": "DAY"}, "budgets"),
        ("journal: true", "", {}, "journal"),
        ("journal: 'Yes'", "", {}, "journal"),
        ("journal: 1", "", {}, "journal"),
        ("journal: 'false'", "", {}, None),
        ("", "", {"journal": "ON"}, "journal"),
        ("journal: true", "", {"JOURNAL": "False"}, None),
        ("journal: true", "", {"JOURNAL": "0"}, None),
        ("", "batch: {}", {}, "providers.By-Night.batch"),
        ("", "batch: true", {}, "providers.By-Night.batch"),
        ("", "batch: {gather: 0}", {}, "providers.By-Night.batch"),
        ("", "batch: false", {}, None),
        ("", "batch: null", {}, None),
        ("", "params: {batch: true, journal: true}", {}, None),
        ("", "", {"PROVIDERS__BY_NIGHT__BATCH": "true"}, "providers.By-Night.batch"),
        ("", "", {"PROVIDERS__BY_NIGHT__BATCH": "{}"}, "providers.By-Night.batch"),
        ("", "", {"PROVIDERS__BY_NIGHT__BATCH__GATHER": "5m"}, "providers.By-Night.batch"),
        ("", "", {"PROVIDERS": '{"By-Night": {"batch": true}}'}, "providers.By-Night.batch"),
        ("", "batch: {}", {"PROVIDERS__BY_NIGHT__BATCH": "false"}, None),
        ("", "batch: {}", {"PROVIDERS__BY_NIGHT__BATCH": "null"}, None),
        ("", "batch: {}", {"PROVIDERS__BY_NIGHT__MODEL": "o"}, "providers.By-Night.batch"),
        ("", "rate: {shared: true}", {}, "providers.By-Night.rate.shared"),
        ("", "rate: {shared: false, requests_per_minute: 9}", {}, None),
        ("", "", {"PROVIDERS__BY_NIGHT__RATE__SHARED": "1"}, "providers.By-Night.rate.shared"),
    ],
)
def test_the_chart_and_the_worker_agree_on_what_needs_the_store(
    helm, tmp_path, monkeypatch, top, provider, env, user
):
    text = f"providers: {{By-Night: {{vendor: openai, model: m, {provider}}}}}\n{top}\n"
    values = {"configText": text} | variables(**env)
    if user:
        assert f"The store for {user} is an SQLite file, which 2 replicas" in refusal(helm, values)
    else:
        assert strategy(helm.render(values))["type"] == "RollingUpdate"

    (tmp_path / "worker.yaml").write_text(text)
    for variable in values["extraEnv"]:
        monkeypatch.setenv(variable["name"], variable["value"])
    assert load_settings(tmp_path / "worker.yaml").uses_store == bool(user)


@pytest.mark.parametrize(
    "values",
    [
        {"config": {"providers": {"a": {"batch": {}}}}},
        hidden("JOURNAL"),
        hidden("BUDGETS"),
        hidden("BUDGETS__DAILY__COST"),
        hidden("PROVIDERS__DEFAULT__BATCH"),
        hidden("PROVIDERS__DEFAULT__RATE__SHARED"),
        {"extraEnv": [{"name": "intent_worker_journal", "valueFrom": {"secretKeyRef": SECRET}}]},
        variables(JOURNAL="$(OTHER)"),
        JOURNAL | hidden("STORE__KIND"),
        JOURNAL | {"extraEnvFrom": [{"secretRef": {"name": "settings"}}]},
    ],
)
def test_what_is_empty_or_out_of_sight_is_not_taken_for_safe(helm, values):
    assert re.search(r"is an SQLite file.* Write `store: \{kind: redis", refusal(helm, values))


def mounted(path, volume, **keys):
    return {
        "extraVolumes": [{"name": "own", **volume}],
        "extraVolumeMounts": [{"name": "own", "mountPath": path, **keys}],
    }


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"replicas": 3}, "3 replicas would not share"),
        ({"keda": {"enabled": True}}, "pods that KEDA adds"),
        ({"dataVolume": {}}, "go with the pod"),
        ({"dataVolume": {"ephemeral": {"volumeClaimTemplate": {}}}}, "go with the pod"),
        ({"dataVolume": {"hostPath": {"path": "/data"}}}, "go with the pod"),
        ({"config": {"journal": True, "data_dir": "/tmp/data"}}, "data_dir (/tmp/data) is on no"),
        ({"config": {"journal": True, "data_dir": "data"}}, "(/app/config/data) is on no"),
        (variables(DATA_DIR="/app/database"), "(/app/database) is on no"),
        (hidden("DATA_DIR"), "is on no persistentVolumeClaim"),
        (variables(DATA_DIR="/app/data/a") | mounted("/app/data/a", {"emptyDir": {}}), "is on no"),
        (variables(DATA_DIR="/own") | mounted("/own", CLAIM, readOnly=True), "is read-only"),
    ],
)
def test_sqlite_is_refused_unless_one_pod_keeps_it(helm, values, cause):
    assert cause in refusal(helm, ONE_POD | values)


@pytest.mark.parametrize(
    "values",
    [
        {},
        {"replicas": 0},
        {"replicas": 2, "keda": {"enabled": True, "maxReplicas": 1}},
        {"config": {"journal": True, "data_dir": "../data/worker/"}},
        mounted("/app/data/cache", {"emptyDir": {}}),
        {"dataVolume": {}} | variables(DATA_DIR="/own/data") | mounted("/own/", CLAIM),
    ],
)
def test_the_one_pod_on_sqlite_stops_before_the_next_starts(helm, values):
    assert strategy(helm.render(ONE_POD | values)) == {"type": "Recreate"}


@pytest.mark.parametrize(
    "url",
    [
        "redis://127.0.0.1:6379/0",
        "rediss://worker@LocalHost",
        "redis://127.1.2.3?db=1",
        "redis://[::1]:6380",
        "redis://0.0.0.0",
        "redis://:6379",
        "redis:///0",
        "unix:///tmp/redis.sock",
    ],
)
def test_a_redis_in_the_pod_is_refused(helm, url):
    for values in (ONE_POD | on_redis(url), on_redis() | variables(STORE__URL=url)):
        assert "go with the pod. Point store.url at" in refusal(helm, values)


@pytest.mark.parametrize(
    "values",
    [
        on_redis(),
        on_redis("rediss://worker@localhost-cache.example.com:6380/1"),
        on_redis("redis://[2001:db8::1]"),
        on_redis("redis://localhost") | hidden("STORE__URL"),
        on_redis() | hidden("STORE"),
        {"configText": "{journal: true, store: {kind: Redis}}"} | hidden("STORE__URL"),
        JOURNAL | variables(STORE__KIND="REDIS", STORE__URL="redis://:$(PASSWORD)@redis"),
        JOURNAL | variables(STORE='{"kind": "redis", "url": "redis://redis"}'),
        {"config": {"store": {"kind": "redis", "url": "redis://localhost"}}},  # which nothing uses
    ],
)
def test_pods_that_share_a_redis_roll_and_scale(helm, values):
    assert strategy(helm.render(values | EVERY_OPTION))["type"] == "RollingUpdate"


@pytest.mark.parametrize("url", ["redis://:s3cret@redis", "redis://redis/0?db=1&password=s3cret"])
def test_the_stores_password_stays_out_of_the_config_map_and_the_message(helm, url):
    said = refusal(helm, on_redis(url))
    assert "The password in store.url" in said
    assert "s3cret" not in said


def test_the_network_policy_must_let_the_pods_reach_redis(helm):
    def said(values, rule):
        egress = [{"ports": [{"port": 9092}]}, rule]
        return refusal(helm, values | {"networkPolicy": {"enabled": True, "egress": egress}})

    for closed in ({"port": 443}, {"port": 6379, "protocol": "UDP"}, {"port": 1, "endPort": 6378}):
        assert "`ports: [{port: 6379}]`" in said(on_redis("redis://redis"), {"ports": [closed]})
    assert "port 6380" in said(on_redis("rediss://redis:6380/0"), {"ports": [{"port": 6379}]})
    for opened in ({"port": 6379}, {"port": 6000, "endPort": 7000}, {"port": "redis"}):
        assert not said(on_redis(), {"ports": [opened]})
    assert not said(on_redis(), {"to": [{"podSelector": {}}]})
    assert not said(on_redis() | hidden("STORE__URL"), {"ports": [{"port": 6380}]})


def test_keda_does_not_scale_out_for_the_moment_at_which_a_job_ends(helm):
    def behavior(values):
        scaled = helm.render(values | EVERY_OPTION).one("ScaledObject")["spec"]
        assert scaled["triggers"][0]["metadata"]["excludePersistentLag"] == "true"
        return scaled["advanced"]["horizontalPodAutoscalerConfig"]["behavior"]

    batch = merged(on_redis(), {"config": {"providers": {"a": {"batch": True}}}})
    assert behavior(batch)["scaleUp"] == {"stabilizationWindowSeconds": 60}
    assert "scaleUp" not in behavior(on_redis())


def test_the_example_in_the_values_file_gives_a_shared_store(helm, tmp_path):
    example = re.search(r"(?m)^config: \{\}\n((#.*\n)+)", (CHART / "values.yaml").read_text())[1]
    rendered = helm.render({"config": yaml.safe_load(re.sub(r"(?m)^#", "", example))})
    (tmp_path / "worker.yaml").write_text(rendered.config)
    settings = load_settings(tmp_path / "worker.yaml")
    assert (settings.uses_store, settings.store.kind) == (True, "redis")
