"""The official SDKs drive the stand-ins, and hold each answer against their own types."""

import json

import anthropic
import openai
import pytest

from tests.harness.batches import KEY
from tests.harness.waiting import wait_for
from tests.integration.providers.batches.jobs import only

STRICT = {"api_key": KEY, "max_retries": 0, "_strict_response_validation": True}
CHAT = "/v1/chat/completions"


def body(text, model="m"):
    return {"model": model, "max_tokens": 9, "messages": [{"role": "user", "content": text}]}


def upload(client, items):
    lines = [{"custom_id": id, "method": "POST", "url": CHAT, "body": one} for id, one in items]
    content = "\n".join(map(json.dumps, lines)).encode()
    file = client.files.create(file=("in.jsonl", content), purpose="batch")
    return client.batches.create(input_file_id=file.id, endpoint=CHAT, completion_window="24h").id


@only("openai")
def test_openais_sdk_runs_a_job(server):
    with openai.OpenAI(base_url=server.url, **STRICT) as client:
        assert client.chat.completions.create(**body("hi")).choices[0].message.content == "hi"
        job_id = upload(client, [("1", body("a")), ("2", body("b"))])
        cancelled = client.batches.cancel(upload(client, [("1", body("c"))]))
        mixed = upload(client, [("1", body("d")), ("2", body("e", "other"))])
        twice = upload(client, [("1", body("f")), ("1", body("g"))])
        server.end(expires=lambda text: text == "b")
        jobs = {job.id: job for job in client.batches.list(limit=3)}
        assert list(jobs) == [twice, mixed, cancelled.id, job_id]
        assert [job.status for job in jobs.values()] == ["failed", "failed", "cancelled", "expired"]
        assert jobs[mixed].errors.data[0].code == "mismatched_model"
        job = client.batches.retrieve(job_id)
        done = client.files.content(job.output_file_id).json()
        assert done["response"]["body"]["choices"][0]["message"]["content"] == "a"
        assert client.files.content(job.error_file_id).json()["error"]["code"] == "batch_expired"
        assert client.files.delete(job.input_file_id).deleted
        with pytest.raises(openai.AuthenticationError):
            client.with_options(api_key="wrong").batches.list()


@only("anthropic")
def test_anthropics_sdk_runs_a_job(server):
    with anthropic.Anthropic(base_url=server.url.removesuffix("/v1"), **STRICT) as client:
        batches = client.messages.batches
        assert client.messages.create(**body("hi")).content[-1].text == "hi"
        held = batches.create(requests=[{"custom_id": "1", "params": body("x")}])
        server.seconds, server.on_job = 0.01, lambda job: setattr(job, "expires", "b".__eq__)
        items = {"a": body("a"), "b": body("b"), "c": body("c") | {"max_tokens": 0}}
        job = batches.create(requests=[{"custom_id": k, "params": v} for k, v in items.items()])
        wait_for(lambda: batches.retrieve(job.id).processing_status == "ended")
        found = {line.custom_id: line.result for line in batches.results(job.id)}
        assert (found["a"].message.content[-1].text, found["b"].type) == ("a", "expired")
        assert found["c"].error.error.type == "invalid_request_error"
        assert [one.id for one in batches.list(limit=1)] == [job.id, held.id]
        assert batches.cancel(held.id).processing_status == "canceling"
        batches.delete(job.id)
        with pytest.raises(anthropic.NotFoundError):
            batches.retrieve(job.id)
        with pytest.raises(anthropic.BadRequestError, match="custom_id"):
            batches.create(requests=[{"custom_id": "topic:0", "params": body("x")}])
        with pytest.raises(anthropic.AuthenticationError):
            client.with_options(api_key="wrong").messages.batches.list()
