"""Hides the values of one request, and keeps them for its answer."""

from collections.abc import Callable, Container, Iterable, Iterator
from typing import Any

from worker.formats import strictjson
from worker.redaction.known import Known
from worker.redaction.placeholders import LITERAL, Placeholders
from worker.redaction.scanning import Span, apart, scan

_PAST_A_CUT = 4096  # characters that are read to see whether a value lies across it


class Vault:
    """Its methods raise DetectorError.

    `hide` and `hide_message` take text in which nothing is a placeholder yet, whatever it looks
    like. `cover` and `cover_known` take text that may have some, and leave those alone.
    """

    def __init__(self, detect: Callable[[str], Iterable[Span]], placeholders: Placeholders) -> None:
        self.placeholders = placeholders
        self._detect = detect
        self._known = Known()

    def hide(self, value: Any, kept: Container[str] = ()) -> Any:
        """A copy of JSON data, keys and numbers included. Texts in `kept` are not searched."""
        # Three passes, since what a later text holds can matter to an earlier one.
        found = {text: [] if text in kept else self._learn(text) for text in _texts(value)}
        found = {text: self._spans(text, spans, is_source=True) for text, spans in found.items()}
        return _mapped(value, lambda text, is_number: self._swap(text, found[text], is_number))

    def hide_message(self, text: str) -> str:
        """For a finding or an error, which may quote a part of a value."""
        spans = [
            span
            for span in scan(text, self._detect)
            if not self._known.is_part(text[span.start : span.end])
        ]
        spans = self._spans(text, self._note(text, spans))
        return self._swap(text, spans, between=self._known.without_parts)

    def cover(self, value: Any) -> Any:
        def covered(text: str) -> str:
            return self._swap(text, apart(text, self._with_known(text, self._learn(text))))

        return _mapped(value, lambda text, _: self._beside_placeholders(text, covered))

    def cover_known(self, value: Any, numbers_anew: bool = True) -> Any:
        """Runs no detector. Without `numbers_anew` it uses up no number, and elides instead."""

        def covered(text: str) -> str:
            spans = apart(text, self._with_known(text, []))
            return (
                self._swap(text, spans) if numbers_anew else _replaced(text, spans, lambda *_: "…")
            )

        if not self._known:
            return value
        return _mapped(value, lambda text, _: self._beside_placeholders(text, covered))

    def pass_over(self, text: str) -> None:
        """No placeholder will look like anything in this text."""
        for found in self.placeholders.forms.find(text):
            self.placeholders.pass_over(found[0])

    def cut(self, text: str, most: int) -> str:
        """Before a value rather than through it, since half of one would not be detected."""
        if len(text) <= most:
            return text
        start = max(most - _PAST_A_CUT, 0)
        near = text[start : most + _PAST_A_CUT]
        spans = self._with_known(near, scan(near, self._detect))
        across = (start + span.start for span in spans if span.start < most - start < span.end)
        return text[: min(across, default=most)]

    def _learn(self, text: str) -> list[Span]:
        return self._note(text, scan(text, self._detect)) if text.strip() else []

    def _note(self, text: str, spans: list[Span]) -> list[Span]:
        for start, end, kind in spans:
            self._known.add(text[start:end], kind)
        return spans

    def _with_known(self, text: str, spans: list[Span]) -> list[Span]:
        return spans + scan(text, self._known.find) if self._known else spans

    def _spans(self, text: str, detected: list[Span], is_source: bool = False) -> list[Span]:
        """With what only looks like a placeholder. An answer may quote that from a source."""
        spans, literals = apart(text, self._with_known(text, detected)), []
        for start, end in _gaps(text, spans):
            for found in self.placeholders.forms.find(text[start:end]):
                if self.placeholders.collides(found[0]):
                    literals.append(Span(start + found.start(), start + found.end(), LITERAL))
                elif is_source:
                    self.placeholders.pass_over(found[0])
        return sorted(spans + literals)

    def _swap(
        self,
        text: str,
        spans: list[Span],
        is_number: bool = False,
        between: Callable[[str], str] = str,
    ) -> str:
        def placeholder(value: str, kind: str) -> str:
            return self.placeholders.of(value, kind, is_number)

        return _replaced(text, spans, placeholder, between)

    def _beside_placeholders(self, text: str, change: Callable[[str], str]) -> str:
        """Only those in their exact form are spared: `phone_1@x.org` is an address."""
        found = self.placeholders.forms.find(text)
        spans = [Span(*one.span(), "") for one in found if self.placeholders.is_exact(one[0])]
        return _replaced(text, spans, lambda written, _: written, change)


def _gaps(text: str, spans: list[Span]) -> Iterator[tuple[int, int]]:
    starts, ends = [0, *(span.end for span in spans)], [*(span.start for span in spans), len(text)]
    return zip(starts, ends, strict=True)


def _replaced(
    text: str,
    spans: list[Span],
    inside: Callable[[str, str], str],
    between: Callable[[str], str] = str,
) -> str:
    parts, at = [], 0
    for start, end, kind in spans:
        parts += [between(text[at:start]), inside(text[start:end], kind)]
        at = end
    return "".join([*parts, between(text[at:])])


def _mapped(value: Any, change: Callable[[str, bool], str]) -> Any:
    """`change` is told whether the text is a number. A number that it changes becomes text."""
    if isinstance(value, str):
        return change(value, False)
    if isinstance(value, dict):
        return {change(key, False): _mapped(member, change) for key, member in value.items()}
    if isinstance(value, list):
        return [_mapped(item, change) for item in value]
    if value is None or isinstance(value, bool):
        return value
    written = strictjson.encode(value).decode()
    return value if (changed := change(written, True)) == written else changed


def _texts(value: Any) -> Iterable[str]:
    """Each once, in order."""
    texts: dict[str, str] = {}
    _mapped(value, lambda text, _: texts.setdefault(text, text))
    return texts
