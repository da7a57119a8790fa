"""The API in a real `serve`, whose Kafka is away."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import yaml

from tests.deploy.test_traces import CALLER, CLEAN, TRACE, Collector
from tests.harness.process import Worker
from tests.harness.waiting import wait_for

SERVER = 2


def test_serve_answers_observes_and_drains_without_kafka(tmp_path, provider, dead_address, request):
    collector = Collector()
    threading.Thread(target=collector.serve_forever, args=(0.05,), daemon=True).start()
    request.addfinalizer(collector.server_close)
    request.addfinalizer(collector.shutdown)
    settings = {
        "catalog": {"path": "."},
        "providers": {"default": {"kind": "openai", "base_url": provider.url, "model": "m"}},
        "kafka": {"bootstrap_servers": dead_address},
        "http": {"port": 0},
        "http_api": {"port": 0, "token_env": "API_TOKEN"},
        "tracing": {"endpoint": collector.url},
    }
    (tmp_path / "worker.yaml").write_text(yaml.safe_dump(settings))
    (tmp_path / "echo.intent.yaml").write_text("{name: Echo, instruction: Say it back.}")
    env = CLEAN | {"API_TOKEN": "s3cret" + os.linesep, "INTENT_WORKER_HTTP_API__HOST": "127.0.0.1"}
    worker = Worker(tmp_path / "worker.yaml", tmp_path / "log", env)
    request.addfinalizer(worker.kill)
    assert worker.get("/readyz").status_code == 503
    url = worker.events("started")[0]["http_api"] + "/v1/intents/Echo"

    def ask(text, token="s3cret", **headers):
        headers["Authorization"] = f"Bearer {token}"
        options = {"trust_env": False, "verify": False, "timeout": 60}
        return httpx.post(url, json={"id": text[:7], "input": text}, headers=headers, **options)

    assert ask("first", traceparent=f"00-{TRACE}-{CALLER}-01").json()["value"] == "first"
    assert ask("second", token="wrong").status_code == 401
    assert worker.metric("intent_requests_total", intent="Echo", outcome="success") == 1
    assert [worker.metric("intent_http_refusals_total", status=s) for s in ("401", "429")] == [1, 0]

    large = "running" * 100_000
    provider.hold(large)
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(ask, large)
        wait_for(lambda: provider.calls[large])
        worker.signal(signal.SIGTERM)
        assert wait_for(lambda: worker.events("stopping"))[0]["running"] == 1
        provider.release()
        assert running.result().json()["value"] == large
    assert worker.process.wait(60) == 0

    lines = [(line["request_id"], line["route"]) for line in worker.events("request_finished")]
    assert lines == [("first", "http_api"), ("running", "http_api")]
    assert "s3cret" not in worker.log.read_text()
    traced, fresh = (span for span in collector.spans() if span.kind == SERVER)
    assert (traced.trace, traced.parent, fresh.parent) == (TRACE, CALLER, "")
    assert (traced.name, traced.attributes["intent.name"]) == ("POST /v1/intents/{name}", "Echo")
    assert [span.name for span in collector.children(traced)] == ["chat m"]
