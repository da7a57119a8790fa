"""Spans as a collector gets them from a real `serve`."""

import os
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.harness.provider import failure
from tests.harness.waiting import wait_for

TRACE, CALLER = "ab" * 16, "cd" * 8
CLIENT, CONSUMER, ERROR = 3, 5, 2
CLEAN = {name: value for name, value in os.environ.items() if not name.startswith("OTEL_")}
WITHOUT_THE_EXTRA = (
    "-c",
    "import sys; sys.modules['opentelemetry'] = None; from worker.cli import main; main()",
)


def as_dict(attributes):
    def plain(value):
        kind = value.WhichOneof("value")
        return (
            [*map(plain, value.array_value.values)]
            if kind == "array_value"
            else getattr(value, kind)
        )

    return {one.key: plain(one.value) for one in attributes}


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.posts.append(SimpleNamespace(path=self.path, headers=self.headers, body=body))
        self.send_response(self.server.status)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


class Collector(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Receiver)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.posts, self.status = [], 200

    def spans(self):
        return [
            SimpleNamespace(
                name=span.name,
                kind=span.kind,
                trace=span.trace_id.hex(),
                id=span.span_id.hex(),
                parent=span.parent_span_id.hex(),
                times=(span.start_time_unix_nano, span.end_time_unix_nano),
                status=span.status.code,
                attributes=as_dict(span.attributes),
                service=as_dict(group.resource.attributes)["service.name"],
            )
            for post in self.posts
            for group in ExportTraceServiceRequest.FromString(post.body).resource_spans
            for scope in group.scope_spans
            for span in scope.spans
        ]

    def requests(self):
        spans = [span for span in self.spans() if span.kind == CONSUMER]
        return {span.attributes.get("messaging.message.id"): span for span in spans}

    def children(self, parent):
        return [span for span in self.spans() if span.parent == parent.id]


@pytest.fixture
def collector():
    with Collector() as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()


def send(rig, request_id, text, intent="Echo", **headers):
    request = {"id": request_id, "intent": intent, "input": text}
    rig.topics.produce(rig.requests, request, b"private key", headers=headers)
    rig.topics.flush()


def headers_by_id(rig, count):
    return {record.document["id"]: record.headers for record in rig.records(count)}


def test_requests_and_their_calls_are_spans_that_continue_the_trace(rig, provider, collector):
    def respond(text, body):
        is_first = text == "private retried" and provider.calls[text] == 1
        return failure(500, "private error") if is_first else text

    provider.respond = respond
    rig.configure(tracing={"endpoint": collector.url}, shutdown_timeout="10s")
    # Nothing is exported on a timer, so every span has come from the flush at the end.
    worker = rig.start(env=CLEAN | {"OTEL_BSP_SCHEDULE_DELAY": "600000"})
    send(rig, "traced", "private retried", traceparent=f"00-{TRACE}-{CALLER}-01", tracestate="a=b")
    send(rig, "fresh", "private text")
    send(rig, "garbled", "private text", traceparent=b"\xff-nonsense", tracestate=b"\xff")
    send(rig, "unsampled", "private text", traceparent=f"00-{'ef' * 16}-{CALLER}-00")
    send(rig, "failed", "private text", intent="private name")
    headers = headers_by_id(rig, 5)
    assert worker.stop() == 0

    spans = collector.requests()
    assert set(spans) == {"traced", "fresh", "garbled", "failed"}
    traced = spans["traced"]
    assert (traced.name, traced.service) == (f"process {rig.requests}", "intent-worker")
    assert (traced.trace, traced.parent, traced.status) == (TRACE, CALLER, 0)
    assert traced.attributes == {
        "messaging.system": "kafka",
        "messaging.operation.name": "process",
        "messaging.operation.type": "process",
        "messaging.destination.name": rig.requests,
        "messaging.destination.partition.id": "0",
        "messaging.kafka.offset": 0,
        "messaging.consumer.group.name": rig.group,
        "messaging.message.id": "traced",
        "intent.route": "default",
        "intent.name": "Echo",
        "intent.version": "1",
        "intent.outcome": "success",
        "intent.attempts": 1,
        "intent.model_calls": 2,
        "intent.from_memory": False,
        "intent.answered_by": "model",
    }
    refused, answered = collector.children(traced)
    assert (refused.status, refused.attributes["error.type"]) == (ERROR, "server_error")
    assert (answered.name, answered.kind, answered.trace) == ("chat m", CLIENT, TRACE)
    assert answered.attributes == {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "openai",
        "gen_ai.request.model": "m",
        "gen_ai.response.finish_reasons": ["stop"],
        "gen_ai.usage.input_tokens": 100,
        "gen_ai.usage.output_tokens": 10,
        "server.address": "127.0.0.1",
        "server.port": int(provider.url.removesuffix("/v1").rpartition(":")[2]),
        "intent.provider": "default",
        "intent.name": "Echo",
        "intent.version": "1",
    }
    times = [traced.times[0], *refused.times, *answered.times, traced.times[1]]
    assert times == sorted(times)

    for name, span in spans.items():
        assert headers[name]["traceparent"].decode()[:-1] == f"00-{span.trace}-{span.id}-0"
    assert headers["traced"]["tracestate"] == b"a=b"
    assert headers["unsampled"]["traceparent"].decode().split("-")[1::2] == ["ef" * 16, "00"]
    assert [len(collector.children(spans[name])) for name in ("fresh", "garbled")] == [1, 1]
    assert spans["fresh"].parent == spans["garbled"].parent == ""
    failed = spans["failed"]
    assert (failed.status, failed.attributes["error.type"]) == (ERROR, "unknown_intent")
    assert {post.path for post in collector.posts} == {"/v1/traces"}
    assert not any(b"private" in post.body for post in collector.posts)
    assert [event for event in worker.events() if "logger" in event] == []


def test_standard_variables_win_and_content_can_be_asked_for(rig, provider, collector):
    section = {"endpoint": f"{collector.url}/file", "sample_ratio": 0, "content": True}
    rig.configure(tracing=section, shutdown_timeout="3s")
    rig.route(forward_headers=[])
    variables = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": f"{collector.url}/variable",
        "OTEL_EXPORTER_OTLP_HEADERS": "x-team=orders",
        "OTEL_SERVICE_NAME": "triage",
        "OTEL_TRACES_SAMPLER": "always_on",
    }
    provider.hold("held")
    worker = rig.start(env=CLEAN | variables)
    send(rig, "long", "€" * 3000, traceparent=f"00-{TRACE}-{CALLER}-00")
    assert "traceparent" not in headers_by_id(rig, 1)["long"]
    send(rig, "held", "held")
    wait_for(lambda: provider.calls["held"], "the call")
    assert worker.stop() == 0

    span, given_up = collector.requests()["long"], collector.requests()[None]
    assert (span.service, span.trace) == ("triage", TRACE)
    assert span.attributes["intent.input"] == span.attributes["intent.value"] == "€" * 2730
    assert given_up.attributes["error.type"] == "given_up"
    assert [call.attributes["error.type"] for call in collector.children(given_up)] == ["cancelled"]
    sent = {(post.path, post.headers["x-team"]) for post in collector.posts}
    assert sent == {("/variable/v1/traces", "orders")}


def test_a_variable_alone_turns_it_on_and_a_failing_collector_is_logged_once(rig, collector):
    collector.status = 400
    variables = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url, "OTEL_BSP_SCHEDULE_DELAY": "50"}
    worker = rig.start(env=CLEAN | variables)
    for text in "abc":
        rig.send(text)
        wait_for(lambda text=text: text in collector.requests(), "an export")
    collector.status = 200
    rig.send("d")
    wait_for(lambda: worker.events("traces_exported_again"), "the recovery")
    assert len(worker.events("traces_not_exported")) == 1


def test_a_collector_that_hangs_costs_no_request_and_does_not_hold_the_exit(rig):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        rig.configure(tracing={"endpoint": url}, shutdown_timeout="2s")
        worker = rig.start(env=CLEAN | {"OTEL_EXPORTER_OTLP_TIMEOUT": "600"})
        rig.send(*map(str, range(1500)))  # more spans than the queue holds
        assert len(rig.documents(1500, rig.results)) == 1500
        assert worker.stop() == 0
    assert [event["event"] for event in worker.events()[-2:]] == ["traces_not_flushed", "stopped"]


@pytest.mark.parametrize(
    ("section", "variables", "warnings"),
    [
        (None, {}, 0),
        ({}, {"OTEL_SDK_DISABLED": "true"}, 0),
        ({"enabled": False}, {"OTEL_TRACES_EXPORTER": "otlp"}, 0),
        (None, {"OTEL_TRACES_EXPORTER": "otlp"}, 1),
    ],
)
def test_off_it_needs_no_extra_and_leaves_the_header_alone(rig, section, variables, warnings):
    rig.configure(tracing=section)
    worker = rig.start(env=CLEAN | variables, program=WITHOUT_THE_EXTRA)
    send(rig, "a", "a", traceparent=f"00-{TRACE}-{CALLER}-01")
    assert headers_by_id(rig, 1)["a"]["traceparent"].decode() == f"00-{TRACE}-{CALLER}-01"
    assert len(worker.events("tracing_off")) == warnings


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({}, "it needs the `otel` extra: pip install '.[otel]'"),
        (
            {"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"},
            "the OTLP protocol must be http/protobuf, not grpc",
        ),
    ],
)
def test_a_section_that_cannot_be_honoured_stops_the_start(rig, variables, cause):
    rig.configure(tracing={})
    worker = rig.launch(env=CLEAN | variables, program=WITHOUT_THE_EXTRA)
    assert worker.process.wait(60) == 2
    assert worker.log.read_text() == f"tracing: {cause}.\n"
