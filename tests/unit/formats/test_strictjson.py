import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from worker.formats import strictjson


@pytest.mark.parametrize("text", ["81234567890123457", "0.12345678901234567890123", "19.99", '"é"'])
def test_a_value_survives_digit_for_digit(text):
    assert strictjson.encode(strictjson.loads(text)).decode() == text


def test_a_byte_order_mark_is_skipped():
    assert strictjson.loads(b"\xef\xbb\xbf[3e21]") == [3e21]


def test_nesting_of_64_is_the_most():
    assert strictjson.dumps(strictjson.loads("[" * 64 + "]" * 64)).count("[") == 64
    with pytest.raises(strictjson.UnsafeJsonError, match="limit of 64"):
        strictjson.loads("[" * 65 + "]" * 65)


def test_python_objects_become_json_data():
    assert strictjson.plain({"on": (datetime.date(2027, 1, 5),)}) == {"on": ["2027-01-05"]}


@pytest.mark.parametrize(
    ("value", "cause"),
    [([float("nan")], "nan"), ({"a": "\ud83d"}, "surrogate"), (object(), "no JSON form")],
)
def test_what_json_cannot_hold_is_refused(value, cause):
    with pytest.raises(strictjson.JsonError, match=cause):
        strictjson.plain(value)


NUMBERS = st.from_regex(
    r"-?(0|[1-9][0-9]{0,25})(\.[0-9]{1,20})?([eE]-?[0-9]{1,3})?", fullmatch=True
)
STRINGS = st.sampled_from(
    ['"a"', '"\\u0061"', '"é"', '"\\ud83d"', '"\ud83d"', '"a b"', '"\\n"', '"\t"']
)
TEXTS = st.recursive(
    NUMBERS | STRINGS | st.floats().map(repr) | st.sampled_from(["null", "true", "NaN", ""]),
    lambda inner: (
        st.lists(inner, max_size=3).map(lambda items: f"[{', '.join(items)}]")
        | st.lists(st.tuples(STRINGS, inner).map(": ".join), max_size=3).map(
            lambda members: f"{{{','.join(members)}}}"
        )
    ),
    max_leaves=6,
)


@settings(max_examples=400, derandomize=True)
@given(TEXTS)
def test_a_short_text_is_read_as_a_long_one_is(text):
    def outcome(source):
        try:
            return repr(strictjson.loads(source, 2))
        except strictjson.JsonError as error:
            return type(error)

    assert outcome(text) == outcome(text + " " * strictjson.MAX_DIGITS + " ")
