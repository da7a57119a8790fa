import pytest

from worker.checks.grounding import Evidence


@pytest.mark.parametrize(
    ("given", "present", "absent"),
    [
        ("pay 1,200.50 now", [1200.5], [1, 200, 1200, 50]),
        ("1.200,50 €", [1200.5], [1.2, 200]),
        ("1,200", [1200, 1.2], [1, 200]),
        ("1'200 or 3\u202f400", [1200, 3400], [12]),
        ("12,34,567", [1234567], [34]),
        ("4kg, x3, $9.90.", [4, 3, 9.9], [90]),
        ("40 of A-1194 and B77", [40, 40.0], [4, 1194, -1194, 77]),
        ("it is -5 outside, -$8", [-5, -8], [5]),
        ("10-20 boxes", [10, 20], [-20]),
        ("on 2027-01-05", [], [2027, 1, 5]),
        ("add .5 litres", [0.5], [5]),
        ("sizes 3,4,5", [3, 4, 5], [345]),
        ("需要12个", [12], [1]),
        ("id 81234567890123457", [81234567890123457], [81234567890123456]),
        ({"a": [2.5, True], "b": "7"}, [2.5, 7], [1, 57]),
    ],
)
def test_a_number_must_be_a_reading_of_a_whole_token(given, present, absent):
    evidence = Evidence(given)
    assert [number for number in present + absent if evidence.has_number(number)] == present


@pytest.mark.parametrize(
    ("given", "text", "found"),
    [
        ("From ANA\n  Silva", "Ana Silva", True),
        ("Cafe\u0301 Straße", "café STRASSE", True),
        ("Ana Silva", "Ana Costa", False),
        ({"mail": {"body": 'a "b"'}}, 'A "B"', True),
        (["Ana", "Silva"], "Ana Silva", False),
        (["Ana", "Silva"], "Ana\0Silva", False),
    ],
)
def test_text_is_found_ignoring_case_and_spacing_within_one_field(given, text, found):
    assert Evidence(given).has_text(text) is found
