"""Best linear risks: the precision of their features, their ceiling, and their fit in blocks."""

import numpy as np
import pandas as pd
import pytest
import torch

import topicsim
from tests.doubles import Altered, Matches
from topicsim import LDA, Label, Problem, SingleTopic, Table
from topicsim.population import readout
from topicsim.roundoff import ROUNDOFF, precision_of

PROBLEM = topicsim.with_redundancy(0.05, "single")
LANDMARKS = PROBLEM.sample(64, seed=1).z


@pytest.mark.parametrize("scale", [1, 0.25])
def test_scores_that_are_whole_numbers_or_quarters_are_exact(scale):
    table, critic = PROBLEM.table(), Matches(scale)
    features, root = np.exp(critic.log_odds(table.x_views, LANDMARKS)), np.sqrt(table.p_x)
    attained = table.risk(features @ np.linalg.lstsq(features * root[:, None], table.f_x * root, rcond=1e-8)[0])
    assert PROBLEM.best_linear_risk(LANDMARKS, critic).value <= attained * 1.01
    assert table.linear_fit(features).risk <= attained * 1.01


@pytest.mark.parametrize(
    ("values", "precision"),
    [
        (np.array([[0.25, 0.5]]), ROUNDOFF),
        ([[1, 2]], ROUNDOFF),
        (np.ones((1, 2), np.float32), 2.0**-19),
        (pd.DataFrame({"a": [1.0], "b": np.ones(1, np.float32)}), 2.0**-19),
        (torch.ones(1, 2, dtype=torch.float16), 2.0**-9),
        (torch.ones(1, 2, dtype=torch.bfloat16), 2.0**-6),
    ],
)
def test_precision_is_that_of_the_type(values, precision):
    assert precision_of(values) == precision


def test_a_critic_may_give_a_bfloat16_tensor_with_a_gradient():
    critic = Altered(PROBLEM.model, lambda scores: torch.tensor(scores, requires_grad=True).bfloat16())
    assert PROBLEM.precision(critic) == 2.0**-6
    assert 0 < PROBLEM.excess_cross_entropy(critic).value < 1e-4


def test_a_precision_that_is_no_number_is_refused():
    critic = Matches(1)
    critic.odds_precision = "float32"
    with pytest.raises(ValueError, match="odds_precision must be"):
        PROBLEM.best_linear_risk(LANDMARKS, critic)


@pytest.mark.parametrize("seed", range(3))
def test_no_best_readout_is_worse_than_predicting_zero(seed):
    model = LDA(topicsim.block_topics(20, 40), 0.1)
    problem = Problem(model, (30, 30), Label(np.linspace(-1, 1, 20)), n_samples=1000, seed=seed)
    found, zero = problem.best_linear_risk(problem.sample(64, seed=seed).z), problem.monte_carlo().risk_of_zero(True)
    assert found.value <= zero.value
    assert found.interval()[1] < 2 * zero.value


def test_a_fit_in_blocks_is_the_fit_in_one(monkeypatch):
    monkeypatch.setattr(readout, "_BYTES_IN_MEMORY", 1000)  # so that the blocks go through a file
    rng = np.random.default_rng(0)
    features, target, mass = rng.standard_normal((200, 5)) * 10.0 ** np.arange(5), rng.random(200), rng.random(200)
    whole, parts = (
        readout.fit_ridge_loo(np.array_split(features, n), target, readout.Precision(ROUNDOFF), mass) for n in (1, 70)
    )
    plain = np.linalg.lstsq(np.sqrt(mass)[:, None] * features, np.sqrt(mass) * target)[0]
    assert parts[0] == pytest.approx(whole[0])
    assert parts[1] == pytest.approx(target - features @ plain)


def test_a_critic_scores_a_block_of_the_sample_at_a_time():
    problem, sizes = topicsim.task("single-20"), []
    critic = Altered(problem.model, lambda scores: sizes.append(scores.size) or scores)
    landmarks = problem.sample(256, seed=1).z
    problem.best_linear_risk(landmarks, critic)
    problem.plug_in_risk(landmarks, critic)
    assert max(sizes) < problem.n_samples * 256 / 2


def test_repeated_landmarks_count_once_in_a_fit_and_every_time_in_the_plug_in_readout():
    table, columns = PROBLEM.table(), np.array([3, 3, 3, 40, 90] * 20_000)
    features = table.odds()[:, columns[:5]]
    for population, landmarks in ((table, columns), (PROBLEM, table.z_views[columns])):
        assert population.best_linear_risk(landmarks).value == pytest.approx(table.linear_fit(features).risk)
        plug_in = table.risk(features @ table.f_z[columns[:5]] / 5)
        assert population.plug_in_risk(landmarks).value == pytest.approx(plug_in)


@pytest.mark.parametrize("max_cells", [10**7, 0])
def test_the_log_odds_against_a_word_that_all_topics_use_alike_predict_nothing(max_cells):
    model = SingleTopic([[0.6, 0.2, 0.15, 0.05], [0.1, 0.5, 0.15, 0.25], [0.05, 0.1, 0.15, 0.7]], [0.7, 0.25, 0.05])
    problem = Problem(model, (3, 1), Label([1, -1, 3]), max_cells=max_cells, n_samples=2000)
    zero = problem.risk(lambda x: np.zeros(x.shape[0]))
    assert problem.best_linear_risk([[0, 0, 1, 0]], features="log").value == pytest.approx(zero.value)
    with_it, without = (problem.best_linear_risk(np.eye(4, dtype=int)[rows], features="log") for rows in ([0, 2], [0]))
    assert with_it.value == pytest.approx(without.value)


@pytest.mark.parametrize("dependence", [0, 1e-7])
def test_the_round_off_in_log_odds_near_0_is_not_fitted(dependence):
    rng = np.random.default_rng(0)
    # Rows 0 and 1 have the same odds against every z, and only the label tells them apart.
    tilt = 1 + dependence * rng.standard_normal((3, 9))[[0, 0, 1, 2]]
    joint = np.outer([0.1, 0.3, 0.4, 0.2], rng.dirichlet(np.ones(9))) * tilt
    table = Table(joint / joint.sum(), np.outer([3, -1, 0, 0], np.ones(9)))
    zero = table.risk(np.zeros(4))
    assert table.best_linear_risk(np.arange(9), features="log").value == pytest.approx(zero)
    assert table.compare().draws("log").risks(3, 16, rng).best == pytest.approx(zero)
