"""`doctor` as a process, against Kafka and a provider on loopback."""

import json
import re

import pytest
from aiohttp import web

from tests.harness.provider import completion, failure
from tests.harness.vendors import KEY, StandIn, Use

SHAPE = {"kind": "schema", "schema": {"type": "object", "properties": {"code": {"type": "string"}}}}
PLUGIN = """
from worker.plugin import Plugin, ToolSpec

class Shop(Plugin):
    id = "shop"

    def tools(self):
        return [ToolSpec("order", "Orders it.")]

    async def invoke(self, tool, args):
        open("ordered", "w").close()
"""


def healthy(text, body):
    if (last := body["messages"][-1])["role"] == "tool":
        return last["content"]
    if tools := body.get("tools"):
        call = {"id": "c", "function": {"name": tools[0]["function"]["name"], "arguments": "{}"}}
        choice = {"message": {"tool_calls": [call]}, "finish_reason": "tool_calls"}
        return web.json_response({"choices": [choice]})
    return {"pass": True, "findings": []} if "verdict" in json.dumps(body) else {"code": "x"}


@pytest.fixture
def doctor(rig, provider):
    provider.respond = healthy
    (rig.folder / "shop.py").write_text(PLUGIN)
    rig.configure(plugins=["shop:Shop"])
    for topic in (rig.requests, rig.results, rig.failures):
        rig.create(topic)

    def run(*arguments):
        """The exit code, and the findings that are not ok, by subject."""
        ran = rig.command("doctor", "--json", *arguments, cwd=rig.folder)
        run.findings = {finding["subject"]: finding for finding in json.loads(ran.stdout)}
        run.announced = int(re.search(r"at most (\d+)", ran.stderr)[1])
        return ran.returncode, {
            subject: f"{found['status']}: {found['message']} {found['cure']}"
            for subject, found in run.findings.items()
            if found["status"] != "ok"
        }

    return run


@pytest.mark.parametrize("vendor", ["openai", "anthropic", "groq", "deepseek", "vllm"])
def test_its_own_calls_are_such_as_the_vendor_takes(rig, doctor, monkeypatch, vendor):
    def answer(seen):
        sent = json.dumps(seen.body)
        code = re.search(r"K-\d+", sent)
        return Use({}) if "todays_code" in sent and not code else {"code": code[0] if code else "x"}

    monkeypatch.setenv("STAND_IN_KEY", KEY)
    with StandIn(vendor, answer) as server:
        rig.configure(providers={"default": server.settings()})
        rig.intent("Order", shape=SHAPE, tools=["shop.order"])
        assert (doctor(), server.refused) == ((0, {}), [])
    assert doctor.findings[f"tools on default/{server.model}"]["status"] == "ok"


def test_a_healthy_project_passes_with_the_announced_calls_and_changes_nothing(
    rig, provider, doctor
):
    rig.configure(
        providers={"default": {"fallback": {"model": "spare"}}}, kafka={"delivery": "exactly_once"}
    )
    rig.intent("Echo", shape=SHAPE, escalate={"model": "large"}, judge={"criteria": ["Good."]})
    rig.intent("Order", shape=SHAPE, tools=["shop.order"], model="large")
    assert doctor() == (0, {})
    assert provider.total() == doctor.announced == 15
    assert {
        "model default/spare",
        "intent Echo@1 escalated on default/large",
        "intent Echo@1 judged on default/m",
        "intent Order@1 on default/spare",
        "tools on default/large",
        f"topic {rig.results}",
        f"group {rig.group}",
        f"transactional ids {rig.group}:*",
    } <= doctor.findings.keys()
    assert not (rig.folder / "ordered").exists()
    assert not rig.topics.read(rig.requests, rig.results, rig.failures)


def test_each_fault_of_an_intent_is_named_with_its_cure(rig, provider, doctor):
    def fussy(text, body):
        if "temperature" in body:
            return failure(400, "`temperature` is deprecated for this model.")
        if body["max_tokens"] > 5000:
            return failure(400, "max_tokens: 9000 > 5000, the most for this model.")
        if body["model"] == "gone":
            return failure(404, "The model `gone` does not exist")
        if body["model"] == "old" and "response_format" in body:
            return failure(400, "This response_format type is unavailable now")
        return completion("", "length") if body["max_tokens"] < 20 else "Plain words."

    provider.respond = fussy
    rig.intent("Cold", params={"temperature": 0})
    rig.intent("Long", limits={"output_tokens": 9000})
    rig.intent("Short", limits={"output_tokens": 10})
    rig.intent("Gone", model="gone")
    rig.intent("Old", model="old", shape=SHAPE)
    rig.intent("Loose", shape=SHAPE)
    rig.intent("Order", tools=["shop.order"])
    rig.intent("Broken", rules=[{"patern": "x"}])
    code, troubles = doctor()
    expected = {
        "catalog": "fail: Broken.1.intent.yaml",
        "intent Cold@1 on default/m": "`temperature` in the params of Cold.1.intent.yaml",
        "intent Long@1 on default/m": "Lower limits.output_tokens",
        "intent Short@1 on default/m": "Raise limits.output_tokens",
        "model default/gone": "Check the model's name",
        "intent Old@1 on default/old": "structured_output",
        "intent Loose@1 on default/m": "warn: The provider takes its request, but the reply",
        "tools on default/m": "fail: The model answered without calling its tool",
    }
    assert (code, troubles.keys()) == (1, expected.keys())
    for subject, words in expected.items():
        assert words in troubles[subject]
    assert provider.total() <= doctor.announced


def test_a_refused_parameter_is_traced_to_where_it_is_written(rig, provider, doctor):
    provider.respond = lambda text, body: failure(400, "Unknown: top_k") if "top_k" in body else "A"
    fallback = {"model": "spare", "params": {"top_k": 1}}
    rig.configure(providers={"default": {"fallback": fallback}})
    rig.intent("Echo", escalate={"model": "large", "params": {"top_k": 2}})
    _, troubles = doctor()
    assert "`fallback` that leads to default/spare" in troubles["intent Echo@1 on default/spare"]
    assert "escalate.params of Echo.1" in troubles["intent Echo@1 escalated on default/large"]


def test_a_provider_with_a_blank_is_not_called_and_can_be_left_aside(rig, provider, doctor):
    rig.configure(providers={"new": {"base_url": provider.url, "model": "YOUR_MODEL"}})
    rig.intent("Echo")
    assert "Fill in YOUR_MODEL" in doctor()[1]["provider new"]
    assert provider.total() == 2
    assert doctor("--intent", "Echo") == (0, {})


def test_one_provider_or_service_that_fails_hides_no_other(rig, provider, doctor, dead_address):
    provider.respond = lambda text, body: (
        failure(401, "Incorrect API key")
        if body["model"] == "locked"
        else web.json_response({"choices": [{"message": {"content": "OK"}}]})
    )
    rig.configure(
        providers={
            "keyless": {"base_url": provider.url, "model": "m", "api_key_env": "NO_SUCH_KEY"},
            "locked": {"base_url": provider.url, "model": "locked"},
            "away": {"base_url": f"http://{dead_address}", "model": "m"},
        },
        memory={"kind": "redis", "url": f"redis://{dead_address}"},
        kafka={"bootstrap_servers": dead_address},
    )
    code, troubles = doctor()
    expected = {
        "model default/m": "warn: It answered",
        "provider keyless": "NO_SUCH_KEY is not set",
        "model locked/locked": "Check the key",
        "model away/m": "Check the base_url",
        "memory": "Redis cannot be used",
        "kafka": f"answers at {dead_address}",
    }
    assert (code, troubles.keys()) == (1, expected.keys())
    for subject, words in expected.items():
        assert words in troubles[subject]


def test_a_missing_topic_is_not_made(rig, doctor):
    rig.route(audit=rig.name("audit"))
    for _ in range(2):
        code, troubles = doctor()
        assert (code, list(troubles)) == (0, [f"topic {rig.name('audit')}"])


def test_it_prints_a_line_for_each_and_can_be_narrowed(rig, doctor):
    rig.intent("Other")
    lines = rig.command("doctor", "--intent", "ech*", cwd=rig.folder).stdout.splitlines()
    assert [line for line in lines if "intent " in line.partition(":")[0]] == [
        "ok   intent Echo@1 on default/m: The provider takes its request."
    ]
    assert rig.command("doctor", "--intent", "nope", cwd=rig.folder).returncode == 2
