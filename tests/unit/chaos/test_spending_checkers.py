import pytest

from tests.chaos.checkers import judge
from tests.chaos.history import Spending
from tests.chaos.sabotage import SPENDING_SABOTAGES
from tests.chaos.spending_checkers import SPENDING_CHECKERS
from tests.unit.chaos.test_checkers import AT_LEAST_ONCE, publish, sound


def broken(history=None, **spending):
    """r-slow is called at 25 and at 30."""
    history = history or sound(AT_LEAST_ONCE)
    history.spending = Spending(**spending)
    return set(judge(history))


@pytest.mark.parametrize(
    ("readings", "outages", "is_broken"),
    [
        ([(1, 5, 5), (2, 6, 7.2)], [], False),
        ([(1, 5, 4.5), (2, 6, 7.2)], [], True),
        ([(11, 5, 4), (20, 6, 6)], [(8, 10)], False),
        ([(15, 5, 4), (20, 6, 6)], [(8, 10)], True),
        ([(11, 5, 4)], [(8, 10)], True),
    ],
)
def test_the_ledger_may_be_behind_the_bill_only_while_the_store_recovers(
    readings, outages, is_broken
):
    expected = {"ledger_covers_the_bill"} if is_broken else set()
    assert broken(readings=readings, outages=outages) == expected


@pytest.mark.parametrize(
    "faults",
    [{}, {"upsets": [(27, 29)]}, {"outages": [(10, 20)]}, {"outages": [(31, 32)]}],
)
def test_an_old_reply_that_is_paid_for_again_is_noticed(faults):
    assert broken(replies=[(25.1, "r-slow")], **faults) == {"replies_are_paid_once"}


@pytest.mark.parametrize(
    ("replied", "faults"),
    [
        (29.8, {}),
        (31, {}),
        (25.1, {"upsets": [(25.3, 25.3)]}),
        (25.1, {"upsets": [(20, 28)]}),
        (25.1, {"outages": [(24, 25.2)]}),
        (25.1, {"outages": [(28, 29)]}),
    ],
)
def test_a_reply_that_could_not_be_kept_or_read_may_be_paid_for_again(replied, faults):
    assert not broken(replies=[(replied, "r-slow")], **faults)


def test_a_request_that_its_producer_wrote_twice_is_paid_for_twice():
    history = sound(AT_LEAST_ONCE)
    history.calls[-1] = 40, "r-compacted"
    assert broken(history, replies=[(33, "r-compacted")]) == {"replies_are_paid_once"}
    publish(history, "r-compacted", 0, 5, b"j", 41)
    assert not broken(history, replies=[(33, "r-compacted")])


def test_a_reply_that_came_after_its_call_had_timed_out_may_be_paid_for_again():
    history = sound(AT_LEAST_ONCE)
    slow = next(one for one in history.documents if one.document["id"] == "r-slow")
    slow.document["issues"] = [{"source": "provider", "code": "timeout"}]
    assert not broken(history, replies=[(25.1, "r-slow")])


def test_each_checker_has_a_sabotage():
    noticing = {name for _, names in SPENDING_SABOTAGES.values() for name in names}
    assert noticing == {checker.__name__ for checker in SPENDING_CHECKERS}
