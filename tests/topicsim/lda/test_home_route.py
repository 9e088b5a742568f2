"""The home route, against brute force, the other routes and closed forms."""

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import oracles
from topicsim import LDA, Label, Problem, block_topics, counts, dirichlet_topics, separated_topics


def home_topics(n_topics, vocab_size, rng, background=1.0):
    """Uneven rates. Every third word has no background, and the last has no home."""
    rates = background * rng.random(vocab_size) * (np.arange(vocab_size) % 3 != 1)
    own = rng.uniform(0.1, 1, vocab_size) * (np.arange(vocab_size) % n_topics == np.arange(n_topics)[:, None])
    own[:, -1], rates[-1] = 0, background
    topics = rates + own / own.sum(axis=1, keepdims=True)
    return topics / topics.sum(axis=1, keepdims=True)


@st.composite
def cases(draw, most_topics, most_words):
    n_topics, rng = draw(st.integers(1, most_topics)), np.random.default_rng(draw(st.integers(0, 1000)))
    vocab_size = n_topics + draw(st.integers(1, 3))
    topics = home_topics(n_topics, vocab_size, rng, draw(st.sampled_from([1, 1e-3, 1e-30, 1e-200])))
    alpha = [10.0 ** draw(st.sampled_from([-100, -6, -2, -1, 0, 2, 6, 100])) for _ in range(n_topics)]
    x, z = (rng.integers(vocab_size, size=draw(st.integers(0, most_words))).tolist() for _ in "xz")
    return topics, alpha, x, z


@given(cases(most_topics=3, most_words=3))
def test_it_is_the_sum_over_all_assignments(case):
    topics, alpha, x, z = case
    model, docs = LDA(topics, alpha, route="home"), counts([x, z, x + z], topics.shape[1])
    chances = [oracles.lda_moment(topics, alpha, words) for words in (x, z, x + z)]
    assert model.log_prob(docs) == pytest.approx([float(mpmath.log(p)) for p in chances], rel=1e-13, abs=1e-13)
    odds = float(mpmath.log(chances[2] / chances[0] / chances[1]))
    assert model.log_odds(docs[:1], docs[1:2])[0, 0] == pytest.approx(odds, abs=1e-11)
    for order, found in ((1, model.posterior_mean(docs[:1])), (2, model.posterior(docs[:1], 2))):
        wanted = [float(oracles.lda_moment(topics, alpha, x, a) / chances[0]) for a in model.exponents(order).tolist()]
        assert found[0] == pytest.approx(wanted, rel=1e-11, abs=1e-300)


@given(cases(most_topics=4, most_words=40))
def test_it_agrees_with_the_lattice_on_longer_documents(case):
    topics, alpha, x, z = case
    docs, (home, lattice) = counts([x, z], topics.shape[1]), (LDA(topics, alpha, route=r) for r in ("home", "lattice"))
    scale = 1 + np.abs(lattice.log_prob(docs)).max()
    assert home.log_prob(docs) == pytest.approx(lattice.log_prob(docs), rel=1e-12, abs=1e-12)
    assert home.posterior_mean(docs) == pytest.approx(lattice.posterior_mean(docs), rel=1e-12 * scale, abs=0)
    assert home.log_odds(docs[:1], docs[1:]) == pytest.approx(lattice.log_odds(docs[:1], docs[1:]), abs=1e-12 * scale)


@pytest.mark.parametrize("alpha", [1e-6, 0.1, 1e6])
@pytest.mark.parametrize(("n_topics", "length"), [(20, 100), (300, 600), (5, 2000)])
def test_block_topics_have_a_dirichlet_posterior(n_topics, length, alpha):
    model, rng = LDA(block_topics(n_topics, n_topics), alpha), np.random.default_rng(0)
    x, z = rng.multinomial(length // 2, rng.dirichlet(np.ones(n_topics)), 2)

    def log_prob(doc):
        rising = mpmath.fprod(mpmath.rf(alpha, count) for count in doc.tolist())
        return mpmath.log(rising / mpmath.rf(mpmath.mpf(alpha) * n_topics, int(doc.sum())))

    after, odds = alpha + x + z, float(log_prob(x + z) - log_prob(x) - log_prob(z))
    total, form = after.sum(), rng.random((n_topics, n_topics))
    assert model.log_prob([x + z])[0] == pytest.approx(float(log_prob(x + z)), rel=1e-12)
    assert [model.log_odds([x], [z])[0, 0], model.paired_log_odds([x], [z])[0]] == pytest.approx([odds] * 2, abs=1e-9)
    assert model.posterior_mean([x + z])[0] == pytest.approx(after / total, rel=1e-10, abs=0)
    wanted = (after @ form @ after + after @ np.diag(form)) / (total * (total + 1))
    assert model._quadratic_mean(counts([np.repeat(range(n_topics), x + z)], n_topics), form, "x") == pytest.approx(
        [wanted], rel=1e-10
    )


def test_a_quadratic_label_is_the_same_by_the_lattice():
    rng = np.random.default_rng(0)
    label, topics = Label(rng.normal(size=3), rng.normal(size=(3, 3))), home_topics(3, 5, rng)
    home, lattice = (Problem(LDA(topics, [0.1, 0.5, 2], route=r), (3, 2), label).table() for r in ("home", "lattice"))
    assert home.joint == pytest.approx(lattice.joint, rel=1e-12)
    assert home.f == pytest.approx(lattice.f, abs=1e-12)


def test_all_pairs_agree_with_joined_documents_of_uneven_lengths():
    rng = np.random.default_rng(0)
    model = LDA(home_topics(20, 200, rng), rng.uniform(0.01, 1, 20))
    x = np.array([rng.multinomial(n, rng.dirichlet(np.full(200, 0.1))) for n in (0, 1, 7, 8, 9, 50, 120)])
    rows, columns = np.indices((7, 7)).reshape(2, -1)
    assert model.log_odds(x, x).ravel() == pytest.approx(model.paired_log_odds(x[rows], x[columns]), abs=1e-11)


def test_only_home_topics_are_recognised():
    topics = separated_topics(7, 100, 0.8)
    assert LDA(topics, 0.1).has_home_topics
    assert LDA(0.3 * topics + 0.7 * topics.mean(axis=0), 0.1).has_home_topics
    assert LDA(dirichlet_topics(2, 100, seed=0), 0.1).has_home_topics
    topics[3, :2] *= [1 + 1e-10, 1 - 1e-10]
    assert not LDA(topics, 0.1).has_home_topics
    with pytest.raises(ValueError, match="needs home topics"):
        LDA(topics, 0.1, route="home")
