import pytest

from worker import WorkerError
from worker.records.routes import RouteSettings, choose_route

ROUTES = {
    "default": RouteSettings(),
    "all": RouteSettings(),
    "orders": RouteSettings(intents="orders.*"),
    "mail": RouteSettings(format="text", intent="Orders.Extract"),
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
    ],
)
def test_the_route_that_a_command_means(names, name, intent, options, chosen):
    assert choose(names, name, intent, options) == chosen


@pytest.mark.parametrize(
    ("names", "name", "intent", "options", "words"),
    [
        ("orders", "order", None, {}, "no route 'order'. Did you mean 'orders'"),
        ("default mail", "mail", "Other", SEND, "no route 'mail' that takes requests"),
        ("mail", None, "Other", SEND, "Every route reads events"),
        ("orders mail", None, "Other", {}, "No route runs Other"),
        ("orders all", None, None, {}, "--route: orders, all"),
    ],
)
def test_a_command_that_means_no_one_route_is_told_why(names, name, intent, options, words):
    with pytest.raises(WorkerError, match=words):
        choose(names, name, intent, options)
