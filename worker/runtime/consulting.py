"""Asks what an intent has learned about one input: the specialist's answer, and examples."""

from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from worker.catalog.definition import Example
from worker.catalog.intent import Intent
from worker.formats import strictjson
from worker.learning.settings import EmbeddingSettings
from worker.providers.calls import Cause, ProviderError, Reply
from worker.providers.gateway import Gateway
from worker.providers.upstream import Target
from worker.runtime.calling import ModelCalls
from worker.runtime.events import Embedded, Event
from worker.runtime.plan import Plan, Shown
from worker.runtime.request import Request
from worker.runtime.result import Stop
from worker.runtime.retries import provider_stop
from worker.spending.embeddings import settling, worst_case_of_texts

if TYPE_CHECKING:
    from worker.learning.adviser import Adviser

T = TypeVar("T")
EXAMPLE_TOKENS = 3000  # of the chosen ones together
_TRIES = 5  # for an input that fails while the provider embeds others


class Consulted(NamedTuple):
    value: Any
    confidence: float | None  # None where the specialist gives no value
    examples: Callable[[], list[Shown]]  # for the model, if it comes to that


def tokens_of(shown: Shown) -> int:
    question, example = shown
    return (len(question) + len(strictjson.dumps(example.output))) // 4 + 1


class Consultant:
    def __init__(
        self, settings: EmbeddingSettings, gateway: Gateway, emit: Callable[[Event], None]
    ) -> None:
        self._settings = settings
        self._gateway = gateway
        self._emit = emit
        self._adviser: Adviser | None = None

    @property
    def adviser(self) -> "Adviser":
        if self._adviser is None:
            from worker.learning.adviser import Adviser  # needs the extra

            self._adviser = Adviser(self._settings, self._gateway)
        return self._adviser

    def close(self) -> None:
        adviser, self._adviser = self._adviser, None
        if adviser:
            adviser.close()

    async def fault(self, intents: Iterable[Intent]) -> str | None:
        """Why these intents' inputs cannot be embedded as their cases were, if they cannot."""
        for intent in intents:
            if intent.enabled and intent.learned and intent.learn and intent.learn.embeds:
                from worker.learning.adviser import NoEmbeddingsError

                try:
                    await self.adviser.check(intent.learned)
                except NoEmbeddingsError as trouble:
                    return str(trouble)
        return None

    async def consult(
        self, intent: Intent, plan: Plan, request: Request, question: str, calls: ModelCalls
    ) -> Consulted:
        """Raises Stop, Superseded and GivenUp."""
        from worker.learning.adviser import NoEmbeddingsError

        learn, learned = intent.learn, intent.learned
        assert learn
        assert learned
        # It cannot see an attachment, which may be what the answer depends on.
        asks = bool(learn.specialist) and not (request.for_model or request.attachments)
        if not (asks or learn.nearest):
            return Consulted(None, None, list)
        text = request.input if isinstance(request.input, str) else question
        text = calls.veil.text if calls.veil else text
        ask = partial(self.adviser.advise, learned, text, learn.nearest or 0, asks)
        failures, target = 0, self.adviser.target
        while True:
            try:
                advice, tokens = await _within_budgets(calls, target, text, ask)
                break
            except NoEmbeddingsError as trouble:
                cause, seconds, is_brief = str(trouble), trouble.seconds, trouble.is_busy
            except ProviderError as error:
                cause, seconds, is_brief = (
                    f"The input could not be embedded: {error}.",
                    2**failures,
                    True,
                )
                if (failures := failures + 1) == _TRIES or error.cause is Cause.BAD_REQUEST:
                    raise provider_stop(error.cause.value, cause) from None
            await calls.waits.wait_out(cause, seconds, is_brief)
        if target:
            cost = target.price.of(Reply("", "stop", tokens, 0)) if target.price else None
            self._emit(
                Embedded(plan.ref, request.id, target.upstream.name, target.model, tokens, cost)
            )
        examples = partial(_chosen, intent, plan, learned.examples(advice), learn.nearest or 0)
        if not (advice.guess and learned.specialist):
            return Consulted(None, None, examples)
        value, margin = advice.guess
        return Consulted(value, learned.specialist.confidence(margin), examples)


async def _within_budgets(
    calls: ModelCalls, target: Target | None, text: str, ask: Callable[[], Awaitable[tuple[T, int]]]
) -> tuple[T, int]:
    purse = calls.bill.purse
    if not (purse and target and target.price):
        return await calls.waits.queue_for(ask)
    seconds = target.upstream.settings.request_timeout
    claim = purse.claim(worst_case_of_texts([text], target.price), seconds)
    reservation = await purse.reserve_when_there_is_room(claim)
    with settling(purse.ledger, reservation, target.price, Stop) as counted:
        advice, tokens = await calls.waits.queue_for(ask)
        counted(tokens)
    return advice, tokens


def _chosen(
    intent: Intent, plan: Plan, nearest: Iterable[tuple[Any, Any]], most: int
) -> list[Shown]:
    """The most similar goes last, next to the question."""
    chosen: list[Shown] = []
    room, fixed = EXAMPLE_TOKENS, {question for question, _ in plan.examples}
    for given, output in nearest:
        example = Example.model_construct(input=given, output=output)
        # Under `redact` a case was kept as it is shown, with its user turn for an input.
        if intent.has_items_of(output) if intent.redactor else intent.can_show(example):
            shown = given if intent.redactor else intent.user_turn(given), example
            if (tokens := tokens_of(shown)) <= room and shown[0] not in fixed:
                chosen, room = [shown, *chosen], room - tokens
        if len(chosen) == most:
            break
    return chosen
