import asyncio
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.unit.runtime.harness import handle, intent, no_backoff, shaped  # noqa: F401
from worker import InMemoryCatalog, Runtime, ValidatorRegistry
from worker.observe.metrics import Metrics
from worker.providers.calls import ProviderError
from worker.runtime.events import Finished, Skipped
from worker.runtime.policy import Policy
from worker.runtime.retries import Patience
from worker.testing import ScriptedProvider

GOOD = {"bay": 4}
ROUTES = {"a": SimpleNamespace(reads=["in-a"]), "b": SimpleNamespace(reads=["in-b"])}


def choice(**keys):
    return {"kind": "primitive", "type": "string", **keys}


class Observed:
    def __init__(self, runtime):
        self.runtime, self.catalog, self.now = runtime, runtime.catalog, 0
        self.metrics = Metrics(runtime.engine, ROUTES, lambda: self.now)

    def deliver(self, result):
        self.metrics(Finished(result, "a", 0.2))

    async def request(self, **keys):
        self.deliver(await handle(self.runtime, **keys))

    async def samples(self):
        families = text_string_to_metric_families((await self.metrics.exposition()).decode())
        return [sample for family in families for sample in family.samples]

    async def scrape(self, name, label, **having):
        """One scrape: the values of a metric, by one of its labels."""
        return {
            sample.labels[label]: sample.value
            for sample in await self.samples()
            if sample.name == f"intent_{name}" and having.items() <= sample.labels.items()
        }

    async def successes(self):
        return await self.scrape("requests_total", "version", outcome="success")


@asynccontextmanager
async def observed(steps, *definitions, settings=None):
    checks = ValidatorRegistry({"Never": lambda value: ["No."]})
    providers = {"default": ScriptedProvider(steps)}
    catalog = InMemoryCatalog(validators=checks)
    async with Runtime(settings, catalog=catalog, providers=providers) as runtime:
        catalog.add(*definitions)
        yield Observed(runtime)


def series(samples):
    return {(sample.name, *sorted(sample.labels.items())) for sample in samples}


BOUNDED = shaped({"properties": {"bay": {"maximum": 3}}, "required": ["bay", "row"]})


@pytest.mark.parametrize(
    ("steps", "keys", "request_keys", "outcome"),
    [
        ([GOOD], {}, {}, "success"),
        (["", "not JSON"], {}, {}, "attempts_exhausted"),
        ([GOOD], {"shape": BOUNDED}, {}, "attempts_exhausted"),
        ([GOOD], {"rules": [{"path": "bay", "min": 5}]}, {}, "attempts_exhausted"),
        ([GOOD], {"validators": ["Never"]}, {}, "attempts_exhausted"),
        (
            [GOOD, {"pass": False, "findings": []}, GOOD, "?"],
            {"judge": {"criteria": "Right."}},
            {},
            "model_calls_exhausted",
        ),
        (["green", "red"], {"shape": choice(enum=["red"])}, {}, "success"),
        (["", GOOD], {"escalate": {"from_attempt": 2, "model": "big"}}, {}, "success"),
        ([GOOD], {}, {"deadline": "2001-01-01T00:00:00Z"}, "expired"),
        ([GOOD], {}, {"intent": "Nobody's"}, "unknown_intent"),
        ([GOOD], {}, {"colour": "red"}, "invalid_request"),
        ([GOOD], {"enabled": False}, {}, "disabled"),
        ([ProviderError("bad_key")], {}, {}, "provider_error"),
    ],
)
async def test_a_series_exists_before_its_first_event(steps, keys, request_keys, outcome):
    async with observed(steps, intent(**keys)) as worker:
        before = await worker.samples()
        await worker.request(**request_keys)
        after = await worker.samples()
    counted = [s.labels["outcome"] for s in after if s.name == "intent_requests_total" and s.value]
    assert counted == [outcome]
    assert not any(
        s.value for s in before if s.name.startswith("intent_") and s.name.endswith("_total")
    )
    assert series(after) - series(before) == set()


async def test_a_removed_version_goes_after_its_last_counts_are_scraped():
    async with observed([GOOD], intent(version="1"), intent(version="2")) as worker:
        await worker.request()
        worker.catalog.remove("T", "2")
        assert await worker.successes() == {"1": 0, "2": 1}
        assert {s.labels.get("version") for s in await worker.samples()} == {None, "", "1"}


async def test_a_document_delivered_after_its_version_went_adds_to_the_old_count():
    async with observed([GOOD], intent(version="1"), intent(version="2")) as worker:
        await worker.request()
        held = await handle(worker.runtime)
        worker.catalog.remove("T", "2")
        await worker.samples()
        assert await worker.successes() == {"1": 0}
        worker.deliver(held)
        assert await worker.successes() == {"1": 0, "2": 2}
        assert await worker.successes() == {"1": 0}


async def test_a_removed_version_stays_while_it_runs():
    called, answer = asyncio.Event(), asyncio.Event()

    async def slow(_):
        called.set()
        await answer.wait()
        return GOOD

    async with observed([slow], intent(version="1"), intent(version="2")) as worker:
        await worker.samples()
        running = asyncio.create_task(worker.request())
        await called.wait()
        worker.catalog.remove("T", "2")
        assert await worker.scrape("in_flight", "version") == {"1": 0, "2": 1}
        assert await worker.successes() == {"1": 0, "2": 0}
        answer.set()
        await running
        assert await worker.successes() == {"1": 0, "2": 1}
        assert await worker.successes() == {"1": 0}


@pytest.mark.parametrize(
    ("keys", "metric", "having"),
    [
        (
            lambda name: {"rules": [{"id": name, "max_length": 1, "severity": "warn"}]},
            ("issues_total", "code"),
            {"source": "rule"},
        ),
        (lambda name: {"shape": choice(enum=[name])}, ("values_total", "value"), {}),
    ],
    ids=["rule", "enum"],
)
async def test_series_follow_an_edit_and_lose_no_count(keys, metric, having):
    async with observed(
        ["old", "old", "new"], intent(**{"shape": {"kind": "text"}} | keys("old"))
    ) as worker:
        await worker.request()
        held = await handle(worker.runtime)
        worker.catalog.replace(intent(**{"shape": {"kind": "text"}} | keys("new")))
        await worker.request()
        assert await worker.scrape(*metric, **having) == {"old": 1, "new": 1}
        assert await worker.scrape(*metric, **having) == {"new": 1}
        worker.deliver(held)
        assert await worker.scrape(*metric, **having) == {"old": 2, "new": 1}
        assert await worker.scrape(*metric, **having) == {"new": 1}


async def test_free_text_from_before_an_enum_is_no_label():
    async with observed(["anything"], intent(shape={"kind": "text"})) as worker:
        held = await handle(worker.runtime)
        assert held.value == "anything"
        worker.catalog.replace(intent(shape=choice(enum=["red"])))
        worker.deliver(held)
        assert await worker.scrape("values_total", "value") == {"red": 0}


async def test_values_follow_a_data_source(tmp_path):
    (tmp_path / "tiers.csv").write_text("id,label\ngold,Gold\n")
    settings = {"data_sources": {"Tiers": {"file": str(tmp_path / "tiers.csv")}}}
    async with observed(
        ["iron"], intent(shape=choice(enum_from="Tiers")), settings=settings
    ) as worker:
        assert await worker.scrape("values_total", "value") == {"gold": 0}
        sources = worker.runtime.engine.scope.sources
        sources.resolve("Tiers").store({"iron": "Iron"})
        sources.changes.notify(sources.resolve("Tiers"))
        await worker.request()
        assert await worker.scrape("values_total", "value") == {"iron": 1}


async def open_the_circuit(worker):
    for _ in range(5):
        await worker.request(limits={"model_calls": 1})


async def test_an_open_circuit_shows_its_cause_and_its_line_until_a_call_succeeds():
    reply = [ProviderError("no_credit")]
    async with observed([lambda _: reply[0]], intent(model="m")) as worker:
        await open_the_circuit(worker)
        waiting = asyncio.create_task(handle(worker.runtime, Policy(Patience.OUTAGES)))
        while await worker.scrape("provider_waiting", "model") != {"m": 1}:
            assert not waiting.done()
        assert await worker.scrape("provider_up", "model") == {"m": 0}
        causes = await worker.scrape("provider_last_error", "cause")
        assert [cause for cause, is_last in causes.items() if is_last] == ["no_credit"]
        reply[0] = GOOD
        await waiting
        assert await worker.scrape("provider_up", "model") == {"m": 1}
        assert set((await worker.scrape("provider_last_error", "cause")).values()) == {0}


async def test_a_model_that_no_intent_uses_any_more_is_not_down_for_ever():
    async with observed([ProviderError("unknown_model")], intent(model="typo")) as worker:
        await open_the_circuit(worker)
        assert await worker.scrape("provider_up", "model") == {"typo": 0}
        worker.catalog.replace(intent(model="m"), intent(name="Off", model="typo", enabled=False))
        assert await worker.scrape("provider_up", "model") == {"m": 1}
        assert await worker.scrape("model_calls_total", "model", intent="T") == {"m": 0}


@pytest.mark.parametrize(
    ("lag", "read_age", "event", "age"),
    [
        (7, 0, None, 90),
        (7, 0, Skipped("b"), 90),
        (7, 0, Skipped("a"), 0),
        (7, 0, "document", 0),
        (7, 3, None, 3),
        (0, 0, None, 0),
    ],
)
async def test_a_backlog_ages_even_if_its_route_reads_nothing(lag, read_age, event, age):
    async with observed([GOOD], intent()) as worker:
        worker.metrics.lag = lambda: [(("in-a", "0"), lag), (("in-b", "0"), 0)]
        worker.metrics.oldest_request = lambda: [(("a",), read_age), (("b",), 0)]
        await worker.samples()
        worker.now += 90
        if event == "document":
            await worker.request()
        elif event:
            worker.metrics(event)
        assert await worker.scrape("oldest_request_age_seconds", "route") == {"a": age, "b": 0}


async def test_nothing_about_spending_shows_unless_it_is_on():
    async with observed([GOOD], intent()) as worker:
        text = (await worker.metrics.exposition()).decode()
    names = ("intent_budget", "intent_store", "_jobs", "replayed", 'reason="budget"', '"batch"')
    assert [name for name in names if name in text] == []
