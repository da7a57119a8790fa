import math

import pytest

from worker.learning.confidence import of_value
from worker.providers import Token
from worker.providers.api import tokens_of

FORCED, HALF = -11.0, math.log(0.5)


def confidence(spelt, is_json=True):
    """Tokens are parted by |. Those marked ^ have a chance of a half, the others next to none."""
    parts = spelt.split("|")
    tokens = [Token(p.removeprefix("^").encode(), HALF if p[0] == "^" else FORCED) for p in parts]
    return of_value(b"".join(token.text for token in tokens).decode(), tokens, is_json)


@pytest.mark.parametrize(
    ("spelt", "halves"),
    [
        ('{"|label|":| "|^bill|^ing|"}', 2),
        ('{"a":|^ null|, "b":| |^12|^.5|,| "c"|:|^ true|}', 4),
        ('{"a": |^[]|, "b":|^ ""|}', 2),
        ('{"a": ["|^x|",| "|^y|"]}', 2),
        ('{"a \\"b\\"|": "|^say \\"|^x\\": y|"}', 2),
        ('{"value":|^ "yes|^"}'.replace('^"}', '"}'), 1),
        ('<think>|maybe "a": 1|</think>|{"a": |^2|}', 1),
        ('```json\n|{"a": "|^é|"}|\n```', 1),
        ('"|^billing|"', 1),
        ("^false", 1),
        ('^For 27" |^{"a": "|^x"}', 3),
        ("^bill|^ing", 2),
        ("^tier|^ 2", 2),
        ("^{'a|^': 'x'}", 2),
    ],
)
def test_only_the_tokens_of_values_count(spelt, halves):
    assert confidence(spelt) == pytest.approx(0.5**halves)


def test_all_of_a_text_counts_but_its_reasoning():
    assert confidence('<think>|hm|</think>|^Dear|^ "Kim":|^ hi', is_json=False) == 0.125


def test_a_character_that_is_split_over_tokens_is_put_together():
    written = [
        {"token": '"', "logprob": FORCED, "bytes": [34]},
        {"token": "\\xc3", "logprob": HALF, "bytes": [0xC3]},
        {"token": "\\xa9", "logprob": HALF, "bytes": [0xA9]},
        {"token": '"', "logprob": FORCED, "bytes": None},
    ]
    assert of_value('"é"', tokens_of(written), True) == 0.25


@pytest.mark.parametrize(
    "bad", [{"token": "a"}, {"token": "a", "logprob": None}, {"token": "a", "logprob": math.nan}, 3]
)
def test_a_list_with_a_gap_is_no_list(bad):
    assert tokens_of([{"token": "b", "logprob": 0}, bad]) == ()


@pytest.mark.parametrize("tokens", [[b'{"'], [b'{"a": "', b'"}'], [b""]])
def test_tokens_that_leave_out_part_of_the_answer_prove_nothing(tokens):
    assert of_value('{"a": "x"}', [Token(text, 0) for text in tokens], True) == 0


def test_tokens_that_spell_a_character_in_their_own_way_all_count():
    tokens = [Token(text, HALF) for text in (b'"caf', b"\\xc3", b'\\xa9"')]
    assert of_value('"café"', tokens, True) == 0.125
