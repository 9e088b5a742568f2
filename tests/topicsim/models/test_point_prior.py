import tracemalloc

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import topicsim
import verify
from tests import oracles
from tests.topicsim.strategies import point_priors
from topicsim import LDA, Label, PointPrior, Poisson, Problem, SingleTopic

TOPICS = topicsim.dirichlet_topics(2, 4, seed=0)
LABELS = {
    "linear": Label([1, -1]),
    "quadratic": Label([0, 0], [[1, -2], [0.5, 3]]),
    "private": Label([1, -1], word=[1, 0, -1, 2], x_weight=0.5, z_weight=-1),
}


def quadrature(alpha, n_nodes):
    """Gauss–Jacobi nodes integrate polynomials of degree 2n − 1 exactly against Dirichlet(α)."""
    nodes, weights = special.roots_jacobi(n_nodes, alpha[1] - 1, alpha[0] - 1)
    return PointPrior(TOPICS, np.column_stack([1 + nodes, 1 - nodes]) / 2, weights / weights.sum())


TWINS = {
    "corners": (PointPrior(TOPICS, np.eye(2), [0.3, 0.7]), SingleTopic(TOPICS, [0.3, 0.7])),
    "quadrature": (quadrature([0.3, 1.7], 8), LDA(TOPICS, [0.3, 1.7])),
}


@given(point_priors(), st.integers(0, 1000))
def test_agrees_with_brute_force(model, seed):
    def moment(doc, exponent=None):
        words = np.repeat(np.arange(model.vocab_size), doc).tolist()
        return oracles.point_moment(*(a.tolist() for a in (model.topics, model.points, model.weights)), words, exponent)

    corpus = model.sample(3, (Poisson(3), Poisson(2)), seed)
    x, z = corpus.x.toarray(), corpus.z.toarray()
    odds = [[float(moment(a + b) / moment(a) / moment(b)) for b in z] for a in x]
    moments = [[float(moment(a, power) / moment(a)) for power in model.exponents(3).tolist()] for a in x]
    np.testing.assert_allclose(np.exp(model.log_prob(x)), [float(moment(a)) for a in x], rtol=1e-12)
    np.testing.assert_allclose(np.exp(model.log_odds(x, z)), odds, rtol=1e-12)
    np.testing.assert_allclose(model.posterior(x, 3), moments, rtol=1e-12)


@pytest.mark.parametrize("name", TWINS)
@pytest.mark.parametrize("label", LABELS)
def test_it_gives_the_tables_of_the_other_families(name, label):
    ours, theirs = (Problem(model, (4, 3), LABELS[label]).table() for model in TWINS[name])
    np.testing.assert_allclose(ours.joint, theirs.joint, rtol=1e-11)
    np.testing.assert_allclose(ours.f, theirs.f, rtol=0, atol=1e-11)
    np.testing.assert_allclose(*(model.posterior_mean(ours.x_views) for model in TWINS[name]), rtol=1e-11)


def test_the_basis_is_that_of_lda():
    ours, lda = TWINS["quadrature"]
    docs = lda.sample(20, (4, 0), seed=0).x
    np.testing.assert_array_equal(ours.exponents(5), lda.exponents(5))
    np.testing.assert_allclose(ours.posterior(docs, 5), lda.posterior(docs, 5), rtol=1e-11)
    np.testing.assert_allclose(ours.likelihood(docs, 5), lda.likelihood(docs, 5), rtol=1e-11)
    # Degree 9 is past what 4 nodes integrate.
    assert not np.allclose(quadrature([0.3, 1.7], 4).posterior(docs, 5), lda.posterior(docs, 5), rtol=1e-6, atol=0)


def test_theta_is_drawn_from_the_points_by_their_weights():
    model = PointPrior(TOPICS, [[1, 0], [0.5, 0.5], [0.25, 0.75], [0, 1]], [0.2, 0, 0.3, 0.5])
    values, counts = np.unique(model.sample(10_000, (1, 1), seed=0).theta[:, 0], return_counts=True)
    assert values.tolist() == [0, 0.25, 1]
    assert stats.chisquare(counts, [5000, 3000, 2000]).pvalue > 1e-4


def test_long_documents_keep_odds_far_under_the_smallest_float():
    model = PointPrior(np.eye(2), [[0.9, 0.1], [0.7, 0.3], [0.1, 0.9]])

    def log_prob(first, second):
        return mpmath.log(mpmath.fsum(mpmath.mpf(a) ** first * mpmath.mpf(b) ** second for a, b in model.points) / 3)

    n = 100_000
    assert model.log_prob([[n, n]])[0] == pytest.approx(float(log_prob(n, n)), rel=1e-13)
    wanted = float(log_prob(n, n) - log_prob(n, 0) - log_prob(0, n))
    assert model.log_odds([[n, 0]], [[0, n]])[0, 0] == pytest.approx(wanted, rel=1e-13)
    assert model.posterior([[n, n]], 2)[0] == pytest.approx([0.49, 0.21, 0.09], rel=1e-13)


def test_a_word_too_rare_for_float64_is_still_possible():
    model = PointPrior([[1, 0], [1, 1e-200]], [[1, 1e-200]])
    assert model.log_prob([[0, 1]])[0] == pytest.approx(-400 * np.log(10))


def test_blocks_change_nothing(monkeypatch):
    model = TWINS["quadrature"][0]
    corpus = model.sample(7, (Poisson(3), Poisson(2)), seed=0)

    def answers():
        x, z = corpus.x, corpus.z
        return model.log_prob(x), model.posterior_mean(x), model.posterior(x, 4), model.log_odds(x, z)

    whole = answers()
    monkeypatch.setattr("topicsim.models.finite_priors._BLOCK_ENTRIES", 16)
    for found, wanted in zip(answers(), whole, strict=True):
        np.testing.assert_allclose(found, wanted, rtol=0, atol=1e-13)
    with pytest.raises(ValueError, match="x: row 20 has probability 0"):
        PointPrior(np.eye(2), [[1, 0]]).posterior_mean([[1, 0]] * 20 + [[0, 1]])


def test_memory_does_not_grow_with_documents_or_words_times_points(monkeypatch):
    monkeypatch.setattr("topicsim.models.finite_priors._BLOCK_ENTRIES", 2**16)
    points = np.random.default_rng(0).dirichlet(np.ones(3), 1000)
    tracemalloc.start()
    try:
        model = PointPrior(topicsim.dirichlet_topics(3, 2000, seed=0), points)
        corpus = model.sample(2000, (2, 2), seed=0)
        model.log_odds(corpus.x[:5], corpus.z)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * 2000 * len(points)  # the bytes of one such matrix


@pytest.mark.parametrize("claim", ["factorisation", "redundancy", "error-transform"])
@pytest.mark.parametrize("label", LABELS)
def test_the_central_claims_hold(claim, label):
    points = special.softmax(np.random.default_rng(0).normal(scale=4, size=(50, 2)), axis=1)
    problem = Problem(PointPrior(topicsim.separated_topics(2, 4, 0.9), points), (4, 4), LABELS[label])
    result = verify.check(claim, problem, n_landmarks=64)
    assert {str(part.verdict) for part in result.parts} <= {"holds", "vacuous", "not-applicable"}
    assert str(result.verdict) in (("holds",) if label == "linear" else ("holds", "vacuous"))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: PointPrior(TOPICS, [[0.5, 0.5], [0.6, 0.6]]), "points: row 1 sums to 1.2"),
        (lambda: PointPrior(TOPICS, [[0.5, 0.5], [1.5, -0.5]]), "points: row 1: entry 1 is negative"),
        (lambda: PointPrior(TOPICS, [[np.nan, 1]]), "points: row 0, column 0 is NaN"),
        (lambda: PointPrior(TOPICS, np.eye(3)), "rows of 2 topic proportions"),
        (lambda: PointPrior(TOPICS, np.zeros((0, 2))), "one or more rows"),
        (lambda: PointPrior(TOPICS, [0.5, 0.5]), "points must have 2 dimension"),
        (lambda: PointPrior(TOPICS, np.eye(2), [1, 1]), "weights sums to 2"),
        (lambda: PointPrior(TOPICS, np.eye(2), [1]), "weights has 1 entries"),
        (lambda: PointPrior(TOPICS, np.eye(2)).posterior([[1, 0, 0, 0]]), "order"),
        (lambda: PointPrior(TOPICS, np.eye(2)).likelihood([[3, 0, 0, 0]], 2), "row 0 has 3 words"),
    ],
)
def test_bad_input_names_its_cause(build, message):
    with pytest.raises(ValueError, match=message):
        build()
