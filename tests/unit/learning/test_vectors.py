import numpy as np

from worker.learning.vectors import largest


def test_of_equal_scores_the_earliest_are_chosen_on_any_processor():
    scores = np.zeros(1000, np.float32)
    scores[[700, 20]] = 1, 0.5
    assert largest(scores, 5) == [700, 20, 0, 1, 2]
