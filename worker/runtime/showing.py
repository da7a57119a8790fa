"""What a model is shown of a shape and of tools. Under `redact` that is less than is checked."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

from worker.catalog.intent import Intent
from worker.checks import choices
from worker.checks.shapes import Shape
from worker.formats import strictjson
from worker.redaction.detectors import DetectorError
from worker.schema.loosening import loosened
from worker.sources.registry import DataSource

if TYPE_CHECKING:
    from worker.redaction.redactor import Redactor


class Listing(NamedTuple):
    """A data source that the answer takes ids from."""

    source: DataSource
    fields: list[str]  # empty where the ids are the answer itself
    labels: dict[Any, str] | None  # by id. None where the model has to look them up


class Showing:
    """`shape` is the intent's, with the items that its sources have now."""

    def __init__(self, intent: Intent, shape: Shape) -> None:
        self._redactor = redactor = intent.redactor
        self._document = shape.schema.document
        self.listings = []
        for source, items, ids, fields in shape.choices:
            labels = None if ids is None else {id: items.visible[str(id)] for id in ids}
            if redactor and labels:
                labels = _hidden(redactor, labels)
            self.listings.append(Listing(source, fields, labels))
        pairs = list(zip(shape.choices, self.listings, strict=True))
        if any(choice.ids and listing.labels is None for choice, listing in pairs):
            listed = {c.source.name.casefold(): c.items for c, one in pairs if one.labels}
            self._document = choices.with_enums(intent.shape.schema.document, listed)

    def answer(self, numbers: bool) -> Any:
        return self.schema(self._document, numbers)

    def schema(self, document: Any, numbers: bool) -> Any:
        """With `numbers`, for a request in which a placeholder stands for a bare number."""
        if not (redactor := self._redactor):
            return document
        return loosened(document, redactor.detects, times=not redactor.is_built_in, numbers=numbers)

    def lookalikes(self, others: Iterable[Any]) -> frozenset[str]:
        """What only looks like a placeholder, in the shape, the ids and these other parts."""
        if not self._redactor:
            return frozenset()
        return self._redactor.forms.all_in(strictjson.dumps([self._document, *others]))


def _hidden(redactor: "Redactor", labels: dict[Any, str]) -> dict[Any, str] | None:
    """None where an id would be hidden.

    Looked up, it gets one of the request's own placeholders, which a prefix cannot have.
    """
    try:
        hidden = redactor.example_vault().hide(list(labels.values()))
        return None if redactor.detects(list(labels)) else dict(zip(labels, hidden, strict=True))
    except DetectorError:
        return None  # it then fails the requests that look that item up, and no others
