import datetime

import pytest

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
