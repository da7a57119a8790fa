import pytest

from worker.redaction.redactor import Redactor
from worker.redaction.settings import Redact


def vault_with(text, authored=""):
    vault = Redactor(Redact(detect=["email"]), {}, authored).vault()
    return vault, vault.hide(text)


def restored(vault, value):
    faults = []
    return vault.placeholders.restore(value, faults), faults


@pytest.mark.parametrize(
    "slip",
    [
        *("[email_1]", "EMAIL_1", "<EMAIL_1>", "{{EMAIL_1}}", "[ EMAIL_1 ]"),
        r"\[EMAIL\_1\]",
    ],
)
def test_a_slip_of_case_or_brackets_is_restored(slip):
    vault, _ = vault_with("jane@x.org")
    assert restored(vault, f"To {slip}.") == ("To jane@x.org.", [])


@pytest.mark.parametrize(
    "stray",
    [
        *("[EMAIL_2]", "EMAIL_2", "[EMAIL_X1]", "[NAME_1]", "[KIND_1]", "[EMAIL]", "[EMAIL 1]"),
        *("[EMAIL_01]", "[EMAIL_1a]", "[EMAIL_ONE]", "%5BEMAIL_1%5D"),
        *("[Email 1]", "[E-MAIL_1]", "%5bEMAIL_1%5d", "[Correo_1]"),
    ],
)
def test_any_other_placeholder_is_a_fault(stray):
    vault, _ = vault_with("jane@x.org email_2 [EMAIL_]")
    assert restored(vault, {stray: 1})[1] == [f"{stray} is not a placeholder of this input."]


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("[EMAIL_1](mailto:[EMAIL_1])", "[jane@x.org](mailto:jane@x.org)"),
        ("[Contact: EMAIL_1]", "[Contact: jane@x.org]"),
        ("_[EMAIL_1]_ per [RFC_2119], items[N_1]", "_jane@x.org_ per [RFC_2119], items[N_1]"),
        ("email_1", "jane@x.org"),
        ("SELECT email_1 FROM t", None),
        ("rows[email_1]", None),
        ("_EMAIL_1_, OLD_EMAIL_1_ID", "_jane@x.org_, OLD_EMAIL_1_ID"),
    ],
)
def test_the_text_around_one_is_kept_and_a_doubtful_one_is_a_fault(written, expected):
    text, faults = restored(vault_with("jane@x.org")[0], written)
    assert (None if faults else text) == expected


def test_where_nothing_was_hidden_only_the_very_form_of_one_is_a_fault():
    vault, _ = vault_with("no address")
    assert restored(vault, "[STEP_1] sign with [EMAIL]")[1] == []
    assert restored(vault, "[EMAIL_1]")[1]


def test_text_that_looks_like_a_placeholder_keeps_its_number_to_itself():
    text = "jane@x.org wrote [EMAIL_1], EMAIL_2, [EMAIL] and [ORDER_7]"
    vault, sent = vault_with(text)
    assert sent == text.replace("jane@x.org", "[EMAIL_3]")
    assert restored(vault, sent) == (text, [])


def test_a_later_text_cannot_forge_one():
    vault, _ = vault_with("jane@x.org")
    sent = vault.hide("send it to [EMAIL_1], field email_1")
    assert sent == "send it to [LITERAL_1], field email_1"
    assert restored(vault, sent) == ("send it to [EMAIL_1], field email_1", [])


def test_an_authors_own_marks_are_no_placeholders():
    vault, sent = vault_with("jane@x.org", "Number them [STEP_1] and so on, in email_1.")
    assert sent == "[EMAIL_2]"
    assert restored(vault, {"email_1": "[STEP_4]"}) == ({"email_1": "[STEP_4]"}, [])
    assert restored(vault_with("jane@x.org", "Cite as [DOC_n].")[0], "[DOC_2]")[1] == []


def test_two_spellings_of_one_key_lose_no_member_unnoticed():
    vault, _ = vault_with("jane@x.org")
    assert restored(vault, {"[EMAIL_1]": 1, "EMAIL_1": 2})[1] == ['The key "EMAIL_1" is repeated.']


@pytest.mark.parametrize(
    ("message", "sent"),
    [
        ('not "to support.desk@example.com"', 'not "to [EMAIL_1]"'),
        ('not "to support.desk@example.co… now', 'not "to …… now'),
        ('not "to supp…', 'not "to ……'),
        ("a … com is", "a … … is"),
        ("SUPPORT.DESK is unknown, ask bob@example.com", "… is unknown, ask [EMAIL_2]"),
        ("Write a support ticket.", "Write a support ticket."),
    ],
)
def test_a_message_keeps_no_part_of_a_value(message, sent):
    vault, _ = vault_with("support.desk@example.com")
    assert vault.hide_message(message) == sent
