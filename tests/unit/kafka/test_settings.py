import pytest

from worker.kafka.settings import KafkaSettings
from worker.records.routes import RouteSettings, check_routes


@pytest.mark.parametrize(
    ("model", "keys", "words"),
    [
        (RouteSettings, {"requests": "a b"}, "a topic's name"),
        (RouteSettings, {"results": ".."}, "a topic's name"),
        (RouteSettings, {"audit": "intents.results"}, "a topic of its own"),
        (RouteSettings, {"start": "2027-01-05T10:00:00"}, "with its zone"),
        (RouteSettings, {"when": "true"}, "format: json or text"),
        (RouteSettings, {"format": "json", "input": "evnt.body"}, "unknown name 'evnt'"),
        (KafkaSettings, {"bootstrap_servers": "kafka://a:9092"}, "host:port"),
        (KafkaSettings, {"bootstrap_servers": ["a:90920", "b:9092"]}, "at most 65535"),
    ],
)
def test_a_wrong_setting_is_refused_with_its_cause(model, keys, words):
    with pytest.raises(ValueError, match=words):
        model(**keys)


@pytest.mark.parametrize(
    ("routes", "words"),
    [
        ({"a": {"requests": "x", "results": "x"}}, "'a' feeds itself"),
        ({"a": {"requests": "x", "failures": "x"}}, "'a' feeds itself"),
        ({"a": {"requests": "x", "audit": "x"}}, "'a' feeds itself"),
        (
            {"a": {"requests": "x", "results": "y"}, "b": {"requests": "y", "failures": "x"}},
            "a -> b -> a",
        ),
        ({"a": {}, "b": {}}, "'a' and 'b' both read intents.requests"),
    ],
)
def test_routes_that_loop_or_share_records_are_refused(routes, words):
    with pytest.raises(ValueError, match=words):
        check_routes({name: RouteSettings(**keys) for name, keys in routes.items()}, "group")
