"""The Dockerfile and the compose file, as far as they go without a container engine."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.cluster.node import free_port
from tests.deploy.chart import CHART, Helm
from tests.deploy.pod import Pod
from tests.deploy.programs import ROOT, need
from worker.app.settings import load_settings


def stages():
    """Each stage's instructions, as pairs of a word and the rest."""
    text = re.sub(r"(?m)^#.*\n|\\\n", "", (ROOT / "Dockerfile").read_text())
    return [re.findall(r"(?m)^([A-Z]+) (.*)", stage) for stage in re.split(r"(?m)^FROM ", text)[1:]]


def build(folder, **arguments):
    """Follows the first stage, with `folder` as /src and /opt, and gives the environment's path."""
    source, venv = folder / "src", folder / "venv"
    source.mkdir()
    allowed = re.findall(r"(?m)^!(.*)", (ROOT / ".dockerignore").read_text())
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}"
    for word, rest in stages()[0]:
        if word == "ARG":
            name, default = rest.split("=", 1)
            env[name] = arguments.get(name, default)
        elif word == "COPY":
            *names, target = rest.split()
            (source / target).mkdir(exist_ok=True)
            for name in names:
                assert name in allowed, f".dockerignore keeps {name} from the build"
                if (ROOT / name).is_dir():
                    caches = shutil.ignore_patterns("__pycache__")
                    shutil.copytree(ROOT / name, source / target, ignore=caches, dirs_exist_ok=True)
                else:
                    shutil.copy(ROOT / name, source / target)
        elif word == "RUN":
            line = rest.replace("/opt/venv", str(venv))
            subprocess.run(["sh", "-c", line], cwd=source, env=env, check=True)
        else:
            assert word == "WORKDIR"
    shutil.rmtree(source)  # the second stage has only the environment
    return venv


@pytest.mark.timeout(400)
def test_the_install_steps_give_a_worker_that_runs_the_chart(any_rig, tmp_path):
    venv, rig = build(tmp_path), any_rig
    packages = {path.name for path in venv.glob("lib/*/site-packages/*")}
    assert {"worker", "redis", "opentelemetry", "obstore", "pypdfium2"} <= packages
    assert not {"pip", "pytest", "mistralrs", "confluent_kafka", "tests"} & packages
    assert not {"azure", "botocore", "numpy"} & packages

    for topic in (rig.requests, rig.results, rig.failures):
        rig.create(topic)
    config = rig.settings | {"catalog": {}, "http": {"port": free_port()}}
    (entry_point,) = json.loads(dict(stages()[1])["ENTRYPOINT"])
    rendered = Helm(tmp_path).render({"config": config})
    with Pod(tmp_path / "pod", rendered, venv / "bin" / entry_point) as pod:
        pod.pass_probes()
        rig.send("hello", intent="Example.Summarize")
        assert rig.documents(1)["hello"]["value"] == "hello"
        assert pod.terminate() == 0

    # It reads its Lua script from the package as it is imported.
    program = "import worker.spending.store.on_redis"
    subprocess.run([venv / "bin" / "python", "-I", "-c", program], check=True)


@pytest.mark.timeout(400)
@pytest.mark.slow
def test_the_install_steps_take_the_other_extras(tmp_path):
    venv = build(tmp_path, EXTRAS="otel,redis,azure,google,aws,learn")
    program = "from worker.providers.identity import aws, azure, google; import worker.app.learning"
    subprocess.run([venv / "bin" / "python", "-I", "-c", program], check=True)


def test_the_image_runs_as_the_charts_user_in_the_charts_folder():
    last = dict(stages()[1])
    context = yaml.safe_load((CHART / "values.yaml").read_text())["podSecurityContext"]
    assert last["USER"] == "{runAsUser}:{runAsGroup}".format(**context) == "10001:10001"
    assert (last["WORKDIR"], last["COPY"]) == ("/app", "--from=build /opt/venv /opt/venv")


@pytest.fixture(scope="module")
def services(tmp_path_factory):
    """As Compose reads them. `config` needs no engine."""
    line = [need("docker-compose"), "--file", ROOT / "config" / "compose.yaml", "config"]
    env = {"HOME": str(tmp_path_factory.mktemp("home"))}
    return json.loads(subprocess.check_output([*line, "--format", "json"], env=env))["services"]


def lay_out(service, root):
    """Puts what the service mounts under `root`; a missing source raises."""
    for mount in service["volumes"]:
        if mount["type"] == "bind":
            source, target = Path(mount["source"]), root / mount["target"].lstrip("/")
            target.parent.mkdir(parents=True, exist_ok=True)
            (shutil.copytree if source.is_dir() else shutil.copy)(source, target)


def test_compose_publishes_its_ports_on_loopback_only(services):
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert sorted(f"{port['host_ip']}:{port['published']}" for port in ports) == [
        f"127.0.0.1:{port}" for port in (3000, 9090, 9092, 9464)
    ]


def test_composes_worker_finds_its_intents_broker_and_topics(services, tmp_path, monkeypatch):
    worker = services["worker"]
    assert worker["build"]["context"] == str(ROOT)
    lay_out(worker, tmp_path)
    for name, value in worker["environment"].items():
        monkeypatch.setenv(name, value or "")
    monkeypatch.chdir(tmp_path / "app")
    assert subprocess.run([sys.executable, "-m", "worker", "check"]).returncode == 0
    settings = load_settings()
    advertised = services["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"].split(",")
    assert f"INSIDE://{settings.kafka.bootstrap_servers}" in advertised
    made = re.search(r"for topic in (.*);", services["topics"]["command"][0])[1].split()
    assert made == [t for route in settings.routes.values() for t in route.reads + route.writes]
    assert worker["stop_grace_period"] == "1m5s"
    assert settings.shutdown_timeout == 60


def test_composes_prometheus_loads_the_alerts(services, tmp_path):
    lay_out(services["prometheus"], tmp_path)
    line = [need("promtool"), "check", "config", tmp_path / "etc/prometheus/prometheus.yml"]
    assert re.search(r"SUCCESS: [1-9]\d* rules found", subprocess.check_output(line, text=True))


def test_composes_grafana_is_given_the_dashboards_and_prometheus(services, tmp_path):
    lay_out(services["grafana"], tmp_path)

    def provisioned(kind, key):
        (file,) = (tmp_path / "etc/grafana/provisioning" / kind).iterdir()
        (entry,) = yaml.safe_load(file.read_text())[key]
        return entry

    folder = tmp_path / provisioned("dashboards", "providers")["options"]["path"].lstrip("/")
    assert {"overview.json", "intent.json"} <= {path.name for path in folder.iterdir()}
    port = services["prometheus"]["ports"][0]["target"]
    assert provisioned("datasources", "datasources")["url"] == f"http://prometheus:{port}"
