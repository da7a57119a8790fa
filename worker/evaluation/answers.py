"""A file of cases from `redrive --to-cases`, with a person's answers filled in."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from msgspec import UNSET

from worker.catalog.snapshot import Snapshot
from worker.evaluation.cases import answered_origins, read_cases
from worker.evaluation.expectations import completed, misfit_of
from worker.runtime.result import Origin


class AnswerFile:
    """Raises WorkerError. `note` is told what the person should know."""

    def __init__(self, path: Path, snapshot: Snapshot, note: Callable[[str], None]) -> None:
        self.lines = answered_origins(path)
        self._path = path
        self._snapshot = snapshot
        self._note = note

    def read(self, intents: Mapping[Origin, tuple[str, str | None]]) -> dict[Origin, Any]:
        """The answers to these failures. What a cell means depends on the failure's intent."""
        answers = {}
        for named in dict.fromkeys(intents.values()):
            intent = self._snapshot.find(*named)
            own = {origin for origin, one in intents.items() if one == named}
            for case in read_cases(self._path, intent, own):
                if case.origin and case.expected is not UNSET:
                    answers[case.origin] = value = completed(case.expected, intent.shape.root)
                    if issues := intent.shape.check(value):
                        cause = misfit_of(value, intent.shape) or issues[0].message
                        self._note(f"{case.where} will come back as a failure. {cause}")
        return answers
