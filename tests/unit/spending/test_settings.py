import datetime

import pytest

from worker import ConfigError, DefinitionError, InMemoryCatalog, Runtime
from worker.spending.settings import BudgetSettings, StoreSettings

BUDGET = {"daily": {"cost": 5, "per": "day", "intents": "mail.*"}}
PRICED = {"kind": "scripted", "model": "m", "prices": {"m": {"input": 1, "output": 1}}}


def moment(text):
    return datetime.datetime.fromisoformat(f"{text}Z").timestamp()


@pytest.mark.parametrize(
    ("per", "now", "start", "end"),
    [
        ("hour", "2027-03-28T01:59:59", "2027-03-28T01:00", "2027-03-28T02:00"),
        ("day", "2027-01-01T00:00:00", "2027-01-01T00:00", "2027-01-02T00:00"),
        ("month", "2028-02-29T23:00:00", "2028-02-01T00:00", "2028-03-01T00:00"),
        ("month", "2027-12-31T23:59:59", "2027-12-01T00:00", "2028-01-01T00:00"),
    ],
)
def test_periods_are_those_of_the_calendar_in_utc(per, now, start, end):
    period = BudgetSettings(cost=1, per=per).period_at(moment(now))
    assert (period.start, period.end) == (moment(start), moment(end))
    assert now.startswith(period.label)


@pytest.mark.parametrize(
    ("store", "cause"),
    [({"kind": "redis"}, "needs a url"), ({"url": "redis://redis"}, "needs kind: redis")],
)
def test_half_a_redis_is_refused_and_not_taken_for_a_file(store, cause):
    with pytest.raises(ConfigError, match=cause):
        Runtime({"providers": {"default": PRICED}, "store": store})


def test_yes_is_no_amount():
    with pytest.raises(ValueError, match="must be a number"):
        BudgetSettings(cost=True, per="day")


def loaded(name, provider=PRICED, **keys):
    catalog = InMemoryCatalog([{"name": name, "instruction": "Say.", **keys}])
    return Runtime({"providers": {"default": provider}, "budgets": BUDGET}, catalog=catalog)


@pytest.mark.parametrize(
    "keys",
    [
        {"model": "free"},
        {"escalate": {"model": "free"}},
        {"judge": {"model": "free", "criteria": ["It is right."]}},
        {"provider": PRICED | {"fallback": {"model": "free"}}},
    ],
    ids=lambda keys: next(iter(keys)),
)
def test_a_budget_on_a_model_with_no_price_is_a_load_problem(keys):
    with pytest.raises(DefinitionError, match="the budget 'daily' needs a price for 'free'"):
        loaded("Mail.Triage", **keys)
    assert len(loaded("Other", **keys).catalog.snapshot) == 1


async def test_without_a_feature_that_needs_it_there_is_no_store(tmp_path):
    settings = {"providers": {"default": PRICED}, "data_dir": str(tmp_path)}
    async with Runtime(settings) as runtime:
        assert (runtime.engine.office.store, list(tmp_path.iterdir())) == (None, [])


@pytest.mark.parametrize("globs", ["A.*, B.*", "A.* B.*", ["C", "{A,B}.*"]])
def test_several_globs_in_one_text_are_refused_since_they_would_cap_nothing(globs):
    budgets = {"daily": {"cost": 5, "per": "day", "intents": globs}}
    with pytest.raises(ConfigError, match="Write several as a list"):
        Runtime({"providers": {"default": PRICED}, "budgets": budgets})
    assert BudgetSettings(cost=5, per="day", intents="[a, b].*").covers("B.Triage")


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("127.0.0.1:1", "must start with redis://"),
        ("redis://", "must have a host and a port"),
        ("redis://127.0.0.1:1x", "must have a host and a port"),
        ("redis://:s3cret/1@127.0.0.1:1", "must have a host and a port"),
        ("redis://127.0.0.1:1/staging", "the database must be a number"),
    ],
)
def test_a_wrong_url_is_refused_as_it_is_read(url, cause):
    with pytest.raises(ValueError, match=cause) as raised:
        StoreSettings(kind="redis", url=url)
    assert "s3cret" not in str(raised.value)


@pytest.mark.parametrize("url", ["redis://h", "rediss://u@[::1]:1/2?a=b", "unix:///run/r.sock"])
def test_each_form_of_url_is_taken(url):
    assert StoreSettings(kind="redis", url=url).url == url
