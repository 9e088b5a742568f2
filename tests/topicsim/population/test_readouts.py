"""Best linear risks: the precision of their features, their ceiling, and their fit in blocks."""

import numpy as np
import pandas as pd
import pytest
import torch

import topicsim
from tests.doubles import Altered, Matches
from topicsim import LDA, Label, Problem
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
    whole, parts = (readout.fit_ridge_loo(np.array_split(features, n), target, ROUNDOFF, mass) for n in (1, 70))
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
