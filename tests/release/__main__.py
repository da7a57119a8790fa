"""`python -m tests.release NAME` records the checkout as a release. Needs Kafka and Redis."""

import argparse
import asyncio
import json
import subprocess
import tempfile
from pathlib import Path

import yaml

from tests.cluster.node import KafkaNode
from tests.harness.provider import Provider
from tests.harness.rig import Rig
from tests.release import scenario
from tests.release.comparing import RECORDS
from tests.release.surface import SECTIONS
from worker.testing import ScriptedProvider


def as_yaml(record):
    """With one line for each name."""
    root = yaml.compose(yaml.safe_dump(json.loads(json.dumps(record)), sort_keys=False))
    for _, section in root.value:
        for _, facts in section.value if isinstance(section, yaml.MappingNode) else ():
            facts.flow_style = True
    return yaml.serialize(root, width=2**20)


def observe(folder):
    surface = {section: dict(sorted(read().items())) for section, read in SECTIONS.items()}
    model = ScriptedProvider([{"sku": "A-1192", "quantity": 4}])
    stored = scenario.opened_project() | {"canary": asyncio.run(scenario.canary_keys(model))}
    with scenario.redis_server(folder) as (client, memory):
        asyncio.run(scenario.ask_with_memory(model, memory))
        (key,) = client.keys()
        stored["memory"] = {"key": key, "entry": client.get(key)}
    with (
        KafkaNode(folder / "kafka") as node,
        Provider() as provider,
        Rig(folder, node.address, provider.url) as rig,
    ):
        shown, left = scenario.serve(rig, provider)
    return surface | shown, stored | left


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", help="the release's version")
    name = parser.parse_args().name
    paths = [RECORDS / f"{name}.{kind}.yaml" for kind in ("surface", "stored")]
    if any(path.exists() for path in paths):
        parser.error(f"{name} is recorded already, and a record is never written again")
    commit = subprocess.check_output(["git", "rev-parse", "--short", "HEAD"], text=True).strip()
    with tempfile.TemporaryDirectory() as folder:
        records = observe(Path(folder))
    for path, record in zip(paths, records, strict=True):
        path.write_text(f"# Release {name}, recorded at {commit}. Never edit.\n{as_yaml(record)}")


if __name__ == "__main__":
    main()
