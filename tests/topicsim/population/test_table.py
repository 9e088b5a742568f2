import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import oracles
from tests.doubles import Constant
from topicsim import Estimate, Label, Problem, SingleTopic, Table
from topicsim.logspace import bregman

BITS = Table([[0.375, 0.125], [0.125, 0.375]], f=[[-1, 0], [0, 1]])


def test_two_bits_worked_on_paper():
    assert BITS.f_x == pytest.approx([-0.75, 0.75])
    assert BITS.mu == pytest.approx([-0.375, 0.375])
    assert BITS.label_variance().value == pytest.approx(0.75)
    assert BITS.eps_x().value == BITS.eps_z().value == pytest.approx(0.1875)
    assert BITS.landmark_variance().value == pytest.approx(0.5625)
    assert BITS.bayes_cross_entropy().value == pytest.approx(0.6593, abs=5e-5)
    assert BITS.cross_entropy(Constant()).value == pytest.approx(math.log(2))
    assert BITS.plug_in_risk([0]).value == pytest.approx(0.1875 + (0.375**2 + 1.125**2) / 2)
    assert BITS.best_linear_risk([0, 1]).value == pytest.approx(0.1875)
    assert (BITS.odds_bound(), BITS.odds_bound(Constant(math.log(7)))) == pytest.approx((1.5, 7))


def test_views_of_probability_zero_change_nothing():
    padded = Table(np.pad(BITS.joint, (0, 1)), np.pad(BITS.f, (0, 1), constant_values=9))
    for name in ("eps_x", "eps_z", "surrogate_risk", "landmark_variance", "bayes_cross_entropy"):
        assert getattr(padded, name)().value == pytest.approx(getattr(BITS, name)().value)


def test_zero_odds_on_a_possible_pair_cost_infinity():
    assert BITS.excess_cross_entropy(Constant(-np.inf)).value == math.inf


@given(st.floats(-40, 40), st.floats(-12, 1.5), st.sampled_from([-1, 1]))
def test_the_divergence_keeps_its_digits_at_every_distance(log_true, magnitude, sign):
    log_learned = log_true + sign * 10**magnitude
    found = bregman(np.array([log_true]), np.array([log_learned]))[0]
    assert found == pytest.approx(oracles.bregman(log_true, log_learned), rel=1e-9, abs=0)


@pytest.mark.parametrize("ridge", [0.0, 0.3])
def test_linear_fit_solves_the_normal_equations(ridge):
    rng = np.random.default_rng(0)
    table = Table(rng.dirichlet(np.ones(24)).reshape(8, 3), rng.normal(size=(8, 3)))
    features = rng.normal(size=(8, 4)) * [1, 10, 0.1, 1]
    weighted = features.T * table.p_x
    fit = table.linear_fit(features, ridge)
    np.testing.assert_allclose(
        fit.weights, np.linalg.solve(weighted @ features + ridge * np.eye(4), weighted @ table.f_x)
    )
    assert (fit.rank, fit.risk) == (4, pytest.approx(table.risk(features @ fit.weights)))


def test_rank_ignores_copies_zeros_and_scale():
    assert BITS.linear_fit([[1, 2, 0], [3, 6, 0]]).rank == 1
    assert BITS.linear_fit([[1e100, 1e-100], [3e100, 1e-100]]).rank == 2
    assert BITS.linear_fit(np.zeros((2, 0))).risk == pytest.approx(0.75)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Table([[0.5, 0.6]], [[0, 0]]), "joint sums to 1.1"),
        (lambda: Table([[0.5, 0.5]], [[0, np.nan]]), "f: row 0, column 1 is NaN"),
        (lambda: Table([[0.5, 0.5]], [[0], [0]]), "f has shape"),
        (lambda: BITS.risk([1, 2, 3]), "3 rows"),
        (lambda: BITS.linear_fit([[1], [2]], ridge=-1), "ridge"),
        (lambda: BITS.plug_in_risk([2]), "column numbers"),
        (lambda: BITS.cross_entropy(Constant(np.nan)), "NaN"),
        (lambda: BITS.cross_entropy(np.zeros(2)), "shape"),
        (lambda: BITS.cross_entropy(object()), "log_odds"),
        (lambda: BITS.landmark_variance(Constant(800.0)), "overflow"),
        (lambda: Estimate(np.nan), "NaN"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_zero_sample_variance_is_not_exactness():
    assert not Estimate.mean_of(np.zeros(100)).exact
    assert not (Estimate(1.0) + Estimate.mean_of(np.zeros(100)) * 2).exact


def test_nearly_independent_views_are_not_taken_for_float32():
    model = SingleTopic([[0.3, 0.3, 0.4], [0.30001, 0.29997, 0.40002]])
    table = Problem(model, (1, 1), Label([1, -1], word=[1, -2, 0.5], x_weight=1)).table()
    assert table.linear_fit(table.odds()).rank == model.n_topics


def test_only_a_table_with_documents_has_a_bag_of_words():
    table = Table([[0.25, 0.25], [0.25, 0.25]], f=[[-2, 0], [0, 2]])
    table.f = [[-1, 0], [0, 1]]
    with pytest.raises(ValueError, match="no x_views"):
        table.bag_of_words_risk()
    table.x_views = [[1], [1]]
    assert table.bag_of_words_risk().value == pytest.approx(0.5)


def test_a_critic_class_is_refused():
    with pytest.raises(ValueError, match=r"pass SingleTopic\(\)"):
        Table([[1.0]], [[1.0]]).odds_error(SingleTopic)
