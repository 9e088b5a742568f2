import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import topicsim
from tests import oracles
from tests.topicsim.strategies import models
from topicsim import LDA, PointPrior, Poisson, SingleTopic, counts

OVERLAPPING = [[0.5, 0.5, 0], [0, 0.5, 0.5]]
SMALL = [[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]]
DENSE = LDA(topicsim.dirichlet_topics(20, 20, seed=0), 1)


@pytest.fixture(params=["single", "lda", "points"])
def model(request):
    return {
        "single": SingleTopic(SMALL, [0.25, 0.75]),
        "lda": LDA(SMALL, [0.5, 1.5]),
        "points": PointPrior(SMALL, [[0.7, 0.3], [0.1, 0.9]], [0.25, 0.75]),
    }[request.param]


def brute_force(model, docs, exponent=None):
    words = np.repeat(np.arange(model.vocab_size), docs.toarray()[0]).tolist()
    if isinstance(model, LDA):
        return oracles.lda_moment(model.topics.tolist(), model.alpha.tolist(), words, exponent)
    if isinstance(model, PointPrior):
        return oracles.point_moment(
            model.topics.tolist(), model.points.tolist(), model.weights.tolist(), words, exponent
        )
    return oracles.single_moment(model.topics.tolist(), model.prior.tolist(), words, exponent)


@given(models(), st.integers(0, 3), st.integers(0, 3), st.integers(0, 1000))
def test_agrees_with_brute_force(model, x_length, z_length, seed):
    x, z = model.sample(1, (x_length, 0), seed).x, model.sample(1, (0, z_length), seed + 1).z
    p_x, p_z, p_both = (brute_force(model, docs) for docs in (x, z, x + z))
    assert model.log_prob(x)[0] == pytest.approx(float(mpmath.log(p_x)), abs=1e-12)
    assert model.log_odds(x, z)[0, 0] == pytest.approx(float(mpmath.log(p_both / p_x / p_z)), abs=1e-12)
    for order, found in ((1, model.posterior_mean(x)), (2, model.posterior(x, 2))):
        wanted = [float(brute_force(model, x, a) / p_x) for a in model.exponents(order).tolist()]
        np.testing.assert_allclose(found[0], wanted, rtol=1e-12)


@given(models(), st.integers(0, 1000))
def test_three_routes_to_the_odds_agree_on_mixed_lengths(model, seed):
    corpus = model.sample(12, (Poisson(3), Poisson(2)), seed)
    order = int(corpus.z.sum(axis=1).max()) + 1
    factored = model.posterior(corpus.x, order) @ model.likelihood(corpus.z, order).T / np.exp(model.log_prob(corpus.z))
    rows, columns = np.divmod(np.arange(144), 12)
    joined = model.paired_log_odds(corpus.x[rows], corpus.z[columns]).reshape(12, 12)
    np.testing.assert_allclose(np.exp(joined), factored, rtol=1e-11)
    np.testing.assert_allclose(model.log_odds(corpus.x, corpus.z), joined, rtol=0, atol=1e-11)


@given(models(), st.integers(0, 1000))
def test_relabelling_topics_and_words_and_swapping_views_changes_nothing(model, seed):
    rng = np.random.default_rng(seed)
    topic_order, word_order = rng.permutation(model.n_topics), rng.permutation(model.vocab_size)
    if isinstance(model, PointPrior):
        prior = model.points[:, topic_order], model.weights
    else:
        prior = ((model.alpha if isinstance(model, LDA) else model.prior)[topic_order],)
    other = type(model)(model.topics[topic_order][:, word_order], *prior)
    corpus = model.sample(5, (4, 2), rng)
    swapped = other.log_odds(corpus.z[:, word_order], corpus.x[:, word_order]).T
    np.testing.assert_allclose(swapped, model.log_odds(corpus.x, corpus.z), rtol=0, atol=1e-11)


def test_likelihood_is_the_polynomial_in_theta():
    model, theta = LDA(SMALL, 1.0), np.array([0.3, 0.7])
    value = model.likelihood(counts([[0, 2]], 3), order=4) @ (theta ** model.exponents(4)).prod(axis=1)
    assert value == pytest.approx([(0.21 + 0.07) * (0.03 + 0.42)])


def test_true_zeros_stay_zeros():
    model = SingleTopic(OVERLAPPING)
    assert np.exp(model.log_prob(counts([[0, 1]], 3))) == pytest.approx([0.125])
    assert model.posterior(counts([[0, 1]], 3)).tolist() == [[1, 0]]
    assert model.log_odds(counts([[0]], 3), counts([[0], [2]], 3))[0] == pytest.approx([np.log(2), -np.inf])
    assert model.log_prob(counts([[0, 2]], 3)).tolist() == [-np.inf]


@pytest.mark.parametrize(
    "model",
    [
        SingleTopic(OVERLAPPING),
        LDA([[0.5, 0.5, 0], [0.2, 0.8, 0]], 1.0),
        PointPrior(OVERLAPPING, [[1, 0], [0, 1], [0.5, 0.5]], [0.5, 0.5, 0]),
    ],
)
def test_an_impossible_document_has_no_posterior(model):
    docs = counts([[1], [1, 1, 1], [0, 2]], 3)
    assert model.log_prob(docs)[2] == -np.inf
    for ask, name in (
        (model.posterior_mean, "x"),
        (lambda d: model.posterior(d, 2), "x"),
        (lambda d: model.log_odds(d, docs[:1]), "x"),
        (lambda d: model.log_odds(docs[:1], d), "z"),
        (lambda d: model.paired_log_odds(docs[[0, 0, 0]], d), "z"),
    ):
        with pytest.raises(ValueError, match=f"{name}: row 2 has probability 0"):
            ask(docs)


def test_a_long_single_topic_document():
    model = SingleTopic([[0.6, 0.4], [0.4, 0.6]])
    assert model.posterior([[1001, 1000]])[0] == pytest.approx([0.6, 0.4], rel=1e-10)
    assert model.log_prob([[1001, 1000]])[0] == pytest.approx(-1427.8095, abs=5e-5)


def test_odds_far_under_the_smallest_float_keep_their_logarithm():
    model = SingleTopic([[0.9, 0.1], [0.1, 0.9]])
    assert model.log_odds([[2000, 0]], [[0, 2000]])[0, 0] == pytest.approx(np.log(4) - 2000 * np.log(9))


def test_a_long_lda_document_in_two_runs_matches_its_integral():
    # Under a flat prior, P = ∫ p^1000 (1 − p)^1000 dθ with p = 0.1 + 0.8θ: an incomplete beta function.
    model = LDA([[0.9, 0.1], [0.1, 0.9]], 1.0)
    both, one = (mpmath.log(mpmath.betainc(1001, n + 1, 0.1, 0.9) / 0.8) for n in (1000, 0))
    assert model.log_prob([[1000, 1000]])[0] == pytest.approx(float(both), abs=1e-9)
    assert model.log_odds([[1000, 0]], [[0, 1000]])[0, 0] == pytest.approx(float(both - 2 * one), abs=1e-9)
    assert model.posterior_mean([[1000, 1000]])[0] == pytest.approx([0.5, 0.5], abs=1e-10)


def test_a_document_scores_the_same_alone_and_in_a_batch():
    model = LDA(SMALL, [0.5, 0.5])
    assert np.exp(model.log_prob(counts([[0, 2]], 3))[0]) == pytest.approx(0.1025, rel=1e-13)
    assert np.exp(model.log_prob(counts([[1] * 9, [0, 2], [], [2, 2]], 3))[1]) == pytest.approx(0.1025, rel=1e-13)


def test_an_empty_view_says_nothing(model):
    empty, other = counts([[]], 3), counts([[0, 2]], 3)
    assert model.log_prob(empty) == pytest.approx([0])
    assert model.posterior(empty, order=1)[0] == pytest.approx([0.25, 0.75])
    assert [model.log_odds(empty, other)[0, 0], model.log_odds(other, empty)[0, 0]] == pytest.approx([0, 0], abs=1e-14)


def test_no_documents_give_empty_results(model):
    none, some, width = counts([], 3), counts([[0], [1]], 3), len(model.exponents(2))
    assert model.log_prob(none).shape == model.paired_log_odds(none, none).shape == (0,)
    assert model.posterior_mean(none).shape == model.sample(0, (2, 2)).theta.shape == (0, 2)
    assert model.posterior(none, 2).shape == model.likelihood(none, 2).shape == (0, width)
    assert (model.log_odds(none, some).shape, model.log_odds(some, none).shape) == ((0, 2), (2, 0))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: SingleTopic([[0.5, 0.5, 0], [0.6, 0.6, 0]]), "row 1 sums to 1.2"),
        (lambda: LDA(np.transpose(SMALL), 1.0), "transpose"),
        (lambda: SingleTopic([[1.5, -0.5]]), "row 0, column 1 is negative"),
        (lambda: SingleTopic([[np.nan, 1]]), "NaN"),
        (lambda: SingleTopic(SMALL, [0.5, 0.6]), "prior sums to 1.1"),
        (lambda: SingleTopic(SMALL, [1.0]), "prior has 1 entries"),
        (lambda: LDA(SMALL, [1, 0]), "alpha must be positive"),
        (lambda: LDA(SMALL, np.nan), "alpha is NaN"),
        (lambda: LDA(SMALL, [1, 1, 1]), "alpha has shape"),
        (lambda: LDA(SMALL, 1).posterior([[1, 0, 0]]), "order"),
        (lambda: LDA(SMALL, 1).likelihood([[1, 0, 0], [2, 1, 0]], order=2), "row 1 has 3 words"),
        (lambda: LDA(SMALL, 1).paired_log_odds([[1, 0, 0]] * 2, [[1, 0, 0]]), "row by row"),
        (lambda: DENSE.log_prob([[5] * 20]), "out of reach"),
        (lambda: DENSE.log_odds([[2] * 10 + [0] * 10], [[0] * 10 + [2] * 10]), "joined.* out of reach"),
        (lambda: LDA(np.eye(20), 1).exponents(30), "order.* out of reach"),
    ],
)
def test_bad_input_names_its_cause(build, message):
    with pytest.raises(ValueError, match=message):
        build()


def test_a_model_keeps_its_own_copy_of_the_topics():
    topics = np.array(SMALL)
    model = topicsim.SingleTopic(topics)
    topics[0] = 0
    assert model.topics == pytest.approx(np.array(SMALL))
