"""The largest odds by formula, against the largest in a table."""

import math

import numpy as np
import pytest
from hypothesis import given

from tests.topicsim.strategies import problems
from topicsim import LDA, Label, OutOfReach, Poisson, Problem, SingleTopic


def largest_odds(problem):
    joint = problem.table().joint
    with np.errstate(invalid="ignore"):
        return np.nanmax(joint / joint.sum(axis=1)[:, None] / joint.sum(axis=0))


@given(problems())
def test_no_odds_exceed_it(problem):
    assert largest_odds(problem) <= problem.model.odds_bound(problem.lengths)


@pytest.mark.parametrize("lengths", [(1, 1), (2, 2), (5, 3), (2, 6), (0, 4)])
@pytest.mark.parametrize(
    "model",
    [LDA(np.eye(4), [0.01, 0.3, 0.05, 2]), LDA(np.eye(2), 0.1), LDA([[1]], 1), SingleTopic(np.eye(3), [0.1, 0.9, 0])],
    ids=repr,
)
def test_topics_that_share_no_word_attain_it(model, lengths):
    problem = Problem(model, lengths, Label(np.arange(model.n_topics)))
    assert model.odds_bound(lengths) == pytest.approx(largest_odds(problem), rel=1e-10)
    assert model.odds_bound(lengths) >= problem.table().odds_bound()


def test_it_allows_for_the_round_off_of_long_views():
    problem = Problem(LDA(np.eye(2), 0.1), (300, 200))
    assert problem.table().odds_bound() <= problem.model.odds_bound(problem.lengths)


def test_views_too_long_for_a_finite_bound():
    model = LDA(np.eye(3), 0.1)
    assert model.odds_bound((Poisson(3), 4)) == math.inf
    with pytest.raises(OutOfReach, match="lengths="):
        model.odds_bound((10**6, 10**6))
