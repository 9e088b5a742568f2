import math
import tracemalloc
from itertools import product

import numpy as np
import pytest
from scipy import stats

import topicsim
from topicsim import LDA, PointPrior, Poisson, SingleTopic

TOPICS = [[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]]
LEVEL = 1e-4


def bags(length):
    return [bag for bag in product(range(length + 1), repeat=3) if sum(bag) == length]


def fit_of(model, x, z):
    """The chi-squared p-value of sampled pairs of bags, against the model's exact probabilities."""
    cells = list(product(bags(2), bags(3)))
    orderings = [2 * 6 / math.prod(map(math.factorial, a + b)) for a, b in cells]
    expected = np.exp(model.log_prob([np.add(a, b) for a, b in cells])) * orderings
    drawn = np.hstack([x, z])
    observed = [(drawn == a + b).all(axis=1).sum() for a, b in cells]
    return stats.chisquare(observed, expected * len(drawn)).pvalue


@pytest.fixture(params=["single", "lda", "points"])
def model(request):
    if request.param == "points":
        return PointPrior(TOPICS, [[1, 0], [0.6, 0.4], [0.1, 0.9]], [0.2, 0.3, 0.5])
    return SingleTopic(TOPICS, [0.3, 0.7]) if request.param == "single" else LDA(TOPICS, [0.3, 0.9])


@pytest.mark.parametrize("batch", [40, 20_000])
def test_pairs_of_views_have_the_exact_probabilities(model, batch):
    rng = np.random.default_rng(0)
    corpora = [model.sample(batch, (2, 3), rng) for _ in range(20_000 // batch)]
    x, z = (np.vstack([getattr(corpus, view).toarray() for corpus in corpora]) for view in "xz")
    assert fit_of(model, x, z) > LEVEL
    # The same test catches views that do not share θ.
    assert fit_of(model, x, np.roll(z, 1, axis=0)) < LEVEL


def test_theta_is_the_one_that_made_the_words(model):
    corpus = model.sample(200, (5000, 0), seed=0)
    # Hoeffding: a frequency is this far out with probability 2e^-25.
    assert np.abs(corpus.x.toarray() / 5000 - corpus.theta @ model.topics).max() < 0.05


def test_poisson_lengths_are_independent_of_each_other_and_of_theta(model):
    corpus = model.sample(20_000, (Poisson(6), Poisson(2)), seed=0)
    x_lengths, z_lengths = corpus.x.sum(axis=1), corpus.z.sum(axis=1)
    expected = [*stats.poisson.pmf(range(6), 2), stats.poisson.sf(5, 2)]
    assert stats.chisquare(np.bincount(np.minimum(z_lengths, 6)), np.multiply(expected, 20_000)).pvalue > LEVEL
    assert stats.ttest_1samp(x_lengths, 6).pvalue > LEVEL
    assert stats.pearsonr(x_lengths, z_lengths).pvalue > LEVEL
    assert stats.pearsonr(x_lengths, corpus.theta[:, 0]).pvalue > LEVEL


def test_theta_is_dirichlet():
    theta = LDA(np.eye(3), [0.2, 1.0, 3.0]).sample(5000, (1, 1), seed=0).theta
    assert stats.kstest(theta[:, 0], stats.beta(0.2, 4.0).cdf).pvalue > LEVEL


def test_tiny_alpha_draws_corners():
    theta = LDA(np.eye(4), 1e-4).sample(10_000, (1, 1), seed=0).theta
    np.testing.assert_allclose(theta.sum(axis=1), 1)
    assert (theta.max(axis=1) > 0.99).mean() > 0.99
    assert theta.max(axis=1).min() > 0.3
    assert stats.chisquare(np.bincount(theta.argmax(axis=1))).pvalue > LEVEL


def test_a_float32_topic_is_accepted_and_its_zero_is_never_drawn():
    corpus = SingleTopic(np.array([[0.6, 0.4, 0]], dtype=np.float32)).sample(1000, (1000, 0), seed=0)
    assert corpus.x.sum(axis=0)[2] == 0


def test_the_seed_fixes_the_corpus(model):
    first, again, other = (model.sample(50, (Poisson(4), 3), seed).x.toarray() for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).any()


def test_a_seed_gives_the_documents_of_the_first_release():
    corpus = LDA(TOPICS, [0.3, 0.9]).sample(3, (1_500_000, Poisson(9)), seed=0)
    assert corpus.x.toarray().tolist() == [[150237, 449304, 900459], [158522, 448678, 892800], [150273, 449906, 899821]]
    assert corpus.z.toarray().tolist() == [[1, 4, 4], [1, 3, 5], [0, 2, 10]]


@pytest.mark.parametrize("bits", [np.random.PCG64, np.random.MT19937])
@pytest.mark.parametrize("block", [7, 40, 300])
def test_the_size_of_a_block_changes_no_document_and_no_later_number(model, block, bits, monkeypatch):
    def draw():
        rng = np.random.Generator(bits(0))
        corpus = model.sample(60, (Poisson(30), Poisson(1)), rng)
        assert corpus.x.has_canonical_format
        return corpus.x.toarray().tolist(), corpus.z.toarray().tolist(), rng.random()

    at_once = draw()
    monkeypatch.setattr("topicsim.models.documents._TOKENS_AT_ONCE", block)
    assert draw() == at_once


@pytest.mark.parametrize(("n_docs", "length"), [(400, 5000), (1, 2_000_000)])
def test_only_a_block_of_the_words_is_held(n_docs, length, monkeypatch):
    monkeypatch.setattr("topicsim.models.documents._TOKENS_AT_ONCE", 2**14)
    model = LDA(TOPICS, 0.5)
    model.sample(1, (1, 1))
    tracemalloc.start()
    model.sample(n_docs, (length, 0), seed=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < n_docs * length  # a word takes 8 bytes


@pytest.mark.parametrize(
    ("arguments", "message"),
    [((-1, (2, 2)), "n_docs"), ((5, 4), "pair"), ((5, (2, 1.5)), "lengths"), ((5, (2, 2), -1), "seed")],
)
def test_bad_arguments(model, arguments, message):
    with pytest.raises(ValueError, match=message):
        model.sample(*arguments)


def test_topic_generators():
    sparse, flat = (topicsim.dirichlet_topics(3, 50, concentration, seed=0) for concentration in (1e-5, 1e5))
    assert sparse.max(axis=1).min() > 0.9
    np.testing.assert_allclose(flat, 1 / 50, rtol=0.02)
    anchored = topicsim.anchor_topics(3, 10, anchor_probability=0.2, seed=0)
    np.testing.assert_array_equal(anchored[:, :3], 0.2 * np.eye(3))
    np.testing.assert_allclose(topicsim.separated_topics(2, 4, 0.6), [[0.4, 0.4, 0.1, 0.1], [0.1, 0.1, 0.4, 0.4]])
    assert ((topicsim.block_topics(3, 11) > 0).sum(axis=0) == 1).all()
    for topics in (sparse, flat, anchored, topicsim.separated_topics(3, 7, 0.3)):
        np.testing.assert_allclose(topics.sum(axis=1), 1)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: topicsim.block_topics(4, 3), "too small"),
        (lambda: topicsim.separated_topics(2, 4, 1.1), "separation"),
        (lambda: topicsim.dirichlet_topics(2, 4, 0), "concentration"),
        (lambda: topicsim.anchor_topics(2, 4, 0), "anchor_probability"),
        (lambda: Poisson(-1), "Poisson mean"),
    ],
)
def test_bad_generator_settings(build, message):
    with pytest.raises(ValueError, match=message):
        build()
