"""Which version a key gets, and how shadows make way."""

import asyncio
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest

from tests.unit.runtime.harness import no_backoff  # noqa: F401
from worker import DefinitionError, FileCatalog, InMemoryCatalog, IntentDisabledError, Runtime
from worker.records.routes import RouteSettings
from worker.runtime.events import Finished, Shadowed
from worker.runtime.request import read_request
from worker.runtime.shadows import Shadows
from worker.testing import ScriptedProvider, error, refusal

STABLE = {"name": "T", "instruction": "Old."}
NEXT = {"name": "T", "version": "2", "instruction": "New."}
TAKEN = [1, 6, 9, 11, 16]  # of the keys k0 to k19, by 30%


def catalog(**rollout):
    return InMemoryCatalog([STABLE, NEXT | {"rollout": rollout}])


def taken(snapshot, count=20):
    return [n for n in range(count) if snapshot.resolve("t", key=f"k{n}").version == "2"]


def test_a_keys_side_is_the_same_in_every_process_and_release():
    assert taken(catalog(canary=30).snapshot) == TAKEN


def test_raising_the_share_only_moves_keys_onto_the_canary():
    before = set()
    for percent in (0, 0.5, 10, 50, 100):
        now = set(taken(catalog(canary=percent).snapshot, 4000))
        assert before <= now
        assert len(now) == pytest.approx(percent * 40, rel=0.1, abs=percent and 10)
        before = now


@pytest.mark.parametrize(
    "edit", ["rollout: {canary: 0}", "rollout: {canary: 30}\nenabled: false", ""]
)
def test_a_canary_rolls_back_at_the_next_reload(tmp_path, edit):
    (tmp_path / "1.intent.yaml").write_text("name: T\ninstruction: Old.")
    path, head = tmp_path / "2.intent.yaml", "name: T\nversion: 2\ninstruction: New.\n"
    path.write_text(head + "rollout: {canary: 30%}")
    files = FileCatalog(tmp_path)
    assert taken(files.snapshot) == TAKEN
    path.write_text(head + edit) if edit else path.unlink()
    assert (taken(files.reload()), files.problems) == ([], ())


@pytest.mark.parametrize("rollout", [{"canary": 0}, {"shadow": 100}])
def test_a_version_that_takes_no_key_answers_those_who_name_it(rollout):
    snapshot = catalog(**rollout).snapshot
    assert (taken(snapshot), snapshot.resolve("T", "2").version) == ([], "2")
    with pytest.raises(IntentDisabledError, match="no version without a `rollout`"):
        InMemoryCatalog([NEXT | {"rollout": rollout}]).snapshot.resolve("T", key="k")


def test_promoting_keeps_the_fingerprint():
    catalogs = catalog(canary=1), catalog(shadow=9), InMemoryCatalog([NEXT])
    assert len({one.snapshot.find("T", "2").fingerprint for one in catalogs}) == 1


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"rollout": {"canary": 101}}, "100"),
        ({"rollout": {"canary": True}}, "must be a percentage"),
        ({"rollout": {"canary": 1, "shadow": 1}}, "either canary or shadow"),
        ({"rollout": {}}, "either canary or shadow"),
        ({"rollout": {"shadow": 1}, "tools": ["a.B"]}, "a shadow may not have tools"),
    ],
)
def test_a_bad_rollout_is_a_problem(keys, cause):
    with pytest.raises(DefinitionError, match=cause):
        InMemoryCatalog([NEXT | keys])


@pytest.mark.parametrize(
    "topics",
    [{"shadow": "a", "audit": "a"}, {"shadow": "intents.results"}, {"retry": "intents.requests"}],
)
def test_side_topics_are_not_shared(topics):
    with pytest.raises(ValueError, match="a topic of"):
        RouteSettings(**topics)


@pytest.mark.parametrize(
    "options",
    [lambda k: {"id": k}, lambda k: {"key": k, "id": "k1"}, lambda k: {"key": k.encode()}],
)
async def test_the_library_goes_by_key_else_by_id(options):
    providers = {"default": ScriptedProvider(["ok"])}
    async with Runtime(catalog=catalog(canary=30), providers=providers) as runtime:
        results = [await runtime.run("T", "x", **options(f"k{n}")) for n in range(20)]
    assert [n for n, result in enumerate(results) if result.intent.version == "2"] == TAKEN


async def hang(_):
    await asyncio.Event().wait()


@asynccontextmanager
async def shadowed(step, live="a", provider=None, **keys):
    """Both versions use one model. `send` does what a route does with a record."""
    model = ScriptedProvider([lambda call: step if "New." in call.prefix.system else live])
    versions = InMemoryCatalog([STABLE, NEXT | {"rollout": {"shadow": 100}} | keys])
    events, settings = [], {"providers": {"default": provider}}
    parts = {"catalog": versions, "providers": {"default": model}, "observers": [events.append]}
    async with Runtime(settings, **parts) as runtime, asyncio.timeout(20):
        reported = []
        shadows = Shadows(runtime.engine, 8, reported.append)
        others = asyncio.all_tasks()

        async def send(count=1, **fields):
            request = read_request({"intent": "T", "input": "x"} | fields, "r")
            result, ran = await runtime.engine.submit(request, RouteSettings().policy(1000))
            for _ in range(count):
                shadows.follow(request, result, ran)
            return result

        async def settled():
            await asyncio.gather(*asyncio.all_tasks() - others, return_exceptions=True)
            assert reported == [e for e in events if isinstance(e, Shadowed | Finished)]
            assert runtime.engine.gateway.upstreams["default"].in_flight == 0
            return [event.agreed for event in reported]

        (target,) = runtime.engine.plan(versions.snapshot.find("T")).targets
        yield SimpleNamespace(
            send=send, settled=settled, calls=model.calls, circuit=target.circuit, shadows=shadows
        )


@pytest.mark.parametrize(
    ("live", "step", "fields", "agreed", "calls"),
    [
        ("a", "a", {}, [True], 2),
        ("a", "b", {}, [False], 2),
        ("a", refusal(), {}, [False], 2),
        (refusal(), refusal(), {}, [True], 2),
        ("a", error("server_error"), {}, [], 2),
        ("a", error("rate_limit"), {}, [], 2),
        (error("bad_request"), "a", {}, [], 1),
        (error("server_error"), "a", {"limits": {"model_calls": 1}}, [], 1),
        ("a", "a", {"version": "1"}, [], 1),
        ("a", "a", {"version": "2"}, [], 1),
    ],
)
async def test_only_two_verdicts_are_compared(live, step, fields, agreed, calls):
    async with shadowed(step, live) as rig:
        await rig.send(**fields)
        assert (await rig.settled(), len(rig.calls)) == (agreed, calls)


@pytest.mark.parametrize(("step", "agreed"), [(error("unavailable"), []), (hang, [False] * 8)])
@pytest.mark.usefixtures("jumping_clock")
async def test_failing_shadows_leave_the_gate_open_and_are_bounded(step, agreed):
    async with shadowed(step, limits={"timeout": "200ms"}) as rig:
        await rig.send(20)
        assert (await rig.settled(), len(rig.calls), rig.circuit.is_open) == (agreed, 9, False)


async def test_a_shadow_gives_its_place_to_a_live_call():
    async with shadowed(hang, provider={"max_concurrency": 1}) as rig:
        await rig.send()
        while len(rig.calls) < 2:
            await asyncio.sleep(0)
        assert (await rig.send(version="1")).value == "a"
        assert await rig.settled() == []


async def test_no_shadow_starts_while_calls_queue():
    async def slow(_):
        for _ in range(10):
            await asyncio.sleep(0)
        return "a"

    async with shadowed("a", slow, provider={"max_concurrency": 1}) as rig:
        await asyncio.gather(*(rig.send() for _ in range(5)))
        assert (await rig.settled(), len(rig.calls)) == ([True], 6)  # the last one's


async def test_a_stop_cancels_shadows_and_starts_no_more():
    async with shadowed(hang) as rig:
        await rig.send()
        rig.shadows.drop_all()
        await rig.send()
        assert await rig.settled() == []
