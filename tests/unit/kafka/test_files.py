"""Attachments by pointer on a route: its bounds, and storage that fails."""

import asyncio
import json
from collections import Counter

import pytest

from tests.unit.kafka.world import all_that_can_happen, counts, until
from worker.documents import storage
from worker.documents.backends import BackendError
from worker.documents.document import Document
from worker.runtime import fetching

pytestmark = pytest.mark.parametrize("delivery", ["at_least_once"])


class Shelf:
    """Storage in memory, whose files have 4,000 bytes."""

    seconds = 0.01

    def __init__(self):
        self.errors, self.tries, self.read_names = {}, Counter(), []

    async def size(self, names):
        self.tries[names[0]] += 1
        await asyncio.sleep(self.seconds)
        if error := self.errors.get(names[0]) or self.errors.get("*"):
            raise error
        return 4000

    async def read(self, names, most):
        if error := self.errors.get("*"):
            raise error
        self.read_names += names[:1] if most else ()
        return b"x" * most

    async def first(self):
        if error := self.errors.get("list"):
            raise error


@pytest.fixture
def shelf(world, monkeypatch):
    async def without_a_thread(media_type, content, *_):  # the jumping clock waits for none
        return Document.unread(fetching.Attachment(media_type, content.decode()))

    shelf = Shelf()
    monkeypatch.setattr(storage, "Bucket", lambda _: shelf)
    monkeypatch.setattr(fetching, "read_fetched", without_a_thread)
    world.more_settings = {"storage": {"in": {"url": "s3://in"}}}
    return shelf


def send(world, *names, intent="Echo"):
    for name in names:
        file = {"media_type": "image/png", "url": f"s3://in/{name}"}
        request = {"id": name, "intent": intent, "input": name, "attachments": [file]}
        world.produce(json.dumps(request).encode())


def outcomes(world):
    return {d["id"]: d["issues"][0]["code"] if d["failure"] else "success" for d in world.documents}


@pytest.mark.parametrize("fair", [False, True])
async def test_no_more_is_fetched_than_the_route_may_hold(world, shelf, fair):
    names = [f"slow{n}" for n in range(6)]
    send(world, *names)
    async with world.workers(max_bytes=10_000, fair=fair) as worker:
        await all_that_can_happen()
        assert len(shelf.read_names) == 2
        world.produce("later")
        await all_that_can_happen()
        assert "later" not in world.calls
        for name in names:
            world.answer(name)
        await until(lambda: world.offset() == 7)
        assert (sorted(shelf.read_names), counts(worker)) == (names, (0, 0, 0))


async def test_a_file_that_is_larger_than_the_bound_runs_alone(world, shelf):
    send(world, "a", "b")
    async with world.workers(max_bytes=1000):
        await until(lambda: world.offset() == 2)
    assert outcomes(world) == {"a": "success", "b": "success"}


async def test_who_waits_for_room_gives_its_slot_to_whoever_has_the_room(world, shelf):
    send(world, "spare", intent="Spare")
    send(world, "b")
    async with world.workers(max_bytes=6000, concurrency=1):
        await all_that_can_happen()
        assert (shelf.read_names, shelf.tries["b"]) == (["spare"], 1)
        world.spare_is_down = False
        await until(lambda: world.offset() == 2)
    assert outcomes(world) == {"spare": "success", "b": "success"}


@pytest.mark.parametrize(
    "errors",
    [
        {"*": BackendError("no connection")},
        {"*": BackendError("HTTP 403", 403)},
        {"*": FileNotFoundError(), "list": BackendError("HTTP 404 (NoSuchBucket)", 404)},
        {"*": FileNotFoundError(), "list": FileNotFoundError()},
    ],
    ids=["down", "credentials", "bucket", "folder"],
)
async def test_storage_that_is_away_fails_no_request_and_holds_up_no_other(world, shelf, errors):
    shelf.errors = errors.copy()
    send(world, *(names := [f"f{n}" for n in range(40)]))
    world.produce("plain")
    async with world.workers(concurrency=4):
        await asyncio.sleep(1000)
        assert world.ids == ["plain"]
        assert shelf.tries.total() < 520  # one every two seconds, however many wait
        shelf.errors.clear()
        await until(lambda: world.offset() == 41)
    assert outcomes(world) == dict.fromkeys(["plain", *names], "success")


@pytest.mark.parametrize(
    ("error", "is_patient"),
    [(BackendError("HTTP 403", 403), False), (BackendError("HTTP 500", 500), True)],
)
async def test_a_file_that_fails_while_others_are_read_is_given_up(world, shelf, error, is_patient):
    shelf.errors = {"bad": error}
    send(world, "bad")
    async with world.workers():
        for n in range(3):
            await all_that_can_happen()
            send(world, f"good{n}")
        await all_that_can_happen()
        assert ("bad" in world.ids) != is_patient
        await asyncio.sleep(storage.LONGEST_FAILING)
        send(world, "last")
        await until(lambda: world.offset() == 5)
    assert outcomes(world)["bad"] == "attachment_refused"


async def test_one_read_between_two_refusals_of_all_files_fails_none(world, shelf):
    shelf.errors = refusal = {"*": BackendError("HTTP 403", 403)}
    send(world, *(f"f{n}" for n in range(40)))
    async with world.workers(concurrency=16):
        await asyncio.sleep(60)
        shelf.errors = {}
        await until(lambda: shelf.read_names)
        shelf.errors = refusal
        await asyncio.sleep(100)
        shelf.errors = {}
        await until(lambda: world.offset() == 40)
    assert set(outcomes(world).values()) == {"success"}


async def test_storage_that_hangs_takes_one_slot(world, shelf):
    shelf.seconds, shelf.errors = 10, {"*": BackendError("timed out")}
    send(world, *(f"f{n}" for n in range(40)))
    async with world.workers(concurrency=2):
        await asyncio.sleep(100)
        world.produce("plain")
        await asyncio.sleep(2)
        assert world.ids == ["plain"]


async def test_files_that_are_refused_hold_up_no_other(world, shelf):
    shelf.errors = {f"bad{n}": BackendError("HTTP 403", 403) for n in range(40)}
    send(world, *shelf.errors)
    async with world.workers():
        await asyncio.sleep(100)
        send(world, "good")
        await all_that_can_happen()
        assert Counter(outcomes(world).values()) == {"success": 1, "attachment_refused": 40}


@pytest.mark.parametrize(
    ("expression", "event", "outcome"),
    [
        ("[{'media_type': 'image/png', 'url': 's3://in/' ~ event.name}]", {"name": "a"}, "success"),
        ("[{'media_type': 'image/png', 'url': event.url}]", {"name": "a"}, "invalid_request"),
        ("[{'media_type': 'image/png', 'url': 's3://in/a' ~ event.Name}]", {}, "invalid_request"),
        ("event.files", {"name": "a"}, "invalid_request"),
        ("event.files or []", {"name": "a"}, "success"),
    ],
)
async def test_an_event_names_its_files_by_an_expression(world, shelf, expression, event, outcome):
    world.produce(json.dumps(event).encode())
    async with world.workers(format="json", intent="Echo", attachments=expression):
        await until(lambda: world.offset() == 1)
    assert [*outcomes(world).values()] == [outcome]
    assert shelf.read_names == ["a"] * ("event.name" in expression)
