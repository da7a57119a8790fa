"""Puts the code to work on project/: once to record a release, and again in each test run."""

import asyncio
import json
import shutil
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import redis
from aiohttp import web
from aiokafka import AIOKafkaConsumer
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.coordinator.protocol import ConsumerProtocolMemberMetadata as Metadata
from prometheus_client.parser import text_string_to_metric_families

from tests.cluster.node import free_port
from tests.harness.waiting import wait_for
from tests.release.comparing import types_in, walk
from tests.release.internals import read_checkpoint, settings_of
from worker import Runtime

PROJECT = Path(__file__).with_name("project").resolve()
PRICED = {"prices": {model: {"input": 1, "output": 2} for model in ("m", "next", "careful")}}
SETTINGS = {
    "plugins": ["tests.release.shop:Shop"],
    "data_sources": {"Tiers": {"file": str(PROJECT / "tiers.csv"), "id": "code", "label": "name"}},
    "providers": {"default": {"model": "m", "params": {"seed": 7}, **PRICED}},
}
PICTURE = {"media_type": "image/png", "data": "iVBORw0KGgo="}
ORDER = {"intent": "Orders.Read", "context": {"cart": 7}}
REQUESTS = [
    {"id": "accepted", **ORDER, "input": {"text": "Send 4 of A-1192."}},
    {"id": "exhausted", **ORDER, "input": {"text": "Send some A-1192."}},
    {"id": "agreed", "intent": "Support.Route", "input": "billing"},
    {"id": "differed", "intent": "Support.Route", "input": "sales"},
    {"id": "every-key", **ORDER, "input": "x", "version": "9", "limits": {"attempts": 1}}
    | {"deadline": "2999-01-05T10:00:00Z", "attachments": [PICTURE]},
    b"not JSON",
]
# Each has a partition of its own, after that of REQUESTS.
PROGRESS = {
    "plain": {"frontier": 3, "unfinished": []},
    "stragglers": {"frontier": 200, "unfinished": [2, 3, 7, 150]},
    "deflated": {"frontier": 60, "unfinished": list(range(0, 60, 2))},
}


def runtime(model, **settings):
    settings |= SETTINGS | {"catalog": {"path": PROJECT / "intents"}}
    return Runtime(settings, providers={"default": model})


def opened_project():
    opened = Runtime.from_config(PROJECT / "worker.yaml")
    assert opened.catalog.problems == ()
    settings = json.loads(json.dumps(settings_of(opened)).replace(str(PROJECT), "PROJECT"))
    leaves = [(at, value) for at, value in walk(settings) if not isinstance(value, dict | list)]
    return {
        "settings": {at: {"value": value} for at, value in leaves if value is not None},
        "fingerprints": {i.source: {"value": i.fingerprint} for i in opened.catalog.snapshot},
    }


async def canary_keys(model):
    async with runtime(model) as opened:
        results = {n: await opened.run("Summarize", "x", key=f"k{n}") for n in range(50)}
    return [f"k{n}" for n, result in results.items() if result.intent.version == "1.10"]


@contextmanager
def redis_server(folder):
    port = free_port()
    options = f"--bind 127.0.0.1 --port {port} --loglevel warning".split()
    client = redis.Redis("127.0.0.1", port, decode_responses=True, retry=None)

    def answers():
        with suppress(redis.ConnectionError):
            return client.ping()

    with subprocess.Popen(["redis-server", *options], cwd=folder) as process, client:
        try:
            wait_for(answers, "Redis")
            yield client, {"kind": "redis", "url": f"redis://127.0.0.1:{port}", "timeout": "60s"}
        finally:
            process.kill()


async def ask_with_memory(model, memory):
    async with runtime(model, memory=memory) as opened:
        return await opened.run("Lines.Read", {"text": "4 Stück", "n": 1.5}, attachments=[PICTURE])


def _respond(text, body):
    if body["model"] == "careful":
        return {"pass": True, "findings": []}
    if "A-1192" not in text:
        is_routing = text in ("billing", "sales")
        return {"value": "billing" if body["model"] == "next" else text} if is_routing else text
    if "tools" in body and not any(message["role"] == "tool" for message in body["messages"]):
        function = {"name": "shop_Count", "arguments": "{}"}
        message = {"tool_calls": [{"id": "c1", "type": "function", "function": function}]}
        usage = {"prompt_tokens": 100, "completion_tokens": 10}
        return web.json_response({"choices": [{"message": message}], "usage": usage})
    return 'Here: {"value": {"sku": "A-1192", "quantity": 4}, "abstain": null}'


def rename(data, old, new):
    """Topics and ids hold the group's name, which differs in each run. Records say GROUP."""
    return json.loads(json.dumps(data).replace(old, new))


def records(rig, part, count=0):
    return [
        {"key": r.key.decode(), "headers": {k: v.decode() for k, v in r.headers.items()}}
        | {"value": r.value.decode()}
        for r in rig.records(count, rig.name(part))
    ]


def redrive(rig, *options):
    done = rig.command("redrive", *options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def fill(rig, checkpoints, beyond=0):
    for partition, (name, progress) in enumerate(checkpoints.items(), 1):
        texts = (f"{name}-{offset}" for offset in range(progress["frontier"] + beyond))
        rig.send(*texts, partition=partition)


def unfinished(checkpoints):
    return [f"{name}-{n}" for name, one in checkpoints.items() for n in one["unfinished"]]


def _checkpoint(rig, partition, progress):
    offset = min([progress["frontier"], *progress["unfinished"]])

    def committed():
        metadata = rig.topics.metadata(rig.group, rig.requests).get(partition)
        with suppress(ValueError):  # an earlier one, made for another offset
            return read_checkpoint(offset, metadata) == progress and metadata

    return {"offset": offset, "metadata": wait_for(committed, "the checkpoint"), **progress}


async def _member(rig):
    """What the worker told the group when it last joined."""
    admin = AIOKafkaAdminClient(bootstrap_servers=rig.topics.address)
    await admin.start()
    try:
        state = None
        while state != "Stable":
            (response,) = await admin.describe_consumer_groups([rig.group])
            _, _, state, _, assignor, members = response.groups[0][:6]
    finally:
        await admin.close()
    (said,) = (Metadata.decode(member[3]) for member in members if member[1] != "guest")
    told = {"version": said.version, "topics": said.subscription}
    return {"assignor": assignor, **told, "user_data": said.user_data.decode()}


async def join_as(rig, member):
    """Joins beside the worker, which leads. Returns this member's share, and the worker's words."""
    said = Metadata(member["version"], member["topics"], member["user_data"].encode())
    assignor = SimpleNamespace(
        name=member["assignor"], metadata=lambda _: said, on_assignment=lambda _: None
    )
    options = {"bootstrap_servers": rig.topics.address, "group_id": rig.group, "client_id": "guest"}
    options |= {"enable_auto_commit": False, "partition_assignment_strategy": [assignor]}
    async with asyncio.timeout(60), AIOKafkaConsumer(*member["topics"], **options) as guest:
        return guest.assignment(), await _member(rig)


def _surface(worker, documents):
    metrics = {
        sample.name: {"type": family.type, "labels": " ".join(sorted(sample.labels))}
        for family in text_string_to_metric_families(worker.get("/metrics").text)
        for sample in family.samples
        if family.name.startswith("intent_")
    }
    written = [(part, one) for part, found in documents.items() for one in found]
    lines = wait_for(lambda: worker.events("request_finished"), "the log")
    paths = "/healthz", "/readyz", "/metrics"
    return {
        "metrics": metrics,
        "http_routes": {path: {"status": worker.get(path).status_code} for path in paths},
        "log_fields": {key: {} for key in lines[0]},
        "documents": types_in(*((part, json.loads(one["value"])) for part, one in written)),
        "headers": {f"{part} {name}": {} for part, one in written for name in one["headers"]},
    }


def serve(rig, provider):
    """The sections of the surface that a worker shows, and all that it stores. It stays up."""
    shutil.copytree(PROJECT / "intents", rig.folder / "intents", dirs_exist_ok=True)
    rig.configure(**SETTINGS, kafka={"delivery": "exactly_once", "session_timeout": "30s"})
    rig.route(audit=rig.name("audit"), shadow=rig.name("shadow"))
    rig.create(rig.requests, 1 + len(PROGRESS))
    provider.respond = _respond
    worker = rig.start()
    for request in REQUESTS:
        rig.topics.produce(rig.requests, request, b"dana", partition=0, headers={"b3": b"0"})
    rig.topics.flush()
    counts = {"results": 3, "failures": 3, "audit": 2, "shadow": 2}
    documents = {part: records(rig, part, count) for part, count in counts.items()}
    documents["shadow"].sort(key=lambda record: record["value"])  # only these keep no order
    surface = _surface(worker, documents)

    redrive(rig, "--reason", "attempts_exhausted")
    stored = {**documents, "requests": records(rig, "requests", len(REQUESTS) + 1)}

    provider.hold(*unfinished(PROGRESS))
    fill(rig, PROGRESS)
    stored["checkpoints"] = {
        name: _checkpoint(rig, partition, progress)
        for partition, (name, progress) in enumerate(PROGRESS.items(), 1)
    }
    provider.release()

    # A key of this topic is a version and a length, of two bytes each, and then the id.
    ids = {record.key[4:].decode() for record in rig.topics.read("__transaction_state")}
    stored["transactional_ids"] = sorted(one for one in ids if rig.group in one)
    # Only after a rebalance does the worker's metadata claim partitions.
    _, stored["member"] = asyncio.run(join_as(rig, asyncio.run(_member(rig))))
    return surface, rename(stored, rig.group, "GROUP")
