"""The expressions of one request's steps, over its input and the values so far."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from worker.catalog.steps import CompiledStep
from worker.checks.python_types import Converter
from worker.concurrency.threads import unless_quick
from worker.documents.document import Document
from worker.formats import strictjson
from worker.formats.expressions import Expression
from worker.formats.jinja.blanks import Reading
from worker.formats.jinja.chunks import keeping_whole
from worker.formats.picking import Picker
from worker.runtime.request import Request
from worker.runtime.result import refusal

if TYPE_CHECKING:
    from worker.redaction.redactor import Redactor

T = TypeVar("T")
MOST_ITEMS = 1000


class Values:
    """Its coroutines raise Stop."""

    def __init__(
        self, request: Request, reads_attachments: bool, redactors: Sequence["Redactor"]
    ) -> None:
        self._input = request.input
        self._redactors = redactors
        documents = request.attached.documents if reads_attachments else ()
        given = {"input": request.input, "attachments": [*map(_as_data, documents)]}
        # A Python type's Decimal is text in JSON, and a number wherever it is worked with.
        self._as_written, self._as_numbers = (Picker(given | {"steps": {}}) for _ in range(2))
        self._last: Any = None
        self._size = len(strictjson.encode(request.input)) + sum(d.characters for d in documents)

    def add(self, step: CompiledStep, value: Any, converter: Converter | None) -> None:
        self._last = numbers = value
        if value is not None and converter and converter.has_decimals:
            convert = converter.with_numbers
            numbers = [*map(convert, value)] if step.each else convert(value)
        for picker, own in ((self._as_written, value), (self._as_numbers, numbers)):
            picker.set("steps", picker.variables["steps"] | {step.id: own})

    async def runs(self, step: CompiledStep) -> bool:
        return not step.when or await self._evaluate("when", step.when, Picker.holds)

    async def items(self, each: Expression) -> list[Any]:
        items = await self._evaluate("each", each, Picker.value)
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

        def pick(picker: Picker, expression: Expression) -> Any:
            picker.set("item", item)
            return picker.value_unless_hollow(expression)

        if (found := await self._evaluate("input", step.input, pick)) is None:
            raise refusal("invalid_request", f"`input` ({step.input.source}) found nothing.")
        return found

    async def result(self, expression: Expression | None) -> Any:
        if expression is None:
            return self._last
        return await self._evaluate("result", expression, Picker.value_or_null)

    async def _evaluate(
        self, key: str, expression: Expression, pick: Callable[[Picker, Expression], T]
    ) -> T:
        picker = self._as_written if expression.only_gathers and key != "when" else self._as_numbers
        reading = Reading()
        try:
            with keeping_whole(self._hidden_in), reading:
                return await unless_quick(self._size, lambda: pick(picker, expression))
        except Exception as error:
            said = strictjson.encodable(str(error)[:200]).rstrip(".")
            cause = f"`{key}` ({expression.source}) raised {type(error).__name__}: {said}."
            if nulls := ", ".join(dict.fromkeys(reading.nulls)):
                cause += f" These are null or missing: {nulls}."
            raise refusal("invalid_request", cause) from None

    def _hidden_in(self, text: str) -> Iterator[tuple[int, int]]:
        """No detector would know half a card's number."""
        return (span[:2] for redactor in self._redactors for span in redactor.spans(text))


def _as_data(document: Document) -> dict[str, Any]:
    pages = list(document.pages or ())
    text = "\n\n".join(pages)
    has_text = bool(text) and not text.isspace()
    found = {"text": text, "pages": pages} if has_text else {"text": None, "pages": None}
    return {"media_type": document.media_type, **found}
