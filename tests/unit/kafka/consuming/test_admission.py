import pytest

from worker.kafka.consuming.admission import Admission


@pytest.mark.parametrize(
    ("running", "held", "has_room"),
    [
        ([], [], True),
        ([1], [1, 1], True),
        ([1, 1], [], False),
        ([], [1, 1, 1], False),
        ([49], [50], True),
        ([50], [50], False),
        ([500], [], False),  # it was let in, or it could never be
    ],
)
def test_each_bound_alone_fills_a_route_and_all_that_is_taken_is_given_back(
    running, held, has_room
):
    admission = Admission(max_running=2, max_held=3, max_bytes=100)
    for size in (*running, *[7] * len(held)):
        admission.start(size)
    for size in held:
        admission.hold(7, size)
    assert admission.has_room == has_room
    for size in running:
        admission.hold(size, 0)
    for size in (*held, *[0] * len(running)):
        admission.release(size)
    assert admission == Admission(2, 3, 100)
