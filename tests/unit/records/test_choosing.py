import pytest

from worker import WorkerError
from worker.records.choosing import choose_route, request_topic
from worker.records.routes import RouteSettings

ROUTES = {
    "default": RouteSettings(),
    "all": RouteSettings(),
    "orders": RouteSettings(intents="orders.*"),
    "mail": RouteSettings(format="text", intent="Orders.Extract"),
    "rows": RouteSettings(format="json", intent="Rows.Label", retry="rows.retry"),
    "notes": RouteSettings(format="text", intent="Notes.Title", retry="notes.retry"),
}
SEND = {"for_requests": True}


def choose(names, name, intent, options):
    return choose_route({n: ROUTES[n] for n in names.split()}, name, intent, **options)


@pytest.mark.parametrize(
    ("names", "name", "intent", "options", "chosen"),
    [
        ("default orders", "orders", "Other", {}, "orders"),
        ("mail", None, None, {}, "mail"),
        ("all default", None, None, {}, "default"),
        ("orders default", None, "Orders.Extract", {}, "default"),
        ("orders all", None, "Orders.Extract", {}, "orders"),
        ("orders mail all", None, "Other", {}, "all"),
        ("default mail", None, "ORDERS.extract", {}, "mail"),
        ("mail all", None, "Orders.Extract", SEND, "all"),
        ("mail orders", None, "Other", SEND, "orders"),
        ("default rows", "rows", "Rows.Label", SEND, "rows"),
        ("rows all", None, "Rows.Label", SEND, "all"),
        ("mail rows", None, "Orders.Extract", SEND, "rows"),
        ("rows notes", None, "Notes.Title", SEND, "notes"),
    ],
)
def test_the_route_that_a_command_means(names, name, intent, options, chosen):
    assert choose(names, name, intent, options) == chosen


@pytest.mark.parametrize(
    ("names", "name", "intent", "options", "words"),
    [
        ("orders", "order", None, {}, "no route 'order'. Did you mean 'orders'"),
        ("default mail", "mail", "Other", SEND, "no route 'mail' that takes requests.*`retry`"),
        ("default rows", "row", "Other", SEND, "Did you mean 'rows'"),
        ("mail", None, "Other", SEND, "Every route reads events.*`retry`"),
        ("orders mail", None, "Other", {}, "No route runs Other"),
        ("orders all", None, None, {}, "--route: orders, all"),
    ],
)
def test_a_command_that_means_no_one_route_is_told_why(names, name, intent, options, words):
    with pytest.raises(WorkerError, match=words):
        choose(names, name, intent, options)


def test_a_request_goes_to_the_retry_topic_only_in_place_of_a_topic_of_events():
    routes = RouteSettings(retry="again"), ROUTES["rows"], ROUTES["mail"]
    assert [*map(request_topic, routes)] == ["intents.requests", "rows.retry", None]
