"""The chart's volume for .learned files and the embedding model."""

import shutil

import pytest

from tests.cluster.node import free_port
from tests.deploy.chart import Helm, HelmError
from tests.deploy.pod import Pod
from tests.harness.learning import REAL_TICKETS, TEAM
from worker.learning.embedders import weights_file
from worker.learning.settings import EmbeddingSettings

LEARNED = {
    "volume": {"persistentVolumeClaim": {"claimName": "learned"}},
    "embeddingModel": "minilm",
}


def test_a_pod_answers_from_the_volume_and_downloads_nothing(any_rig, tmp_path, dead_address):
    rig = any_rig
    intent = rig.intent("T", shape=TEAM, learn={"specialist": {"max_error": "10%"}})
    assert rig.command("learn", "T", "--cases", REAL_TICKETS).returncode == 0
    for topic in (rig.requests, rig.results, rig.failures):
        rig.create(topic)
    hub = {"HF_ENDPOINT": f"http://{dead_address}", "HF_HOME": "/app/data/empty"}
    values = {
        "config": rig.settings | {"catalog": {}, "http": {"port": free_port()}},
        "intents": {"files": {"t": intent.read_text()}},
        "learned": LEARNED,
        "extraEnv": [{"name": name, "value": value} for name, value in hub.items()],
    }
    rendered = Helm(tmp_path).render(values)
    assert {"name": "learned", **LEARNED["volume"]} in rendered.template["spec"]["volumes"]
    pod = Pod(tmp_path / "pod", rendered)
    shutil.copy(intent.with_name("T.1.learned"), pod.root / "app/learned/t.learned")
    with pod:
        assert pod.process.wait(120) == 2
    assert "embeddings: The embedding model" in pod.log.read_text()

    shutil.copytree(weights_file(EmbeddingSettings())[0], pod.root / "app/learned/minilm")
    with pod:
        pod.pass_probes()
        rig.send("Where is my parcel?", intent="T")
        assert rig.records(1)[0].document["answered_by"] == "specialist"
        assert "ok   embeddings" in pod.execute("doctor")


def test_a_model_without_a_volume_is_refused(tmp_path):
    with pytest.raises(HelmError, match="there is no such volume"):
        Helm(tmp_path).render({"learned": {"embeddingModel": "minilm"}})
