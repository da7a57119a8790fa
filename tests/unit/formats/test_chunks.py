import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from worker.formats.expressions import Expression
from worker.formats.jinja.chunks import chunks


@pytest.mark.parametrize(
    ("text", "size", "expected"),
    [
        ("One. Two.\n\nThree. Four.", 18, ["One. Two.", "Three. Four."]),
        ("It is 3.5 m long. It is red.", 20, ["It is 3.5 m long.", "It is red."]),
        (
            "A line that is\nwrapped. And one\nmore that is.",
            32,
            ["A line that is\nwrapped.", "And one\nmore that is."],
        ),
        ("東京に行きます。明日帰ります。", 10, ["東京に行きます。", "明日帰ります。"]),
        ("short", 8000, ["short"]),
        (" \n", 10, []),
    ],
)
def test_a_text_is_cut_at_the_largest_break_that_fits(text, size, expected):
    assert Expression(f"text | chunks({size})", ["text"]).evaluate({"text": text}) == expected


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text(" \n\r.aB1é😀", max_size=300), st.integers(1, 40))
def test_nothing_but_spaces_is_lost_and_no_chunk_is_too_long(text, size):
    parts = chunks(text, size)
    assert "".join("".join(parts).split()) == "".join(text.split())
    assert all(0 < len(part) <= size for part in parts)


@pytest.mark.parametrize(("value", "size"), [(None, 10), ({"a": "b"}, 10), ("a", 0), ("a", "9")])
def test_what_is_no_text_or_no_size_is_refused(value, size):
    with pytest.raises((TypeError, ValueError)):
        chunks(value, size)
