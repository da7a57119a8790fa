import json

import pytest

from worker.redaction.redactor import Redactor
from worker.redaction.settings import BUILT_IN, Redact

ALL = Redactor(Redact(detect=list(BUILT_IN), patterns={"customer": r"\bC-\d{6}\b"}), {}, "")


def hidden(value):
    """Whatever is hidden comes back as it was."""
    vault, faults = ALL.vault(), []
    found = vault.hide(value)
    within = (lambda text: f"{text} ") if isinstance(value, str) else list
    assert (vault.placeholders.restore(within(found), faults), faults) == (within(value), [])
    return found


VALUES = {
    "EMAIL": [
        *("jane@x.org", "Jane.O'Neil+tag@mail.x.co.uk", "jürgen@müller.de", "иван@почта.рф"),
        *("用户@例子.广告", "राम@डाटा.भारत", '"j d"@x.org', "j@x.xn--p1ai", "jane\u200b@x.org"),
    ],
    "PHONE": [
        *("+44 20 7946 0958", "+442079460958", "+44 (0)20 7946 0958", "+1 (415) 555-2671"),
        *(
            "+1 555 123 4567",
            "0049 30 901820",
            "+33\xa06\xa012\xa034\xa056\xa078",
            "(415) 555-2671",
        ),
        *("415.555.2671", "1-800-555-0199", "020 7946 0958", "07911123456", "06.12.34.56.78"),
        *("(030) 9018200", "0171/2345678", "+٤٤٢٠٧٩٤٦٠٩٥٨"),
    ],
    "CARD": [
        *("4111111111111111", "4111 1111 1111 1111", "5500-0000-0000-0004", "3782 822463 10005"),
        *("4111\u202f1111\u202f1111\u202f1111", "4111 1111\n1111 1111", "4222 2222 2222 2"),
        "".join(chr(0xFF10 + int(digit)) for digit in "4111111111111111"),
    ],
    "IBAN": [
        *("DE89370400440532013000", "de89 3704 0044 0532 0130 00", "GB82-WEST-1234-5698-7654-32"),
        *("NO93\xa08601\xa01117\xa0947", "FR14 2004 1010 0505 0001 3M02 606"),
    ],
    "IP": ["203.0.113.7", "2001:db8::1", "::ffff:203.0.113.7", "2001:DB8:0:0:8:800:200C:417A"],
    "CUSTOMER": ["C-123456", "C\u2011123456"],
}


@pytest.mark.parametrize(("kind", "value"), [(k, v) for k in VALUES for v in VALUES[k]])
def test_a_value_is_found_whole_in_any_surroundings(kind, value):
    for around in ("Use {}.", "({}) and 2", "source:{}, x", "a\\n{}\\n", "a\\\\t{}", "<{}>"):
        assert hidden(around.format(value)) == around.format(f"[{kind}_1]")
    assert hidden(json.dumps({"body": f"a\n{value}\n"})) == f'{{"body": "a\\n[{kind}_1]\\n"}}'


@pytest.mark.parametrize(
    "text",
    [
        *("40 of A-1192 on 2027-01-05 10:30:15 +0200", "01.02.2027 10:30", "05-01-2027 1030"),
        *("4111 1111 1111 1112", "DE89370400440532013001", "1767225600004", "0.4111111111111111"),
        *("1.2.3.4.5", "999.1.1.1", "a[::2] std::bad", "aa:bb:cc:dd:ee:01", "@jane", "a@b"),
        *("+1 200.50", "+37.774929", "Boston 02134-1234", "1 000 000 000", "order 0000123456"),
        *("ISBN 978-0-306-40615-7", "01.02.-03.02.2025"),
    ],
)
def test_what_only_resembles_a_value_stays(text):
    assert hidden(text) == text


@pytest.mark.parametrize(
    ("text", "sent"),
    [
        ("4111 1111 1111 1111 5500 0000 0000 0004 123", "[CARD_1] [CARD_2] 123"),
        ("+44 20 7946 0958 40 units", "[PHONE_1] 40 units"),
        ("+44 20 7946 0958/+1 415 555 2671", "[PHONE_1]/[PHONE_2]"),
        ("(02) 9876 5432 9am, 06 12 34 56 78 7j/7", "[PHONE_1] 9am, [PHONE_2] 7j/7"),
        ("+49 30 1234567 (9-17 Uhr), +49 30 7654321. 2 x", "[PHONE_1] (9-17 Uhr), [PHONE_2]. 2 x"),
        ("+49 89 1234567 80331 München", "[PHONE_1] 80331 München"),
        ("0176 123 456 78, 017612345679, (415) 5552671", "[PHONE_1], [PHONE_2], [PHONE_3]"),
        ("06 12 34 56 78 40 units", "[PHONE_1] 40 units"),
        ("1042,07911123456,x 2024-05-01,0171 2345678", "1042,[PHONE_1],x 2024-05-01,[PHONE_2]"),
        ("0171-2345678/0172-3456789", "[PHONE_1]/[PHONE_2]"),
        ("10.0.0.1.54321 >", "[IP_1].54321 >"),
        ("BE68 5390 0754 7034 from me", "[IBAN_1] from me"),
        ("4111111111111111@x.org", "[EMAIL_1]"),
        ("a@x.org,b@x.org;a@x.org", "[EMAIL_1],[EMAIL_2];[EMAIL_1]"),
        ("jane@x.org@y.org", "[EMAIL_1][EMAIL_2]"),
        ("请联系jane@x.org谢谢", "请联系[EMAIL_1]谢谢"),
        ("/u?to=jane%40x.org&q=to%3Abob@x.org", "/u?to=[EMAIL_1]&q=to%3A[EMAIL_2]"),
        ("+44&nbsp;20&nbsp;7946&nbsp;0958", "[PHONE_1]"),
        ("203.0.113.7:80 [2001:db8::1]:80", "[IP_1]:80 [[IP_2]]:80"),
    ],
)
def test_neighbours_and_overlaps_leave_nothing_over(text, sent):
    assert hidden(text) == sent


def test_keys_and_numbers_are_searched_too():
    vault = ALL.vault()
    given = {"jane@x.org": [4111111111111111, 4, 1.5, True, None]}
    assert vault.hide(given) == {"[EMAIL_1]": ["[CARD_1]", 4, 1.5, True, None]}


@pytest.mark.parametrize("others", [0, 100], ids=["few", "many"])
def test_a_value_once_detected_is_replaced_where_no_detector_sees_it(others):
    more = [f"n{n}@x.org" for n in range(others)]
    found = hidden(["refC-123456x c-123456", "C-123456", *more])
    assert found[:2] == ["ref[CUSTOMER_1]x [CUSTOMER_2]", "[CUSTOMER_1]"]


def test_a_short_value_is_found_again_only_as_a_word():
    names = {"name": lambda text: [(3, 5)] * text.startswith("Hi ")}
    vault = Redactor(Redact(detect=["name"]), names, "").vault()
    assert vault.hide("Hi Al, also Al.") == "Hi [NAME_1], also [NAME_1]."


@pytest.mark.parametrize(
    ("written", "value"), [("j\\u00fcrgen@x.org", "jürgen@x.org"), ("jane%40x.org", "jane@x.org")]
)
def test_an_escaped_value_on_its_own_is_restored_as_it_reads(written, value):
    vault = ALL.vault()
    assert vault.hide(f'"{written}"') == '"[EMAIL_1]"'
    assert vault.placeholders.restore("[EMAIL_1]", []) == value


@pytest.mark.parametrize(
    "piece", ["a", "@", "a@", "a.", "a@a.", "1", "\\", ":", "0 ", "[EMAIL_", "[A", "%40", "\u200b"]
)
def test_a_hostile_text_is_searched_to_its_end(piece):
    """A search that is quadratic would not end within the suite's time limit."""
    assert ALL.vault().hide(f"{piece * 50_000}; jane@x.org").endswith("]")
