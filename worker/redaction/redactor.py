"""An intent's `redact`, compiled."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from worker.formats.datafiles import Location
from worker.plugin import Detector
from worker.redaction import detectors
from worker.redaction.placeholders import OF_EXAMPLES, Forms, Placeholders, key_of
from worker.redaction.scanning import Span, scan
from worker.redaction.settings import Redact
from worker.redaction.vault import Vault


class Hidden(NamedTuple):
    turn: str
    text: str  # what it is compared with cases by


class Redactor:
    """`mistakes` has what is wrong with the setting, each with its place.

    `authored` is all that the intent's author wrote, which no placeholder may be confused with.
    """

    def __init__(self, spec: Redact, of_plugins: Mapping[str, Detector], authored: str) -> None:
        self.is_built_in = spec.is_built_in
        self.mistakes: list[tuple[Location, str]] = []
        self._detectors: list[tuple[str, Detector]] = []
        for index, name in enumerate(spec.detect):
            self._add(name, ("detect", index), detectors.named, name, of_plugins)
        for name, source in sorted(spec.patterns.items()):  # the fingerprint knows no order
            self._add(name, ("patterns", name), detectors.matching, source)
        self.forms = Forms(kind for kind, _ in self._detectors)
        self._authored = self.forms.all_in(authored)

    def _add(self, name: str, at: Location, make: Callable[..., Detector], *given: Any) -> None:
        try:
            self._detectors.append((key_of(name.replace("-", "_")), make(*given)))
        except ValueError as error:
            self.mistakes.append((("redact", *at), str(error)))

    def _detect(self, text: str) -> Iterator[Span]:
        for kind, detector in self._detectors:
            for start, end in detector(text):
                yield Span(start, end, kind)

    def spans(self, text: str) -> list[Span]:
        return scan(text, self._detect)

    def vault(self, lookalikes: Iterable[str] = ()) -> Vault:
        """For one request. `lookalikes` stand in its prompt, and are no placeholders."""
        return Vault(self._detect, Placeholders(self.forms, self._authored.union(lookalikes)))

    def example_vault(self) -> Vault:
        return Vault(self._detect, Placeholders(self.forms, self._authored, OF_EXAMPLES))

    def detects(self, value: Any) -> bool:
        """Whether anything in this JSON data would be hidden."""
        return bool(self.vault().hide(value) != value)


def hidden_input(vault: Vault, given: Any, render: Callable[[Any], str]) -> Hidden:
    """Raises DetectorError, and whatever `render` raises.

    The template gets placeholders, since what it cuts up or respells could not be detected any
    more. What it writes is searched too, since it may put a value together.
    """
    if (written := render(given)) is given:
        return Hidden(turn := vault.hide(given), turn)
    vault.pass_over(written)
    hidden = vault.hide(given)
    turn = vault.cover_known(vault.cover(render(hidden)))
    text = vault.cover_known(hidden) if isinstance(given, str) else turn
    vault.placeholders.keep_only(turn)
    return Hidden(turn, text)
