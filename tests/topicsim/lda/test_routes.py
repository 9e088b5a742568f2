"""The lattice and subset routes, against brute force, closed forms and each other, out to the promised reach."""

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from tests import oracles
from tests.topicsim.strategies import distributions
from topicsim import LDA, Label, OutOfReach, Problem, SequentialMonteCarlo, counts, dirichlet_topics

ROUTES = ("lattice", "subsets")
REACH = [(2, 2000), (3, 500), (5, 60), (10, 18), (100, 16)]


@st.composite
def cases(draw, most_topics, most_words):
    """Topics with zeros or with tiny entries, and an α for each from 1e-6 to 1e6."""
    n_topics, vocab_size = draw(st.integers(1, most_topics)), draw(st.integers(1, 4))
    topics = draw(distributions(n_topics, vocab_size)) + draw(st.sampled_from([0, 1e-200, 1e-30]))
    alpha = [10.0 ** draw(st.integers(-6, 6)) for _ in range(n_topics)]
    words = st.lists(st.sampled_from(np.flatnonzero(topics.any(axis=0)).tolist()), max_size=most_words)
    return topics, alpha, draw(words), draw(words)


@pytest.mark.parametrize("route", ROUTES)
@given(cases(most_topics=3, most_words=3))
def test_each_route_is_the_sum_over_all_assignments(route, case):
    topics, alpha, x, z = case
    model, docs = LDA(topics, alpha, route=route), counts([x, z, x + z], topics.shape[1])
    chances = [oracles.lda_moment(topics, alpha, words) for words in (x, z, x + z)]
    assert model.log_prob(docs) == pytest.approx([float(mpmath.log(p)) for p in chances], rel=1e-13, abs=1e-13)
    odds = float(mpmath.log(chances[2] / chances[0] / chances[1]))
    assert model.log_odds(docs[:1], docs[1:2])[0, 0] == pytest.approx(odds, abs=1e-12)
    for order, found in ((1, model.posterior_mean(docs[:1])), (2, model.posterior(docs[:1], 2))):
        wanted = [float(oracles.lda_moment(topics, alpha, x, a) / chances[0]) for a in model.exponents(order).tolist()]
        assert found[0] == pytest.approx(wanted, rel=1e-12, abs=0)


@given(cases(most_topics=4, most_words=30))
def test_the_routes_agree_on_longer_documents(case):
    topics, alpha, x, z = case
    docs, (first, second) = counts([x, z], topics.shape[1]), (LDA(topics, alpha, route=route) for route in ROUTES)
    assert first.log_prob(docs) == pytest.approx(second.log_prob(docs), rel=1e-12, abs=1e-12)
    assert first.posterior_mean(docs) == pytest.approx(second.posterior_mean(docs), rel=1e-11, abs=0)
    assert first.log_odds(docs, docs) == pytest.approx(second.log_odds(docs, docs), abs=1e-10)


@pytest.mark.parametrize("alpha", ["tiny", "moderate", "huge", "lopsided"])
@pytest.mark.parametrize(("n_topics", "length"), REACH)
def test_the_promised_reach_against_a_closed_form(n_topics, length, alpha):
    """Each topic has words of its own, and all the words differ, so no repeat makes a route cheaper."""
    concentration = {"tiny": [1e-6], "moderate": [0.3], "huge": [1e6], "lopsided": [1e-6, 1e6]}[alpha]
    model = LDA(np.kron(np.eye(n_topics), np.full(length, 1 / length)), np.resize(concentration, n_topics))
    owners = np.random.default_rng(0).integers(min(n_topics, 4), size=length)
    words, half = owners * length + np.arange(length), length // 2

    def log_prob(topics):
        rising = map(mpmath.rf, model.alpha.tolist(), np.bincount(topics, minlength=n_topics).tolist())
        total = mpmath.fsum(model.alpha.tolist())
        return mpmath.log(mpmath.fprod(rising) / mpmath.rf(total, len(topics)) / mpmath.mpf(length) ** len(topics))

    x, z, whole = (counts([part], model.vocab_size) for part in (words[:half], words[half:], words))
    assert model.log_prob(whole)[0] == pytest.approx(float(log_prob(owners)), rel=1e-12)
    odds = log_prob(owners) - log_prob(owners[:half]) - log_prob(owners[half:])
    assert model.log_odds(x, z)[0, 0] == pytest.approx(float(odds), abs=1e-9)
    means = (model.alpha + np.bincount(owners, minlength=n_topics)) / (model.alpha.sum() + length)
    assert model.posterior_mean(whole)[0] == pytest.approx(means, rel=1e-10, abs=0)


@pytest.mark.parametrize("alpha", [1e-6, 0.3, 1e6])
@pytest.mark.parametrize(("n_topics", "length"), [(2, 2000), (3, 300), (5, 60)])
def test_the_routes_agree_far_out_on_overlapping_topics(n_topics, length, alpha):
    topics, docs = dirichlet_topics(n_topics, 2, 1.0, seed=0), [[length // 3, length - length // 3]]
    first, second = (LDA(topics, alpha, route=route) for route in ROUTES)
    assert first.log_prob(docs) == pytest.approx(second.log_prob(docs), rel=1e-12)
    assert first.posterior_mean(docs) == pytest.approx(second.posterior_mean(docs), rel=1e-9, abs=0)


def test_each_document_of_a_batch_takes_its_own_route():
    topics = dirichlet_topics(5, 40, seed=0)
    docs = counts([[0] * 200 + [1] * 100, list(range(30))], 40)
    auto, lattice, subsets = (LDA(topics, 0.2, route=route) for route in ("auto", *ROUTES))
    assert min(lattice.cost(docs)[0], subsets.cost(docs)[1]) > auto.max_cost
    wanted = np.vstack([subsets.posterior_mean(docs[:1]), lattice.posterior_mean(docs[1:])])
    assert (auto.posterior_mean(docs) == wanted).all()


@pytest.mark.parametrize("lengths", [(3, 2), (0, 2)])
def test_population_quantities_are_the_same_by_either_route(lengths):
    rng = np.random.default_rng(0)
    label, topics = Label(rng.normal(size=3), rng.normal(size=(3, 3))), dirichlet_topics(3, 4, seed=0)
    first, second = (Problem(LDA(topics, [0.1, 0.5, 2], route=route), lengths, label).table() for route in ROUTES)
    assert first.joint == pytest.approx(second.joint, rel=1e-12)
    assert first.f == pytest.approx(second.f, abs=1e-12)


@pytest.mark.parametrize("method", ["log_prob", "posterior_mean", "log_odds", "paired_log_odds"])
def test_past_the_reach_it_refuses_with_the_cost_and_the_way_out(method):
    model = LDA(dirichlet_topics(20, 5000, seed=0), 0.1)
    x = model.sample(1000, (100, 0), seed=0).x
    with pytest.raises(
        OutOfReach, match=r"row \d+.* would cost about \d\.\de\+\d+ steps.*MonteCarlo.*bracket_redundancy"
    ):
        getattr(model, method)(*[x] * (1 + ("odds" in method)))


@pytest.mark.parametrize("docs", [[[10**9, 10**9, 1] + [0] * 2000], [[1] * 2003]])
def test_absurd_documents_are_refused_too(docs):
    with pytest.raises(OutOfReach):
        LDA(dirichlet_topics(300, 2003, seed=0), 0.1).log_odds(docs, docs)


def test_the_limit_is_a_setting():
    model, x = LDA(dirichlet_topics(3, 20, seed=0), 0.5, max_cost=1e4), np.ones((1, 20))
    with pytest.raises(OutOfReach, match=r"max_cost is 1\.0e\+04"):
        model.log_prob(x)
    model.max_cost = model.cost(x)[0]
    assert model.log_prob(x) == LDA(model.topics, 0.5).log_prob(x)
    for setting, value in (("max_cost", -1), ("max_cost", np.nan), ("route", "fastest")):
        with pytest.raises(ValueError, match=setting):
            LDA(model.topics, 0.5, **{setting: value})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model, x, z: model.paired_log_odds(x, z), "x and z joined: row 1"),
        (lambda model, x, z: model.log_odds(x, x), "row 1 of x and row 2 of z|row 2 of x and row 1 of z"),
        (lambda model, x, z: model.posterior(x + z, 1), "x: row 1"),
        (lambda model, x, z: model.posterior(x, 4), "x: row 1: the posterior of order 4"),
    ],
)
def test_a_refusal_comes_before_any_work(call, message, monkeypatch):
    """Each view is in reach, and so is the costliest joined to itself."""
    x, z = counts([[0], range(13), range(13, 26)], 30), counts([[1], range(13, 26), [2]], 30)
    monkeypatch.setattr("topicsim.combinatorics._PAIRS_AT_ONCE", 1)
    for route in ("topicsim.lda.routes.in_pieces", "topicsim.models.lattice.in_pieces"):
        monkeypatch.setattr(route, lambda *_, **__: pytest.fail("it computed something"))
    with pytest.raises(OutOfReach, match=message):
        call(LDA(dirichlet_topics(20, 30, seed=0), 0.1), x, z)


def test_the_posterior_is_the_same_in_blocks(monkeypatch):
    topics, docs = dirichlet_topics(3, 4, seed=0), np.random.default_rng(0).multinomial(6, [0.25] * 4, 30)
    monkeypatch.setattr("topicsim.models.lattice.BLOCK_ENTRIES", 4 * 28)
    first, second = (LDA(topics, 0.3, route=route).posterior(docs, 3) for route in ROUTES)
    assert first == pytest.approx(second, rel=1e-12)


def test_the_posterior_of_a_long_document_in_logarithms_is_dirichlet():
    model, doc = LDA(np.eye(2), [1e-6, 3], route="lattice"), [900, 600]
    wanted = [
        mpmath.rf(1e-6 + doc[0], first) * mpmath.rf(3 + doc[1], second) / mpmath.rf(1e-6 + 3 + sum(doc), 3)
        for first, second in model.exponents(3).tolist()
    ]
    assert model.posterior([doc], 3)[0] == pytest.approx([float(moment) for moment in wanted], rel=1e-12)


@pytest.mark.parametrize("word", [-1, 3, 10**8])
def test_a_word_id_outside_the_vocabulary_never_reaches_a_kernel(word):
    model, docs = LDA(dirichlet_topics(2, 3, seed=0), 0.3), sparse.csr_array(([1, 1], [0, word], [0, 1, 2]), (2, 3))
    for method in (model.posterior_mean, SequentialMonteCarlo(model).estimate_log_prob):
        with pytest.raises(ValueError, match=f"row 1 has the word id {word}"):
            method(docs)


def test_neither_one_topic_nor_a_length_past_int64_slips_under_the_limit():
    assert LDA([[0.5, 0.5]], 1).cost([[10**8, 10**8]])[0] > 1e10
    with pytest.raises(OutOfReach):
        LDA(dirichlet_topics(2, 2048, seed=0), 1).log_prob(np.full((1, 2048), 2**53))
