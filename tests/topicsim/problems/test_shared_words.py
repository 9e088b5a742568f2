from collections import defaultdict
from functools import cache
from itertools import product

import numpy as np
import pytest

from tests.oracles import lda_moment, single_moment
from topicsim import LDA, Label, Poisson, Problem, SingleTopic, dirichlet_topics
from topicsim.problems.shared_words import shared_words

TOPICS = [[0.7, 0.3, 0.0], [0.0, 0.4, 0.6]]
WEIGHTS = [0.3, 0.7]
LABEL = Label([1.0, -2.0], [[0.5, 1.0], [0.0, -1.0]], word=[1.0, 0.0, -3.0], x_weight=0.4, z_weight=-0.7)


def make(family, lengths, label=LABEL):
    return Problem({"single": SingleTopic, "lda": LDA}[family](TOPICS, WEIGHTS), lengths, label)


@cache
def moment(family, words, exponent=()):
    return float({"single": single_moment, "lda": lda_moment}[family](TOPICS, WEIGHTS, words, list(exponent)))


def brute_force(family, lengths, n_shared):
    """P(x, z) and P(x, z)·f(x, z), from every word sequence: x is its start, and z its end."""
    cells, unit = defaultdict(lambda: np.zeros(2)), np.eye(2, dtype=int)
    for words in product(range(3), repeat=sum(lengths) - n_shared):
        x, z = words[: lengths[0]], words[lengths[0] - n_shared :]
        bag = tuple(sorted(words))
        mass = moment(family, bag)
        total = mass * (LABEL.x_weight * LABEL.word[list(x)].mean() + LABEL.z_weight * LABEL.word[list(z)].mean())
        for j in range(2):
            total += LABEL.topic[j] * moment(family, bag, tuple(unit[j].tolist()))
            for k in range(2):
                total += LABEL.quadratic[j, k] * moment(family, bag, tuple((unit[j] + unit[k]).tolist()))
        if mass:
            cells[tuple(sorted(x)), tuple(sorted(z))] += [mass, total]
    return cells


def bags(views):
    return [tuple(np.repeat(np.arange(len(row)), row).tolist()) for row in views.toarray()]


@pytest.mark.parametrize(("lengths", "n_shared"), [((2, 2), 1), ((3, 2), 1), ((2, 3), 2), ((3, 3), 2)])
def test_against_every_word_sequence(family, lengths, n_shared):
    table, cells = shared_words(make(family, lengths), n_shared), brute_force(family, lengths, n_shared)
    assert set(bags(table.x_views)) == {x for x, _ in cells}
    assert set(bags(table.z_views)) == {z for _, z in cells}
    expected = np.array([[cells[x, z] for z in bags(table.z_views)] for x in bags(table.x_views)])
    np.testing.assert_allclose(table.joint, expected[..., 0], rtol=1e-12)
    np.testing.assert_allclose(table.joint * table.f, expected[..., 1], atol=1e-14)


def test_no_shared_word_gives_the_problems_own_table(family):
    problem = make(family, (3, 2))
    table, own = shared_words(problem, 0), problem.table()
    assert (bags(table.x_views), bags(table.z_views)) == (bags(own.x_views), bags(own.z_views))
    np.testing.assert_allclose(table.joint, own.joint, rtol=1e-12)
    np.testing.assert_allclose(table.joint * table.f, own.joint * own.f, atol=1e-14)


def test_full_overlap_is_fully_redundant(family):
    table = shared_words(make(family, (3, 3)), 3)
    assert table.label_variance().value > 0.1
    assert max(table.eps_x().value, table.eps_z().value, table.surrogate_risk().value) < 1e-24


def test_the_views_are_dependent_given_theta():
    # With one topic θ is a constant, so any dependence is dependence given θ.
    problem = Problem(SingleTopic([[0.2, 0.3, 0.5]]), (3, 3), Label([1.0]))
    for n_shared in range(4):
        table = shared_words(problem, n_shared)
        x, z = table.x_views.toarray()[:, 0], table.z_views.toarray()[:, 0]
        covariance = x @ table.joint @ z - (table.p_x @ x) * (table.p_z @ z)
        assert covariance == pytest.approx(n_shared * 0.2 * 0.8, abs=1e-12)


@pytest.mark.parametrize("n_shared", [1, 2])
def test_the_theorems_need_no_conditional_independence(family, n_shared):
    table = shared_words(make(family, (3, 3)), n_shared)
    assert table.eps_x().value < table.surrogate_risk().value <= table.eps_x().value + table.eps_z().value + 1e-12
    pairs = product(range(len(table.p_z)), repeat=2)
    mean = sum(table.p_z[list(pair)].prod() * table.plug_in_risk(pair).value for pair in pairs)
    assert mean == pytest.approx(table.surrogate_risk().value + table.landmark_variance().value / 2, rel=1e-12)


def test_the_models_odds_are_no_longer_the_truth(family):
    problem = make(family, (3, 3))
    assert shared_words(problem, 0).odds_error(problem.model).value < 1e-24
    assert shared_words(problem, 2).odds_error(problem.model).value > 0.01


@pytest.mark.parametrize(
    ("vocab_size", "lengths", "n_shared", "message"),
    [
        (3, (3, 2), 3, "the shorter view has 2 words"),
        (3, (3, 2), -1, "n_shared must be a whole number"),
        (3, (3, 2), 1.5, "n_shared must be a whole number"),
        (3, (3, Poisson(2)), 1, "need fixed lengths"),
        (1000, (50, 50), 10, "max_cells"),
        (3000, (2, 0), 0, "word counts"),
        (2, (3000, 3000), 1000, "terms in the sum"),
    ],
)
def test_refusals(vocab_size, lengths, n_shared, message):
    problem = Problem(SingleTopic(dirichlet_topics(2, vocab_size, 1.0, seed=0)), lengths, Label([0, 1]))
    with pytest.raises(ValueError, match=message):
        shared_words(problem, n_shared)


def test_a_table_is_not_a_problem():
    with pytest.raises(ValueError, match=r"must be a topicsim\.Problem"):
        shared_words(make("lda", (1, 1)).table(), 1)
