"""The default critic chooses its form, rank and views by the held-out loss, and learns from random weights."""

import numpy as np
import pytest
import torch
from scipy import sparse

import topicsim
from contrastive import OddsEstimator
from contrastive.networks import Bags, SoftCounts


def share_of_gap(problem, critic):
    """Δ as a share of that of ĝ = 1."""
    return problem.excess_cross_entropy(critic).value / (np.log(2) - problem.bayes_cross_entropy().value)


@pytest.mark.slow
def test_the_default_is_near_the_truth_on_a_small_problem(family):
    topics = topicsim.dirichlet_topics(4, 50, concentration=1.0, seed=0)
    problem = topicsim.Problem(topicsim.LDA(topics, 0.3) if family == "lda" else topicsim.SingleTopic(topics), (5, 5))
    corpus = problem.sample(20_000, seed=0)
    critic, blind = OddsEstimator(random_state=0).fit(corpus.x, corpus.z), topicsim.SingleTopic([[1 / 50] * 50])
    ours, guess = (problem.resampled(0.2, np.random.default_rng(0)).excess_cross_entropy(c) for c in (critic, blind))
    assert ours.value < {"single": 0.02, "lda": 0.08}[family] * guess.value


@pytest.mark.slow
def test_the_loss_alone_finds_more_topics_than_the_first_rank_holds():
    model = topicsim.SingleTopic(topicsim.separated_topics(24, 240, 0.9))
    corpus = model.sample(5000, (3, 3), seed=0)
    critic = OddsEstimator(start_from_counts=False, random_state=0).fit(corpus.x, corpus.z)
    assert (critic.architecture_, critic.start_) == ("mixture", None)
    assert critic.rank_ >= 24
    assert share_of_gap(topicsim.Problem(model, (3, 3), n_samples=1000), critic) < 0.03
    views = np.vstack([np.eye(240), 100 * np.eye(240)])
    assert critic.odds(views, views).max() <= critic.odds_bound() < 11 * critic.rank_


@pytest.mark.slow
def test_one_critic_for_lda_scores_full_views_and_single_words():
    model = topicsim.LDA(topicsim.separated_topics(6, 60, 0.8), np.linspace(0.1, 0.4, 6))
    corpus = model.sample(2000, (topicsim.Poisson(15), topicsim.Poisson(15)), seed=0)
    critic = OddsEstimator(rank=8, max_epochs=8, random_state=0).fit(corpus.x, corpus.z)
    assert (critic.architecture_, critic.odds_bound(), critic.weights_) == ("counts", np.inf, None)
    for lengths in [(15, 15), (15, 1), (3, 6)]:
        assert share_of_gap(topicsim.Problem(model, lengths, n_samples=500), critic) < 0.1
    np.testing.assert_allclose(critic.transform(corpus.x).sum(axis=1), 1)
    long = model.sample(100, (40, 40), seed=1)
    assert np.linalg.matrix_rank(critic.log_odds(long.x, long.z), tol=1e-8) <= 4 * critic.rank_ + 2


@pytest.mark.parametrize("start_from_counts", [False, True])
def test_the_views_of_an_asymmetric_table_are_not_cut_afresh(start_from_counts):
    # z tends to be the word after x, and never the reverse. Cutting afresh would make the two alike.
    joint = (np.ones((4, 5)) + 8 * np.eye(4, 5, 1)) / 52
    table = topicsim.Table(joint, np.zeros((4, 5)))
    corpus = table.sample(2000, seed=0)
    chosen, cut = (
        OddsEstimator(resplit=resplit, start_from_counts=start_from_counts, random_state=0).fit(corpus.x, corpus.z)
        for resplit in (None, True)
    )
    assert share_of_gap(table, chosen) < 0.05 < 0.3 < share_of_gap(table, cut)


def test_a_table_of_full_rank_gets_a_component_for_each_view():
    joint = np.ones((24, 24)) + 100 * np.eye(24)
    table = topicsim.Table(joint / joint.sum(), np.zeros((24, 24)))
    corpus = table.sample(5000, seed=0)
    critic = OddsEstimator("mixture", resplit=True, random_state=0).fit(corpus.x, corpus.z)
    assert critic.rank_ == 32
    assert share_of_gap(table, critic) < 0.05


def test_soft_counts_do_not_depend_on_how_many_views_are_read_at_once():
    docs = sparse.csr_array(np.random.default_rng(0).poisson(1.0, (70, 1000)))
    critic = OddsEstimator("counts", max_epochs=0, random_state=0).fit(docs)
    np.testing.assert_allclose(critic.transform(docs)[-5:], critic.transform(docs[-5:]), rtol=1e-12)
    np.testing.assert_allclose(critic.transform(np.zeros((2, 1000), int)), 1 / 16)


def test_the_gradient_of_soft_counts_is_that_of_finite_differences():
    network = SoftCounts(4, 3).double()
    bags = Bags.of(sparse.csr_array([[2, 0, 1, 5], [0, 0, 0, 0], [0, 1, 0, 0]]), torch.device("cpu"))
    network.table.data = torch.tensor(np.random.default_rng(0).standard_normal((4, 3)))
    assert torch.autograd.gradcheck(lambda *_: network.soft_counts(bags), (network.table, network.log_alpha))


def test_the_rate_has_fallen_by_the_time_that_patience_runs_out(monkeypatch):
    monkeypatch.setattr("contrastive.selection._LAST_EPOCHS", (80, 80))
    monkeypatch.setattr("contrastive.selection.GAIN_BY_LUCK", 0.0)
    corpus = topicsim.SingleTopic(topicsim.separated_topics(3, 6, 0.8)).sample(300, (3, 3), seed=0)
    critic = OddsEstimator("mixture", 3, resplit=True, start_from_counts=False, random_state=0).fit(corpus.x, corpus.z)
    best, last = critic.history_[critic.best_epoch_], critic.history_[-1]
    assert last["epoch"] - best["epoch"] == critic.patience
    assert last["learning_rate"] < best["learning_rate"] / 10
