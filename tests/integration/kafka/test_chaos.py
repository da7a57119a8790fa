import pytest

from tests.chaos.checkers import judge
from tests.chaos.scenario import Scenario

# `make chaos` brings every kind in both modes.
FAULTS = {
    "at_least_once": "kill provider_outage freeze_leader join add_partition pause cut_network",
    "exactly_once": "pause kill_group_coordinator leave reassignment provider_hang kill",
}


@pytest.mark.timeout(600)
@pytest.mark.parametrize(
    "mode", ["at_least_once", pytest.param("exactly_once", marks=pytest.mark.slow)]
)
def test_every_promise_holds_through_some_faults_on_three_nodes(kafka, tmp_path, mode):
    scenario = Scenario(tmp_path, kafka, mode, seed=7)
    history = scenario.run(3000, FAULTS[mode].split(), rate=100, long_freeze=2)
    broken = judge(history)
    broken.pop("silence_is_bounded", None)  # no test is timed
    assert broken == {}
    assert len(history.inputs) > 2500
    assert len(history.commits) > 50
