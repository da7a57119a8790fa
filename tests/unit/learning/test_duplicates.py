import pytest

from worker.learning.duplicates import distinct

TEXT = "I ordered a new card three weeks ago and it has still not arrived at my home"
FOOTER = " ".join(f"Clause {n} of the notice applies to word{n * 37}." for n in range(60))


@pytest.mark.parametrize(
    "variant",
    [TEXT.upper(), f"{TEXT}!!", f"{TEXT} (ref 4817)", TEXT.replace("three", "thre"), f"Hi. {TEXT}"],
)
def test_a_slight_variant_counts_once(variant):
    assert distinct([TEXT, "Where is my money", variant], "aaa") == [0, 1]


def test_another_label_makes_another_case():
    assert distinct([TEXT, TEXT.replace("not", "now")], "ab") == [0, 1]


def test_a_long_footer_does_not_make_messages_alike():
    other = "Somebody has taken cash from my account in a city which I never visited before"
    assert distinct([f"{TEXT} {FOOTER}", f"{other} {FOOTER}", f"{TEXT}. Kim {FOOTER}"], "aaa") == [
        0,
        1,
    ]


def test_texts_without_letters_are_compared_as_they_are():
    assert distinct(["👍", "👎", "", "👍"], "aaaa") == [0, 1, 2]
