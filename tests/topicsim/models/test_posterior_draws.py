"""Draws of θ given a document have the exact posterior's moments."""

import numpy as np
import pytest

from topicsim import LDA, PointPrior, SingleTopic, block_topics, dirichlet_topics, separated_topics

DENSE, HOME, ALPHA = dirichlet_topics(3, 4, seed=0), separated_topics(3, 4, 0.5), [0.1, 0.5, 2]
MODELS = {
    "single": SingleTopic(DENSE, [0.2, 0.3, 0.5]),
    "points": PointPrior(DENSE, dirichlet_topics(5, 3, seed=1), [0.1, 0, 0.2, 0.3, 0.4]),
    "lattice": LDA(DENSE, ALPHA, route="lattice"),
    "subsets": LDA(DENSE, ALPHA, route="subsets"),
    "home": LDA(HOME, ALPHA, route="home"),
}


@pytest.mark.parametrize("name", MODELS)
def test_draws_have_the_posterior_moments(name):
    model, docs, n = MODELS[name], np.array([[2, 0, 1, 3], [0, 0, 0, 0], [0, 2, 0, 0]]), 20_000
    theta = model.sample_posterior(np.tile(docs, (n, 1)), seed=0).reshape(n, 3, 1, 3)
    for order in (1,) if name == "single" else (1, 2):
        values = (theta ** model.exponents(order)).prod(axis=3)
        assert (abs(values.mean(axis=0) - model.posterior(docs, order)) <= 4.5 * values.std(axis=0) / n**0.5).all()


def test_draws_in_logarithms_have_the_posterior_mean(monkeypatch):
    monkeypatch.setattr("topicsim.lda.routes._LONGEST_TRIED_PLAIN", 0)
    doc, n = [[9, 3, 12, 5]], 5000
    theta, wanted = (
        MODELS["home"].sample_posterior(doc * n, seed=0),
        LDA(HOME, ALPHA, route="lattice").posterior_mean(doc),
    )
    assert (abs(theta.mean(axis=0) - wanted) <= 4.5 * theta.std(axis=0) / n**0.5).all()


@pytest.mark.parametrize("name", MODELS)
def test_a_seed_repeats_and_no_documents_give_no_draws(name):
    model, docs = MODELS[name], [[1, 2, 0, 1]] * 50
    assert (model.sample_posterior(docs, seed=3) == model.sample_posterior(docs, seed=3)).all()
    assert model.sample_posterior(np.zeros((0, 4))).shape == (0, 3)


@pytest.mark.parametrize("family", [SingleTopic, LDA])
def test_an_impossible_document_is_refused(family):
    topics = np.pad(block_topics(2, 2), [(0, 0), (0, 1)])
    with pytest.raises(ValueError, match="row 1 has probability 0"):
        family(topics, [0.5, 0.5]).sample_posterior([[1, 0, 0], [0, 0, 1]])
