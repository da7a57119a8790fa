import pytest

EMAIL = "Please send 40 of A-1192. Dana"
ORDER = {"contact": "Dana", "sku": "A-1192", "quantity": 40}
SUM = "name: Sum\ninstruction: Add.\ninput: {type: array}\n"


def test_a_bad_sku_is_asked_again_and_passes(cli, project):
    project(ORDER | {"sku": "A1192"}, ORDER)
    ran = cli("run", "orders.extract", EMAIL)
    (document,) = ran.documents
    assert (ran.code, document["value"]) == (0, ORDER)
    assert [attempt["passed"] for attempt in document["attempts"]] == [False, True]


@pytest.mark.parametrize(
    ("quantity", "summary"),
    [
        (None, "Quantity must be a positive number."),
        (1, "quantity must come from the input, and 1 is not in it."),
    ],
)
def test_a_missing_or_invented_quantity_fails_after_three_attempts(cli, project, quantity, summary):
    project(ORDER | {"quantity": quantity})
    ran = cli("run", "Orders.Extract", "Please send some A-1192. Dana")
    (document,) = ran.documents
    assert (ran.code, len(document["attempts"])) == (1, 3)
    draft = {"contact": "Dana", "sku": "A-1192", "quantity": quantity}
    assert document["failure"] == {
        "reason": "attempts_exhausted",
        "summary": summary,
        "draft": draft,
    }


@pytest.mark.parametrize(
    ("intent", "wrong", "right", "value"),
    [
        ("Orders.ClassifyUrgency", {"value": 9}, {"value": 5}, 5),
        ("Support.Route", {"value": "legal"}, {"value": "billing"}, "billing"),
        ("Support.Title", "Two\nlines", "Charged twice", "Charged twice"),
    ],
)
def test_each_example_refuses_a_wrong_answer(cli, project, intent, wrong, right, value):
    project(wrong, right)
    (document,) = cli("run", intent, "I was charged twice.").documents
    assert (document["value"], len(document["attempts"])) == (value, 2)


@pytest.mark.parametrize(
    ("arguments", "stdin", "given"),
    [
        (["Say", "-"], b"\xef\xbb\xbfcaf\xc3\xa9", "café"),
        (["Say", "[1]"], b"", "[1]"),
        (["Say", "[1]", "--json-input"], b"", [1]),
        (["Sum", "[1, 2]"], b"", [1, 2]),
    ],
)
def test_text_stays_text_unless_json_is_asked_for(cli, project, arguments, stdin, given):
    project("", intents={"sum": SUM, "say": "name: Say\ninstruction: Say.\n"})
    (failure,) = cli("run", *arguments, stdin=stdin).documents
    assert failure["request"]["input"] == given


@pytest.mark.parametrize(
    ("arguments", "stdin", "cause"),
    [
        (["Summ", "[]"], b"", "Sum"),
        (["Sum@7", "[]"], b"", "7"),
        (["Sum", "one, two"], b"", "TEXT is not JSON"),
        (["Sum", "-"], b"\xff", "not UTF-8"),
        (["Sum", "[]", "--config", "absent.yaml"], b"", "absent.yaml cannot be read"),
        (["Sum"], b"", "TEXT"),
    ],
)
def test_a_wrong_call_exits_2_with_its_cause(cli, project, arguments, stdin, cause):
    project("3", intents={"sum": SUM})
    ran = cli("run", *arguments, stdin=stdin)
    assert (ran.code, ran.out) == (2, "")
    assert cause in ran.err


def test_a_key_that_is_not_set_is_named(cli, project):
    provider = {"base_url": "http://127.0.0.1:1", "model": "m", "api_key_env": "NOT_SET_ANYWHERE"}
    project(provider=provider)
    ran = cli("run", "Orders.Extract", EMAIL)
    assert ran.code == 2
    assert "NOT_SET_ANYWHERE" in ran.err


def test_a_canary_takes_its_share_even_with_no_stable_version(cli, project):
    project("Hello.", intents={"new": "name: New\ninstruction: Greet.\nrollout: {canary: 100}"})
    ran = cli("run", "New", "Hi")
    assert (ran.code, ran.documents[0]["value"]) == (0, "Hello.")
