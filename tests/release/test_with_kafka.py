import base64
import json
import zlib
from collections import Counter
from types import SimpleNamespace

import pytest

from tests.conftest import need_apache_kafka
from tests.harness.provider import Provider
from tests.harness.rig import Rig
from tests.release import scenario
from tests.release.comparing import assert_kept, types_in


@pytest.fixture(scope="module")
def today(request, tmp_path_factory):
    """A running worker that has been through what each release went through."""
    need_apache_kafka()
    address, folder = request.getfixturevalue("cluster").address, tmp_path_factory.mktemp("today")
    with Provider() as provider, Rig(folder, address, provider.url) as rig:
        surface, stored = scenario.serve(rig, provider)
        yield SimpleNamespace(surface=surface, stored=stored, rig=rig)


@pytest.mark.parametrize("part", ["metrics", "http_routes", "log_fields", "documents", "headers"])
def test_what_a_worker_shows_has_only_grown(surface, today, part):
    assert_kept(surface[part], today.surface[part])


@pytest.mark.parametrize("topic", ["results", "failures", "audit", "shadow"])
def test_each_document_keeps_its_format_keys_types_and_headers(stored, today, topic):
    for old, new in zip(stored[topic], today.stored[topic], strict=True):
        was, now = json.loads(old["value"]), json.loads(new["value"])
        assert_kept(types_in((topic, was)), types_in((topic, now)))
        assert (now["format"], new["key"]) == (was["format"], old["key"])
        assert new["headers"].items() >= old["headers"].items()


def test_redrive_sends_stored_failures_except_those_that_the_release_has_sent(stored, rig):
    stored = scenario.rename(stored, "GROUP", rig.group)
    for topic in ("requests", "results", "failures"):
        rig.create(rig.name(topic))
        for record in stored[topic]:
            value, key = record["value"].encode(), record["key"]
            rig.topics.produce(rig.name(topic), value, key, headers=record["headers"])
    rig.topics.flush()
    assert scenario.redrive(rig)["reasons"] == {
        "attempts_exhausted": {"already_sent": 1},
        "unknown_intent": {"sent": 1},
        "invalid_request": {"not_a_request": 1},
    }
    (sent,) = scenario.records(rig, "requests")[len(stored["requests"]) :]
    assert json.loads(sent["value"]) == json.loads(stored["requests"][4]["value"])


def test_redrive_marks_a_request_as_the_release_did(stored, today):
    old, new = stored["requests"][-1], today.stored["requests"][-1]
    assert new["headers"].items() >= old["headers"].items()


def test_a_worker_resumes_from_stored_checkpoints_with_just_the_unfinished(stored, rig, provider):
    checkpoints = stored["checkpoints"]
    rig.configure(kafka={"session_timeout": "30s"})
    rig.create(rig.requests, 1 + len(checkpoints))
    scenario.fill(rig, checkpoints, beyond=1)
    for partition, one in enumerate(checkpoints.values(), 1):
        rig.topics.commit(rig.group, rig.requests, partition, one["offset"], one["metadata"])
    rig.start()
    rig.drained()
    unread = [f"{name}-{one['frontier']}" for name, one in checkpoints.items()]
    assert provider.calls == Counter(scenario.unfinished(checkpoints) + unread)


@pytest.mark.parametrize("name", ["plain", "stragglers"])  # deflated bytes vary with the zlib
def test_a_worker_commits_the_checkpoint_that_the_release_did(stored, today, name):
    """And after it only bytes that the release takes for an unfinished number, and passes over."""
    old, new = (dict(one["checkpoints"][name]) for one in (stored, today.stored))
    then, now = (base64.b64decode(one.pop("metadata").removeprefix("iw1:")) for one in (old, new))
    assert (new, now[4:].rstrip(bytes(range(0x80, 0x100)))) == (old, then[4:])
    assert now[:4] == zlib.crc32(now[4:]).to_bytes(4)


def test_transactional_ids_stay_so_that_old_and_new_fence_each_other(stored, today):
    assert today.stored["transactional_ids"] == stored["transactional_ids"]


def test_a_worker_tells_its_group_all_that_a_released_leader_reads(stored, today):
    old, new = dict(stored["member"]), dict(today.stored["member"])
    claims = (types_in(("user_data", json.loads(one.pop("user_data")))) for one in (old, new))
    assert_kept(*claims)
    assert new == old


async def test_a_worker_that_leads_gives_a_released_member_its_half(stored, today):
    member = scenario.rename(stored["member"], "GROUP", today.rig.group)
    share, _ = await scenario.join_as(today.rig, member)
    assert [partition.topic for partition in share] == [today.rig.requests] * 2
