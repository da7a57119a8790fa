"""The two tasks: what every system is told, which rows it gets, and what counts as right."""

import json
import string
from dataclasses import dataclass

TRIES = 2
OUTPUT_TOKENS = 100
EXAMPLES = 8
_SLOTS = {"artist": "artist", "playlist": "playlist", "city": "city", "time": "timeRange"}
_WITH_THESE_SLOTS = {"AddToPlaylist", "PlayMusic", "GetWeather", "BookRestaurant"}


@dataclass(frozen=True)
class Task:
    name: str
    instruction: str
    fields: dict  # each one's JSON Schema
    grounded: bool
    scored: list  # of (text, expected answer)
    cases: list  # the same, from the training split
    out_of_scope: list = ()  # of texts

    @property
    def examples(self):
        return self.cases[:EXAMPLES]

    @property
    def schema(self):
        return {"type": "object", "properties": self.fields, "required": list(self.fields)}


def _read(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def snips(folder):
    scored, cases = (
        [
            (row["text"], {field: row["slots"].get(slot) for field, slot in _SLOTS.items()})
            for row in _read(folder / f"{name}.jsonl")
            if row["intent"] in _WITH_THESE_SLOTS
        ]
        for name in ("snips", "snips-train")
    )
    instruction = (
        "Extract the music artist, the playlist name, the city and the time or date from the "
        "request. Copy each exactly as it is written. Use null for any that it does not mention."
    )
    fields = {field: {"type": ["string", "null"]} for field in _SLOTS}
    return Task("snips", instruction, fields, True, scored, cases)


def banking77(folder):
    scored, cases = (
        [(row["text"], {"label": row["label"]}) for row in _read(folder / f"{name}.jsonl")]
        for name in ("banking77", "banking77-train")
    )
    labels = sorted({answer["label"] for _, answer in cases})
    others = [row["text"] for row in _read(folder / "out-of-scope.jsonl")]
    instruction = "Choose the label that best describes this bank customer's message."
    fields = {"label": {"type": "string", "enum": labels}}
    return Task("banking77", instruction, fields, False, scored, cases, others)


TASKS = {"snips": snips, "banking77": banking77}


def _plain(text):
    return " ".join((text or "").casefold().split()).strip(string.punctuation + " ")


def is_right(answer, expected):
    """Every field agrees, but for case, spacing and punctuation at its ends. Blank equals null."""
    return all(_plain(answer[field]) == _plain(value) for field, value in expected.items())
