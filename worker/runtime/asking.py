"""One thing to ask, as each model would be sent it, and who answered."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from worker.providers.calls import Call, Reply, Turn
from worker.providers.upstream import Target
from worker.runtime.plan import CallFormat, Shown


class Asking(Struct, frozen=True):
    format_for: Callable[[Target], CallFormat]
    turns: tuple[Turn, ...]
    shown: Sequence[Shown]
    output_tokens: int

    def of(self, target: Target) -> tuple[CallFormat, Call]:
        call_format = self.format_for(target)
        return call_format, call_format.call(self.shown, self.turns, self.output_tokens)


class Answered(Struct, frozen=True):
    target: Target
    call_format: CallFormat
    call: Call
    reply: Reply
    turn: int | None = None  # of its tie, if a batch job gave it
