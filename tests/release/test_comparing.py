import pytest

from tests.release.comparing import assert_kept, breaks, types_in
from tests.release.surface import keys, parameters


def function(signature):
    return {"f": {}, **dict(parameters("f", eval(f"lambda {signature}: None")))}


def section(required=(), **properties):
    return {"properties": properties, "required": required}


@pytest.mark.parametrize(
    ("today", "found"),
    [
        ("a, b=1, d=0, *, e=0, c=2", []),
        ("a=0, b=1, *, c=2", []),
        ("a, b=1", ["f(c) is gone"]),
        ("a, d=1, *, c=2", ["f(b) is gone"]),
        ("a, d=0, b=1, *, c=2", ["f(b): position was 1, and is 2"]),
        ("a, b=True, *, c=2", ["f(b): default was 1, and is True"]),
        ("a, b=1, *, c=2, d", ["f(d) is now required"]),
        ("a, b=1, *, c", ["f(c) is now required", "f(c): default was 2, and is 'nothing'"]),
        ("a, /, b=1, *, c=2", ["f(a): kind was 'positional or keyword', and is 'positional-only'"]),
    ],
)
def test_a_signature_may_only_gain_what_callers_can_leave_out(today, found):
    assert breaks(function("a, b=1, *, c=2"), function(today)) == found


@pytest.mark.parametrize(
    ("today", "found"),
    [
        (section(a={"enum": [1, 2, 3]}, b=section(["c"], c={})), []),
        (section(a={"enum": [1]}), ["list[].a: 2 is gone from its choices"]),
        (section(["b"], a={"enum": [1, 2]}, b={}), ["list[].b is now required"]),
    ],
)
def test_a_file_may_only_gain_choices_and_optional_keys(today, found):
    released = section(a={"enum": [1, 2]})
    assert breaks(*(dict(keys(section(list={"items": s}))) for s in (released, today))) == found


def test_a_document_may_gain_keys_but_change_no_type():
    released, today = types_in(("d", {"a": [1], "b": 1})), types_in(("d", {"a": ["1"], "c": 1}))
    assert breaks(released, today) == ["d.b is gone", "d.a[]: 'int' is gone from its types"]


def test_a_further_label_fails_with_the_name_of_its_metric():
    with pytest.raises(AssertionError, match="calls_total: labels was 'a', and is 'a b'"):
        assert_kept({"calls_total": {"labels": "a"}}, {"calls_total": {"labels": "a b"}})
