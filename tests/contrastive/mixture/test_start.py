"""The start from the counts, and what a fitted critic says of itself."""

import warnings

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

import topicsim
from contrastive import OddsEstimator
from contrastive.mixture.start import fitted_mixtures, spectral_coordinates

MODEL = topicsim.SingleTopic(topicsim.dirichlet_topics(5, 300, 0.1, seed=0))
CORPUS = MODEL.sample(2000, (4, 4), seed=0)
X, Z = CORPUS.x[:50], CORPUS.z[:50]
SETTINGS = {"architecture": "mixture", "rank": 8, "resplit": False, "max_epochs": 4, "random_state": 0}


def fit(**settings):
    return OddsEstimator(**SETTINGS | settings).fit(CORPUS.x, CORPUS.z)


@pytest.fixture(scope="module")
def critic():
    return fit(checkpoint_every=1)


def test_the_start_is_near_the_truth_and_training_keeps_it_on_held_out_pairs(critic):
    problem = topicsim.Problem(MODEL, (4, 4), n_samples=2000)
    untrained, start, final = (
        problem.excess_cross_entropy(each).value for each in (critic.checkpoint(0), critic.start_, critic)
    )
    assert max(start, final) < untrained / 20
    losses = [epoch["validation_loss"] for epoch in critic.history_]
    assert losses[critic.best_epoch_] <= losses[1] < losses[0]
    for same in (critic.checkpoint(1), fit(max_epochs=1)):
        np.testing.assert_array_equal(same.log_odds(X, Z), critic.start_.log_odds(X, Z))


def test_the_untrained_control_has_no_start(critic):
    without = fit(start_from_counts=False, checkpoint_every=1)
    for control in (fit(max_epochs=0), without.checkpoint(0)):
        np.testing.assert_array_equal(control.log_odds(X, Z), critic.checkpoint(0).log_odds(X, Z))
        assert control.start_ is None
    assert without.start_ is critic.checkpoint(0).start_ is None
    assert without.history_[1]["validation_loss"] > critic.history_[1]["validation_loss"]


def test_views_with_different_words_get_a_start_of_their_own():
    x, z = np.hstack([CORPUS.x.toarray(), 0 * CORPUS.x.toarray()]), CORPUS.z.toarray()
    z = np.hstack([0 * z, z])
    critic = OddsEstimator(rank=8, max_epochs=1, random_state=0).fit(x, z)
    topics = CORPUS.theta[:50].argmax(axis=1)
    assert ((critic.log_odds(x[:50], z[:50]) > 0) == (topics[:, None] == topics)).mean() > 0.95


@pytest.mark.parametrize(("ratio", "found"), [(1, 30), (30, 40)])
def test_rare_topics_that_fade_into_the_noise_are_not_taken_for_fewer_topics(ratio, found):
    prior = np.geomspace(1, ratio, 30)
    model = topicsim.SingleTopic(topicsim.dirichlet_topics(30, 5000, 0.1, seed=0), prior / prior.sum())
    docs = model.sample(18_000, (6, 0), seed=0).x
    assert spectral_coordinates(docs, np.random.default_rng(0), 8).shape[1] == found


def test_no_component_of_the_start_spells_out_a_document():
    corpus = topicsim.LDA(topicsim.dirichlet_topics(5, 2000, 0.1, 0), 0.3).sample(40, (80, 0), seed=0)
    rng, present = np.random.default_rng(0), corpus.x.toarray() > 0
    mixtures = list(fitted_mixtures(corpus.x, 32, rng))
    assert mixtures
    for mixture in mixtures:
        rates = mixture.rates()
        for column in (rates / np.exp(np.log(rates).mean(axis=1, keepdims=True))).T:  # as the critic's weights are
            top = np.argsort(-column)
            assert max(words[top[: words.sum()]].mean() for words in present) < 0.8


@pytest.mark.parametrize("loss", ["logistic", "spectral", "infonce"])
def test_a_mixtures_odds_are_its_factors_product_and_reach_no_higher_than_its_bound(loss):
    critic = fit(loss=loss, rank=5, max_epochs=2)  # spare components share a topic's weight, and loosen the bound
    views = np.vstack([X.toarray(), np.zeros(300), np.eye(300), 1000 * np.eye(300)])
    odds = critic.odds(views, views)
    np.testing.assert_allclose(critic.transform(views) @ critic.transform_z(views).T, odds, rtol=1e-9, atol=1e-200)
    assert critic.odds_bound() / 2 < odds.max() <= critic.odds_bound()
    assert critic.weights_.sum() == pytest.approx(1)


def test_towers_have_factors_and_no_bound():
    critic = fit(architecture="towers", max_epochs=2)
    np.testing.assert_allclose(critic.transform(X) @ critic.transform_z(Z).T, critic.log_odds(X, Z), atol=1e-12)
    assert (critic.odds_bound(), critic.weights_, critic.start_) == (np.inf, None, None)


@pytest.mark.parametrize(("architecture", "kept"), [("towers", "the untrained one"), ("mixture", "its start")])
def test_training_that_diverges_says_so(architecture, kept):
    with pytest.warns(ConvergenceWarning, match=f"{kept}.*learning_rate"):
        fit(architecture=architecture, learning_rate=100.0, max_epochs=2)


@pytest.mark.parametrize("settings", [{}, {"max_epochs": 0}, {"max_epochs": 1}, {"architecture": "towers"}])
def test_training_that_works_is_silent(settings):
    with warnings.catch_warnings(action="error"):
        fit(**settings)
