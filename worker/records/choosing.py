"""Which route a command means."""

from collections.abc import Mapping

from worker.errors import WorkerError, hint
from worker.records.routes import RouteSettings

_CURE = "a `retry` topic, which is read as requests."


def request_topic(route: RouteSettings) -> str | None:
    """Where a request may be written. A topic of events would take it for one more event."""
    return route.requests if route.format == "request" else route.retry


def choose_route(
    routes: Mapping[str, RouteSettings],
    name: str | None,
    intent: str | None = None,
    *,
    for_requests: bool = False,
) -> str:
    """The named route. Else `default`, or the first, of those that run `intent`.

    With `for_requests` it has a `request_topic`, and reads events only if it is named or if all
    routes do. Raises WorkerError.
    """
    usable = {n: r for n, r in routes.items() if request_topic(r) or not for_requests}
    if name is not None:
        if name not in usable:
            kind = " that takes requests" * for_requests
            advice = f" It reads events: give it {_CURE}" if name in routes else hint(name, usable)
            raise WorkerError(f"There is no route '{name}'{kind}.{advice}")
        return name
    if not usable:
        raise WorkerError(f"Every route reads events: none has `format: request`. Give one {_CURE}")
    if for_requests:
        usable = {n: route for n, route in usable.items() if route.format == "request"} or usable
    able = [n for n, route in usable.items() if intent is None or route.runs(intent)]
    if intent is not None:  # a route that names the intent goes before one that only allows it
        able = [n for n in able if usable[n].intent] or able
    if not able and for_requests:  # the workers' configuration may allow more than this one
        able = list(usable)
    if not able:
        raise WorkerError(f"No route runs {intent}; name one with --route.")
    if intent is None and len(able) > 1 and "default" not in able:
        raise WorkerError(f"Name a route with --route: {', '.join(able)}.")
    return "default" if "default" in able else able[0]
