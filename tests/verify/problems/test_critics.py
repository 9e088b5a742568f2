import pytest

import topicsim
from verify.problems.critics import TRAININGS, UNTRAINED, trained_critics


@pytest.mark.slow
@pytest.mark.parametrize("training", TRAININGS)
def test_critics_are_trained_on_a_problem_with_no_table(training):
    model = topicsim.SingleTopic(topicsim.dirichlet_topics(3, 60, 0.1, seed=0))
    problem = topicsim.Problem(model, (4, 4), n_samples=1000)
    assert not problem.has_table()
    control, *series = trained_critics(problem, training, 150, seed=0)
    assert [control.series, *{each.series for each in series}] == [UNTRAINED, training]
    assert [each.step for each in series] == sorted({each.step for each in series})
    untrained, first, last = (
        problem.excess_cross_entropy(each.critic).value for each in (control, series[0], series[-1])
    )
    assert last < min(first, untrained / 5)
