"""Landmarks with a length of their own, their unbiased weights, and the self-odds."""

import numpy as np
import pytest

from topicsim import LDA, Label, Problem, SingleTopic, Table, dirichlet_topics, task
from topicsim.combinatorics import compositions, log_multinomial
from topicsim.models import dirichlet
from topicsim.population import self_odds
from topicsim.population.unbiased import NoUnbiasedWeights, with_unbiased_weights

TOPICS = dirichlet_topics(3, 5, 0.5, seed=0)
LINEAR, QUADRATIC = Label([1, -2, 0.5]), Label([1, 0, -1], quadratic=[[2, 1, 0], [0, -1, 3], [0, 0, 1]])


def dense(label, lengths=(4, 4), **settings):
    return Problem(LDA(TOPICS, [0.3, 0.5, 0.2]), lengths, label, **settings)


def covers(estimate, value):
    low, high = estimate.interval(0.999)
    return not estimate.exact and low <= value <= high


@pytest.mark.parametrize(("label", "length"), [(LINEAR, 1), (LINEAR, 3), (QUADRATIC, 2), (QUADRATIC, 3)])
def test_the_weights_have_the_label_as_their_mean_at_every_theta(label, length):
    landmarks = compositions(length, 5)
    weights = with_unbiased_weights(dense(label), length).f_z(landmarks)
    for theta in np.random.default_rng(0).dirichlet(np.ones(3), 5):
        chances = np.exp(log_multinomial(landmarks) + landmarks @ np.log(theta @ TOPICS))
        value = theta @ label.topic + (0 if label.quadratic is None else theta @ label.quadratic @ theta)
        assert chances @ weights == pytest.approx(value, abs=1e-11)


@pytest.mark.parametrize(
    ("problem", "length", "cause"),
    [
        (dense(QUADRATIC), 1, "2 words or more"),
        (dense(Label([1, 0, 0], word=np.arange(5), x_weight=1)), 1, "θ alone"),
        (Problem(SingleTopic([*TOPICS[:2], TOPICS[:2].mean(axis=0)]), (2, 2), LINEAR), 1, "rank 2"),
    ],
)
def test_where_there_are_no_weights_the_cause_is_named(problem, length, cause):
    with pytest.raises(NoUnbiasedWeights, match=cause):
        with_unbiased_weights(problem, length)


@pytest.mark.parametrize(("label", "length"), [(LINEAR, 1), (QUADRATIC, 2)])
def test_every_landmark_of_the_labels_degree_together_attains_eps_x(label, length):
    problem, landmarks = dense(label), compositions(length, 5)
    assert problem.best_linear_risk(landmarks).value == pytest.approx(problem.eps_x().value, rel=1e-8)
    assert covers(dense(label, max_cells=0).best_linear_risk(landmarks), problem.eps_x().value)


def test_one_word_cannot_give_a_quadratic_label():
    problem = Problem(LDA(np.eye(3), 0.3), (4, 4), Label([0, 0, 0], quadratic=np.eye(3)))
    # By symmetry no linear function of θ tells anything of Σθ².
    assert problem.best_linear_risk(np.eye(3)).value == pytest.approx(problem.label_variance().value)


@pytest.mark.parametrize("features", ["odds", "log"])
def test_the_risk_of_given_landmarks_is_that_of_least_squares_over_every_view(features):
    problem = dense(QUADRATIC)
    landmarks, x = problem.landmarks(3, length=2, seed=0), compositions(4, 5)
    assert (landmarks.sum(axis=1) == 2).all()
    logs, roots = problem.model.log_odds(x, landmarks), np.exp((log_multinomial(x) + problem.model.log_prob(x)) / 2)
    design, target = (logs if features == "log" else np.exp(logs)) * roots[:, None], problem.f_x(x) * roots
    risk = problem.eps_x().value + np.sum((design @ np.linalg.lstsq(design, target)[0] - target) ** 2)
    assert problem.best_linear_risk(landmarks, features=features).value == pytest.approx(risk, rel=1e-8)
    assert covers(dense(QUADRATIC, max_cells=0).best_linear_risk(landmarks, features=features), risk)


@pytest.mark.parametrize("label", [LINEAR, QUADRATIC])
def test_the_self_odds_by_partitions_are_those_of_every_view(label, monkeypatch):
    problem = Problem(LDA(0.7 * np.eye(3).repeat(2, axis=1) / 2 + 0.3 / 6, 0.2), (5, 5), label)
    summed = self_odds.self_odds_moment(problem)
    table = problem.table()
    assert summed.exact
    assert table.p_x @ table.odds() ** 2 @ (table.p_z * table.f_z**2) < summed.value
    monkeypatch.setattr(self_odds, "few_views", lambda *_: None)
    found = self_odds.self_odds_moment(problem)
    assert covers(found, summed.value)
    assert found.stderr < 0.03 * summed.value


@pytest.mark.parametrize(("alpha", "is_weighted"), [(0.4, False), ([1, 1, 1e-4], True), (1e-3, True)])
def test_against_one_word_a_sample_is_weighted_only_if_some_documents_are_rare(alpha, is_weighted):
    exact, sampled = (Problem(LDA(TOPICS, alpha), (6, 1), LINEAR, max_cells=cells) for cells in (10**7, 0))
    assert (np.ptp(sampled.monte_carlo().pairs.weights) > 0) == is_weighted
    assert covers(sampled.landmark_variance(), exact.landmark_variance().value)
    assert covers(sampled.eps_x(), exact.eps_x().value)


def test_the_self_odds_give_sigma_an_upper_limit_at_20_topics():
    problem = task("lda-20")
    problem.n_samples = 2000
    low, high = problem.landmark_variance().interval()
    assert 1e3 < low < high < 4e5  # G·E[f_Z²] is over 1e14


def test_the_mean_square_of_a_form_is_that_of_a_sample():
    alpha, form = np.array([0.3, 1.5, 0.7]), np.asarray(QUADRATIC.quadratic)
    theta = np.random.default_rng(0).dirichlet(alpha, 400_000)
    squares = ((theta @ form) * theta).sum(axis=1) ** 2
    assert dirichlet.mean_square(alpha, form) == pytest.approx(squares.mean(), abs=4 * squares.std() / 400_000**0.5)


def test_a_tables_sample_has_its_joint_law():
    joint = np.array([[0.3, 0.0, 0.1], [0.05, 0.25, 0.3]])
    docs = Table(joint, np.arange(6.0).reshape(2, 3)).sample(40_000, seed=0)
    assert (docs.x.T @ docs.z).toarray()[:2] / 40_000 == pytest.approx(joint, abs=4 * 0.5 / 200)
    assert (docs.y == docs.x @ [0, 3, 0] + docs.z @ [0, 1, 2]).all()
