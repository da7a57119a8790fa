import pytest

from worker.formats.durations import format_duration, parse_duration


@pytest.mark.parametrize(
    ("written", "seconds", "shown"),
    [("250ms", 0.25, "250ms"), ("1.5 m", 90, "90s"), ("1h", 3600, "1h"), (120, 120, "2m")],
)
def test_a_duration_is_read_and_shown(written, seconds, shown):
    assert (parse_duration(written), format_duration(seconds)) == (seconds, shown)


@pytest.mark.parametrize("written", ["soon", "-1s", "5 minutes", -1, True, None, float("inf")])
def test_anything_else_is_refused_with_examples(written):
    with pytest.raises(ValueError, match="such as 250ms"):
        parse_duration(written)
