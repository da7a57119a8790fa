"""Change notification that any thread may use."""

import logging
from collections.abc import Callable
from typing import Generic, TypeVar
from weakref import WeakMethod

T = TypeVar("T")
log = logging.getLogger(__name__)


class Listeners(Generic[T]):
    def __init__(self) -> None:
        self._callbacks: dict[object, Callable[[T], object]] = {}

    def subscribe(self, callback: Callable[[T], object]) -> Callable[[], None]:
        """Returns the function that ends the subscription."""
        token = object()
        self._callbacks[token] = callback

        def unsubscribe() -> None:
            self._callbacks.pop(token, None)

        return unsubscribe

    def subscribe_weakly(self, method: Callable[[T], object]) -> None:
        """For as long as something else keeps the method's object alive."""
        reference = WeakMethod(method, lambda dead: self._callbacks.pop(dead, None))
        self._callbacks[reference] = lambda event: (alive := reference()) and alive(event)

    def notify(self, event: T) -> None:
        """A listener that raises is logged, and costs neither the caller nor other listeners."""
        for callback in tuple(self._callbacks.values()):
            try:
                callback(event)
            except Exception:
                log.exception("listener_failed")
