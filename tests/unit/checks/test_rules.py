from decimal import Decimal

import pytest

from worker.checks.rules import Rule, RuleContext, RuleSpec


def issues(rule, result, given="", attachments=False):
    return Rule(RuleSpec(**rule)).issues(RuleContext(result, given, attachments))


CHECKS = [
    ({"min": 0}, [0, 0.5, 10**400], [-1, Decimal("-1e-30"), "3", True]),
    ({"max": 0.3}, [0.3, -1], [Decimal("0.30000000000000000001"), [0]]),
    ({"min_length": 2}, ["né", [1, 2]], ["🚚", [], 12, {"a": 1, "b": 2}]),
    ({"max_length": 0}, ["", []], ["a", 0]),
    ({"pattern": r"\d{2}"}, ["a12b"], ["a1", 12]),
    ({"pattern": "^.$"}, ["é"], ["a\n", "ab"]),
    ({"pattern": "^(a+)+$"}, ["aaa"], ["a" * 5000 + "b"]),
    ({"one_of": [1, "a", {"k": [2]}]}, [1.0, "a", {"k": [2.0]}], [True, "A", "1"]),
    ({"not_one_of": [0, "n/a"]}, [False, "none"], [0.0, "n/a"]),
    ({"unique": True}, [[], [1, True]], [[1, 1.0], [{"a": 1, "b": 2}, {"b": 2, "a": 1}], "ab"]),
    ({"grounded": True}, [4, "BOLTS"], [40, "nuts", True]),
    ({"expr": "10 / value > 1 and 'bolts' in input"}, [4], [10, 0, "x"]),
]


@pytest.mark.parametrize(("check", "good", "bad"), CHECKS)
def test_a_check_passes_good_null_and_absent_values_and_no_others(check, good, bad):
    def codes(result):
        return [issue.code for issue in issues({"path": "v", **check}, result, "4 bolts")]

    for result in [{}, {"v": None}, *({"v": value} for value in good)]:
        assert codes(result) == [], result
    for value in bad:
        assert codes({"v": value}) == [f"v.{next(iter(check))}"], value


@pytest.mark.parametrize(
    ("rule", "result", "paths"),
    [
        ({"path": "a.b", "required": True}, {"a": {"b": False}}, []),
        ({"path": "a.b", "required": True}, {}, ["/a/b"]),
        ({"path": "a[1]", "required": True}, {"a": [1]}, ["/a/1"]),
        ({"path": "a[*].n", "min": 1}, {"a": [{"n": 0}, {}, {"n": -1}]}, ["/a/0/n", "/a/2/n"]),
        ({"path": "[*][0]", "min": 1}, [[1], [0]], ["/1/0"]),
        ({"path": "a[*]", "min": 1}, {"a": "text"}, ["/a"]),
        ({"path": "[*].n", "unique": True}, [{"n": 1}, {"n": 2}, {"n": 1}], ["/2/n"]),
        ({"path": "a/b", "max": 1}, {"a/b": 2}, ["/a~1b"]),
        ({"min_length": 3, "pattern": "x"}, "a", ["", ""]),
    ],
)
def test_every_violation_is_reported_at_its_place(rule, result, paths):
    assert [issue.path for issue in issues(rule, result)] == paths


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("{{ value }} of {{ result.sku }} for {{ input }}", "0 of {{ 7*7 }} for Ana"),
        ("{{ 1 / value }}", "n must be a number of at least 1, not 0."),
    ],
)
def test_a_message_is_a_template_with_the_stock_wording_behind_it(message, shown):
    rule = {"id": "some", "path": "n", "min": 1, "message": message}
    (issue,) = issues(rule, {"n": 0, "sku": "{{ 7*7 }}"}, "Ana")
    assert (issue.code, issue.message) == ("some", shown)


def test_with_attachments_only_grounded_turns_into_a_warning():
    found = issues({"grounded": True, "max": 1}, 5, attachments=True)
    assert [(i.code, i.severity) for i in found] == [("max", "error"), ("grounded", "warn")]


def test_thousands_of_bad_items_give_a_bounded_list():
    assert len(issues({"path": "[*]", "min": 1}, [0] * 5000)) == 50


def test_warnings_about_attachments_are_bounded_and_hide_no_error_further_on():
    rule = {"path": "[*]", "grounded": True, "max": 5, "message": "{{ value }} of {{ input }}"}
    found = issues(rule, [1] * 5000 + [9], "none", attachments=True)
    assert [i.severity for i in found] == ["warn"] * 50 + ["error"]
    assert found[-1].message == "9 of none"
