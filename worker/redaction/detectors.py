"""What finds the values: the built-in detectors, those of plugins, and an intent's patterns."""

from collections.abc import Iterator, Mapping
from importlib import import_module

import re2

from worker.errors import WorkerError, hint, needs_extra
from worker.plugin import Detector
from worker.redaction.settings import BUILT_IN

# Some patterns match nothing only beside something else, as `\bx*` does.
_PROBES = ("", " a A 0 .\n")


class DetectorError(WorkerError):
    """A plugin's detector failed. The message leaves out its words, which may quote the text."""

    def __init__(self, name: str, error: BaseException) -> None:
        super().__init__(f"The detector {name} raised {type(error).__name__}.")
        self.name = name
        self.error = error


def named(name: str, of_plugins: Mapping[str, Detector]) -> Detector:
    """Raises ValueError."""
    key = name.lower()
    if key in of_plugins:
        return _guarded(key, of_plugins[key])
    if key not in BUILT_IN:
        raise ValueError(f"unknown detector '{name}'.{hint(name, [*BUILT_IN, *of_plugins])}")
    try:
        module = import_module(
            f"{__package__}.{'addresses' if key in ('email', 'ip') else 'numbers'}"
        )
    except ImportError:
        raise ValueError(f"{key} {needs_extra('redact')}.") from None
    detector: Detector = getattr(module, key)
    return detector


def _guarded(name: str, detector: Detector) -> Detector:
    def find(text: str) -> list[tuple[int, int]]:
        try:
            spans = [(start, end) for start, end in detector(text)]
            if not all(
                range(start, end) and start >= 0 and end <= len(text) for start, end in spans
            ):
                raise IndexError("a span is empty, or not within the text")
        except (Exception, SystemExit) as error:
            raise DetectorError(name, error) from None
        return spans

    return find


def matching(source: str) -> Detector:
    """Raises ValueError."""
    options = re2.Options()
    options.log_errors = False
    options.never_capture = True
    try:
        pattern = re2.compile(source, options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace")
        raise ValueError(
            f"not a valid pattern: {cause}. RE2 has no lookaround and no backreferences."
        ) from None
    if any(not found.group() for probe in _PROBES for found in pattern.finditer(probe)):
        raise ValueError("it matches the empty string; make it need at least one character.")

    def find(text: str) -> Iterator[tuple[int, int]]:
        return (found.span() for found in pattern.finditer(text) if found.group())

    return find
