from aiohttp import web

from tests.harness.provider import failure
from tests.harness.waiting import wait_for


def test_a_backlog_outlasts_three_kinds_of_outage_and_a_shutdown(rig, provider):
    provider.respond = lambda text, body: failure(503)
    worker = rig.start()
    rig.send(*map(str, range(30)))
    wait_for(lambda: worker.metric("intent_provider_up") == 0, "a closed gate")
    for cause, response in [
        ("no_credit", lambda: failure(429, type="insufficient_quota")),
        ("server_error", lambda: web.Response(status=502, text="<h1>Bad Gateway</h1>")),
    ]:
        provider.respond = lambda text, body, response=response: response()
        wait_for(lambda cause=cause: worker.metric("intent_model_calls_total", status=cause))
    assert worker.stop() == 0
    assert (rig.records(), rig.topics.lag(rig.group, rig.requests)) == ([], 30)
    assert provider.total() < 45

    provider.respond = lambda text, body: failure(503)
    successor = rig.start()
    wait_for(lambda: successor.metric("intent_provider_up") == 0, "a closed gate")
    provider.respond = lambda text, body: text
    documents = rig.documents(30).values()
    assert {(d["success"], d["usage"]["model_calls"]) for d in documents} == {(True, 1)}
    rig.drained()
