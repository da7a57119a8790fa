import random

import pytest

from worker.checks.citations import AttachedText
from worker.checks.grounding import Evidence, pages

PIECES = [
    "pump",
    "seals and",
    "inter-\nnational",
    "-5",
    "1 200,50",
    "R17",
    "A-1",
    "(7.25)",
    "\n",
    "the end.",
]


@pytest.mark.parametrize("seed", range(10))
def test_a_long_text_in_stretches_grounds_just_what_it_does_whole(monkeypatch, seed):
    monkeypatch.setattr(pages, "_STRETCH", 50)
    chance = random.Random(seed)
    text = " ".join(chance.choice([*PIECES, f"id{n}"]) for n in range(1500))
    cuts = (chance.randrange(len(text)) for _ in range(100))
    values = [text[at : at + chance.randint(1, 60)] for at in cuts] + ["national", 5, 200.5, 1200.5]
    values += [" ".join(text.split(" ")[at : at + 12]) for at in range(0, 1500, 20)]
    whole, in_stretches = (
        Evidence(text),
        Evidence(None, (), [AttachedText(0, (text,), False)], values),
    )
    for value in values:
        expected, found = whole.find(value), in_stretches.find(value)
        assert (found and found[2:]) == (expected and expected[2:]), value
