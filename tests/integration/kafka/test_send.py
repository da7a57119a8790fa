import json

import pytest


@pytest.mark.slow
def test_send_writes_to_the_retry_topic_of_a_route_that_reads_events(any_rig):
    rig, retry = any_rig, any_rig.name("retry")
    rig.route(format="json", intent="Echo", input="event.body", retry=retry)
    rig.start()
    answered = rig.command("send", "Echo", "hello", "--wait", "--timeout", "60s", "--tenant", "t")
    document = json.loads(answered.stdout)
    assert (document["value"], document["origin"]["topic"]) == ("hello", retry)
    assert document["tenant"] == "t"
    assert rig.topics.read(rig.requests) == []
