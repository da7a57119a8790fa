"""What became of the failures, counted by their reason."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

# In the order in which they are shown, each with what it means where that is not plain.
OUTCOMES = {
    "sent": "",
    "would_send": "",
    "written": "",
    "would_write": "",
    "already_sent": "",
    "succeeded": "Another run of the same record has a result.",
    "superseded": (
        "The input has a later record of the same key, whose result this would undo. "
        "--no-skip-superseded sends these."
    ),
    "expired": "The deadline has passed. --drop-deadlines sends these without one.",
    "unsure": (
        "The topic has lost records that could show an earlier redrive, or a later record of the "
        "key. --send-unsure sends these, at the risk of a second run."
    ),
    "not_a_request": "The record is no request that this route can read.",
    "gone": "The document holds no request, and its origin is no longer on the topic.",
    "too_large": "Beyond max_request_bytes, or the topic's max.message.bytes.",
    "has_answer": "A person's answer failed. Correct it, and send it with --answers.",
    "no_answer": "The row's `expected` is null, which the intent's shape does not allow.",
    "no_failure": "The failures topic no longer has the failure that the row answers.",
    "same_case": "The same request has failed again. The row is that of the later failure.",
}


@dataclass
class Report:
    route: str
    target: str
    dry_run: bool
    reasons: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    passed_over: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)

    def count(self, reason: str, outcome: str) -> None:
        self.reasons[reason][outcome] += 1

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    @property
    def totals(self) -> dict[str, int]:
        summed = sum(self.reasons.values(), Counter[str]())
        return {outcome: summed[outcome] for outcome in OUTCOMES if summed[outcome]}

    @property
    def remarks(self) -> list[str]:
        return [f"{name}: {OUTCOMES[name]}" for name in self.totals if OUTCOMES[name]] + self.notes

    def to_dict(self) -> dict[str, Any]:
        return {
            "route": self.route,
            "target": self.target,
            "dry_run": self.dry_run,
            "sent": self.totals.get("sent", 0),
            "totals": self.totals,
            "reasons": {reason: dict(counts) for reason, counts in sorted(self.reasons.items())},
            "passed_over": dict(self.passed_over),
            "notes": self.remarks,
        }
