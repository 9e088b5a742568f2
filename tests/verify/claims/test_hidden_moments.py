import numpy as np
import pytest

from topicsim import PointPrior, counts
from verify.claims.alt2021.hidden_values import HiddenValues, log_r_moments
from verify.claims.alt2021.topic_example import second_moments
from verify.problems.toys import disjoint_words


def test_the_second_moment_of_r_is_the_sum_over_theta():
    model = PointPrior([[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]], [[0.9, 0.1], [0.3, 0.7]], [0.25, 0.75])
    words = model.points @ model.topics
    of_x, of_z = words[:, 0] * words[:, 1], words[:, 2]
    r = of_x * of_z / (model.weights @ of_x) / (model.weights @ of_z)
    found, _ = log_r_moments(model, counts([[0, 1]], 3), counts([[2]], 3))
    assert np.exp(found[0, 0]) == pytest.approx(model.weights @ r**2, rel=1e-12)


@pytest.mark.parametrize("alpha", [1e-4, 0.3, 50])
def test_the_topic_example_has_the_error_of_sampled_hidden_values(alpha):
    problem = disjoint_words(4, alpha)
    r_moment, odds_moment = second_moments(problem)
    assert r_moment - odds_moment == pytest.approx(HiddenValues(problem).error_of_one, rel=1e-9)
