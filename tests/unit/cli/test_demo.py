"""The demo's plumbing, with a scripted provider in place of the model."""

import json
import shlex
import signal
import socket
import subprocess
import sys

import httpx

from worker.cli import demo

SCRIPT = {
    "Dana": [{"contact": "Dana", "sku": "A-1192", "quantity": 40}],
    "Priya": [{"contact": "Priya", "sku": "B-2040", "quantity": None}],
    "Marco": [{"contact": "Marco", "sku": "C-7731", "quantity": 12}],
    "production": [{"value": 5}],
    "charged": [{"value": "billing"}],
}


def test_a_missing_extra_is_named(cli, monkeypatch):
    monkeypatch.setattr(demo, "find_spec", lambda module: module != "mistralrs")
    ran = cli("demo")
    assert ran.code == 2
    assert "needs the `demo` extra (not installed: mistralrs)" in ran.err


def test_a_provider_error_fails_the_demo(cli, project):
    project()
    ran = cli("demo", "--config", "config/worker.yaml")
    assert ran.code == 1
    assert "The demo failed: provider_error." in ran.err


def test_stay_serves_the_pasted_line_and_metrics_until_sigterm(project, tmp_path, monkeypatch):
    project(when=SCRIPT)
    command = [sys.executable, "-m", "worker", "demo", "--stay", "-c", "config/worker.yaml"]
    with socket.create_server(("127.0.0.1", 0)) as taken:
        monkeypatch.setenv("INTENT_WORKER_HTTP__PORT", str(taken.getsockname()[1]))
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
            try:
                lines = []
                while (line := child.stdout.readline()) and "Ctrl-C" not in line:
                    lines.append(line.strip())
                assert "Quantity must be a positive number." in lines
                answer = subprocess.check_output(shlex.split(lines[-1]), cwd=tmp_path, timeout=60)
                assert json.loads(answer)["value"] == SCRIPT["Marco"][0]
                metrics = httpx.get(lines[-3].removeprefix("Metrics: "), trust_env=False)
                assert 'outcome="attempts_exhausted"' in metrics.text
                child.send_signal(signal.SIGTERM)
                assert child.wait(60) == 0
            finally:
                child.kill()


def test_in_the_last_scene_an_intent_learns_and_answers_with_no_call(cli, monkeypatch):
    scripted = {"default": {"kind": "scripted", "options": {"when": SCRIPT}}}
    monkeypatch.setenv("INTENT_WORKER_PROVIDERS", json.dumps(scripted))
    ran = cli("demo")
    assert ran.code == 0, ran.err
    assert "Support.Route@2, 0 model calls, by the specialist" in ran.out
    assert "  billing\n\n5 requests went through Kafka" in ran.out
