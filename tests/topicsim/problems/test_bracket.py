"""The bracket on ε, against exact values. Its limits must hold however badly the chains mix."""

import numpy as np
import pytest

from topicsim import (
    LDA,
    Estimate,
    Label,
    Poisson,
    Problem,
    SingleTopic,
    bracket_redundancy,
    dirichlet_topics,
    separated_topics,
)

DENSE, RNG = dirichlet_topics(3, 4, 0.5, seed=0), np.random.default_rng(0)
LINEAR, QUADRATIC = Label([-1, 0, 1]), Label(RNG.normal(size=3), RNG.normal(size=(3, 3)))
PRIVATE = Label([-1, 0, 1], word=[1, -1, 0, 2], x_weight=0.8, z_weight=-0.3)


def assert_brackets(low, high, truth):
    assert low.value - 4 * low.stderr - 4 * truth.stderr <= truth.value <= high.value + 4 * (high.stderr + truth.stderr)


def sampled_eps(model, lengths, label, n_docs):
    """From exact posterior means, in the view that the tests make the worse one."""
    problem = Problem(model, lengths, label)
    corpus = model.sample(n_docs, lengths, seed=1)
    return Estimate.mean_of((problem.f(corpus.x, corpus.z) - problem.f_x(corpus.x)) ** 2)


@pytest.mark.parametrize(
    ("alpha", "lengths", "label"),
    [(0.3, (3, 3), LINEAR), ([0.1, 0.5, 2], (5, 1), QUADRATIC), (0.3, (3, 2), PRIVATE), (1.0, (0, 4), PRIVATE)],
)
def test_it_is_narrow_and_holds_the_value_of_the_table(alpha, lengths, label):
    model = LDA(DENSE, alpha)
    (low, high), truth = (
        bracket_redundancy(model, lengths, label, n_docs=10_000, n_sweeps=12),
        Problem(model, lengths, label).eps(),
    )
    assert_brackets(low, high, truth)
    assert high.value - low.value < 0.15 * truth.value
    assert low.stderr < 0.1 * truth.value  # or the sample could hide a fault
    assert not low.exact
    assert not high.exact


@pytest.mark.parametrize("label", [Label(np.linspace(-1, 1, 20)), Label(np.zeros(20), np.eye(20))], ids=repr)
def test_it_holds_the_exact_value_on_home_topics_at_the_papers_scale(label):
    model = LDA(separated_topics(20, 5000, 0.5), 0.1)
    low, high = bracket_redundancy(model, (50, 50), label, n_docs=2000, n_sweeps=12)
    assert_brackets(low, high, truth := sampled_eps(model, (50, 50), label, 10_000))
    assert 0.8 * truth.value < low.value <= high.value < 1.2 * truth.value


def test_a_view_that_may_be_empty_has_a_private_term_too():
    model, lengths, label = LDA(DENSE, 0.3), (2, Poisson(1)), Label([-1, 0, 1], word=[3, 1, 2, 4], z_weight=1)
    low, high = bracket_redundancy(model, lengths, label, n_docs=5000, n_sweeps=6)
    assert_brackets(low, high, sampled_eps(model, lengths, label, 50_000))


@pytest.mark.parametrize(("alpha", "n_sweeps"), [(0.05, 1), (1e-4, 8)])
def test_chains_that_have_not_mixed_only_widen_it(alpha, n_sweeps):
    model = LDA(separated_topics(3, 3, 0.3), alpha)
    low, high = bracket_redundancy(model, (6, 6), LINEAR, n_docs=8000, n_sweeps=n_sweeps)
    assert low.value + 4 * low.stderr < Problem(model, (6, 6), LINEAR).eps().value < high.value - 4 * high.stderr


@pytest.mark.parametrize("model", [LDA(np.eye(3), 1e-6), LDA(separated_topics(3, 3, 0.97), 1e-7)], ids=repr)
def test_an_eps_that_rare_documents_carry_is_not_missed(model):
    low, high = bracket_redundancy(model, (4, 4), LINEAR, n_docs=2000, n_sweeps=6)
    assert_brackets(low, high, Problem(model, (4, 4), LINEAR).eps())


def test_neither_threads_nor_a_constant_in_the_label_change_it(monkeypatch):
    def bracket(threads, shift=0.0, seed=0):
        monkeypatch.setenv("NUMBA_NUM_THREADS", threads)
        label = Label(LINEAR.topic + shift)
        return [limit.value for limit in bracket_redundancy(LDA(DENSE, 0.3), (3, 3), label, seed, n_docs=1000)]

    assert bracket("1") == bracket("3") == bracket("1", shift=2.0**40) != bracket("1", seed=1)


def test_nothing_to_learn_gives_zero():
    for model, lengths, label in ((LDA([[0.5, 0.5]], 1), (2, 2), Label([3])), (LDA(DENSE, 1), (0, 0), LINEAR)):
        assert [limit.value for limit in bracket_redundancy(model, lengths, label, n_docs=100)] == pytest.approx([0, 0])


@pytest.mark.parametrize(
    ("model", "label", "message"),
    [
        (SingleTopic(DENSE), LINEAR, "Problem.eps"),
        (LDA(DENSE, 1), [0, 1, 2], "Label"),
        (LDA([[1]], 1), LINEAR, "entries"),
    ],
)
def test_bad_arguments(model, label, message):
    with pytest.raises(ValueError, match=message):
        bracket_redundancy(model, (2, 2), label)
