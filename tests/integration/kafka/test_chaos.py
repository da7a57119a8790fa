import pytest

from tests.chaos.checkers import judge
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
