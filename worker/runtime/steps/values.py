"""The expressions of one request's steps, over its input and the values so far."""

from collections.abc import Callable
from typing import Any, TypeVar

from worker.catalog.steps import CompiledStep
from worker.concurrency.threads import unless_quick
from worker.documents.document import Document
from worker.formats import strictjson
from worker.formats.expressions import Expression
from worker.formats.picking import Picker
from worker.runtime.request import Request
from worker.runtime.result import refusal

T = TypeVar("T")
MOST_ITEMS = 1000


class Values:
    """Its coroutines raise Stop."""

    def __init__(self, request: Request, reads_attachments: bool) -> None:
        self._input = request.input
        self._of_steps: dict[str, Any] = {}
        documents = request.attached.documents if reads_attachments else ()
        variables = {"input": request.input, "attachments": [*map(_as_data, documents)]}
        self._picker = Picker(variables | {"steps": self._of_steps})
        self._size = len(strictjson.encode(request.input)) + sum(d.characters for d in documents)

    def add(self, step: CompiledStep, value: Any) -> None:
        self._of_steps[step.id] = value
        self._picker.set("steps", self._of_steps)

    async def runs(self, step: CompiledStep) -> bool:
        return not step.when or await self._evaluate("when", step.when, self._picker.holds)

    async def items(self, each: Expression) -> list[Any]:
        items = await self._evaluate("each", each, self._picker.value)
        if not isinstance(items, list):
            cause = f"`each` ({each.source}) must give a list, not {strictjson.brief(items)}."
            raise refusal("invalid_request", cause)
        if len(items) > MOST_ITEMS:
            cause = f"`each` gave {len(items):,} items, and the limit is {MOST_ITEMS:,}."
            raise refusal("too_large", cause)
        return items

    async def input(self, step: CompiledStep, item: Any = None) -> Any:
        if not step.input:
            return item if step.each else self._input

        def pick(expression: Expression) -> Any:
            self._picker.set("item", item)
            return self._picker.value_unless_hollow(expression)

        if (found := await self._evaluate("input", step.input, pick)) is None:
            raise refusal("invalid_request", f"`input` ({step.input.source}) found nothing.")
        return found

    async def result(self, expression: Expression | None) -> Any:
        if expression is None:
            return next(reversed(self._of_steps.values()))
        return await self._evaluate("result", expression, self._picker.value_or_null)

    async def _evaluate(
        self, key: str, expression: Expression, pick: Callable[[Expression], T]
    ) -> T:
        try:
            return await unless_quick(self._size, lambda: pick(expression))
        except Exception as error:
            said = strictjson.encodable(str(error)[:200]).rstrip(".")
            cause = f"`{key}` ({expression.source}) raised {type(error).__name__}: {said}."
            raise refusal("invalid_request", cause) from None


def _as_data(document: Document) -> dict[str, Any]:
    pages = list(document.pages or ())
    text = "\n\n".join(pages)
    has_text = bool(text) and not text.isspace()
    found = {"text": text, "pages": pages} if has_text else {"text": None, "pages": None}
    return {"media_type": document.media_type, **found}
