"""Whether a call would only repeat the one before it, and so is not worth its price."""

from collections.abc import Callable
from typing import NamedTuple

from worker.providers.calls import Prefix, Turn
from worker.providers.upstream import Target
from worker.runtime.plan import CallFormat


class Asked(NamedTuple):
    """A call that was answered. The rest of its body is the same throughout a run."""

    target: Target
    prefix: Prefix
    turns: tuple[Turn, ...]

    def is_repeated_by(
        self,
        chosen: Target,
        format_for: Callable[[Target], CallFormat],
        turns: tuple[Turn, ...],
        takes_fallback: bool,
    ) -> bool:
        """At temperature 0, and unless the call would now go to another model."""
        if self.prefix.params.get("temperature") != 0 or turns != self.turns:
            return False
        chain = (chosen, *chosen.fallbacks) if takes_fallback else ()
        up = [one for one in chain if not one.circuit.is_open]
        # A run that has gone to a fallback stays there until its own model answers somebody.
        stays = self.target in up and chosen.circuit.last_error
        target = self.target if stays else next(iter(up), chosen)
        return target is self.target and _body(format_for(target).prefix) == _body(self.prefix)


def _body(prefix: Prefix) -> object:
    """An escalation has a prefix of its own, even where it changes nothing."""
    return prefix.system, prefix.schema, prefix.params, prefix.tools
