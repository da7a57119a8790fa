import pytest

from tests.chaos.checkers import CHECKERS, judge
from tests.chaos.sabotage import SABOTAGES
from tests.chaos.scenario import FAULTS, Scenario, schedule
from tests.cluster.node import KafkaNode
from tests.conftest import need_apache_kafka


@pytest.mark.timeout(480)
@pytest.mark.parametrize("mode", ["at_least_once", "exactly_once"])
def test_every_promise_holds_through_one_fault_of_each_kind(tmp_path, mode):
    need_apache_kafka()
    with KafkaNode(tmp_path / "kafka") as kafka:
        history = Scenario(tmp_path, kafka, mode, seed=7).run(3000, schedule(7, len(FAULTS)), 150)
    assert judge(history) == {}
    assert len(history.inputs) > 2500
    assert len(history.commits) > 50


def test_each_checker_has_a_sabotage_that_it_must_notice():
    covered = set().union(*(checkers for _, checkers in SABOTAGES.values()))
    assert covered == {checker.__name__ for checker in CHECKERS}
