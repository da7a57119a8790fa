# ruff: noqa: RUF001
import random

import pytest

from worker.checks.grounding import Evidence

ALPHABETS = ["abcdefghé", "абвгдежз", "αβγδεζηθ", "ABCDEFGH0123456789"]
GAPS = [" ", "  ", "\n", "\r\n", ", ", ". ", "\xa0", "&nbsp;", " — ", " (", ") ", "\u200b ", ": "]
SEEDS = range(20)


def word(rng):
    """All are of one length, so no part of one is another."""
    alphabet = rng.choice(ALPHABETS)
    return alphabet[0] + "".join(rng.choices(alphabet, k=7))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_quoted_span_is_always_grounded_and_a_cut_word_never(seed):
    rng = random.Random(seed)
    words = [word(rng) for _ in range(40)]
    text, spans = "", []
    for one in words:
        at = rng.randrange(1, 8)
        written = one[:at] + rng.choice(["", "", "\xad", "\u200d"]) + one[at:]
        spans.append((len(text), len(text) + len(written)))
        text += written + rng.choice(GAPS)
    evidence = Evidence(text)
    for _ in range(40):
        first, last = sorted(rng.choices(spans, k=2))
        quote, cut = text[first[0] : last[1]], rng.randrange(1, 7)
        assert evidence.find(quote)[2:4] == (first[0], last[1])
        assert evidence.has_text(" ".join(quote.split()).swapcase().replace("&NBSP;", " "))
        assert not evidence.has_text(quote[cut:]), quote[cut:]
        assert not evidence.has_text(quote[:-cut]), quote[:-cut]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_written_number_is_always_grounded_and_a_cut_one_never(seed):
    rng = random.Random(seed)
    for _ in range(20):
        whole, cents = rng.randrange(1000, 10**9), rng.randrange(1, 100)
        marks = rng.choice([",.", ".,", " ,", "\u202f,", "’.", "，．", "٬٫"])
        zero = ord(rng.choice("0０٠०"))
        written = f"{whole:,}.{cents:02}".translate(
            str.maketrans(",.0123456789", marks + "".join(chr(zero + n) for n in range(10)))
        )
        minus = rng.choice(["", "", "-", "−", "–"])
        text = f"Total {minus}{rng.choice(['', '$', 'RM', 'EUR '])}{written} due"
        evidence, sign, digits = Evidence(text), -1 if minus else 1, f"{whole}.{cents:02}"
        assert evidence.has_number(sign * float(digits)), text
        assert not evidence.has_number(-sign * float(digits)), text
        for at in range(1, len(digits) - 2):
            assert not evidence.has_number(sign * float(digits[:at])), text
            assert not evidence.has_number(sign * float(digits[at:])), text
        for at in range(1, len(written)):
            assert not evidence.has_text(written[:at]), text
            assert not evidence.has_text(written[at:]), text


@pytest.mark.parametrize("seed", SEEDS)
def test_the_glance_at_a_plain_value_accepts_nothing_that_the_index_refuses(seed):
    rng = random.Random(seed)
    pieces = ["Ana", "EUR", "R", "A-1", "5", "200", "CR", "kg", *"     \n\n-.,:()$'@½万"]
    for _ in range(60):
        text = "".join(rng.choices(pieces, k=rng.randrange(1, 9)))
        padding = rng.choice(["", "", "", "and then " * 50])
        given = f"{padding}{text}{padding}"
        indexed = Evidence(given)
        for value in ("ana", "Ana", "A-1", "5", "200", "R5", "Ana kg"):
            assert Evidence(given).has_text(value) == bool(indexed.find(value)), (text, value)
        for value in (5, 200):
            assert Evidence(given).has_number(value) == bool(indexed.find(value)), (text, value)
