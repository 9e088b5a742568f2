from types import SimpleNamespace

import numpy as np
import pytest

import topicsim
from tests.doubles import Altered, Constant
from tests.topicsim.signed import Signed
from topicsim import LDA, Label, Problem, Table
from topicsim.data import odds_of
from topicsim.roundoff import ROUNDOFF

BITS = Table([[0.375, 0.125], [0.125, 0.375]], f=[[-1, 0], [0, 1]])
MODEL = LDA(topicsim.dirichlet_topics(3, 5, seed=0), [0.5, 0.3, 0.2])
LABEL = Label([1, 0, -1], np.eye(3), [1, -1, 0, 2, 0.5], x_weight=0.5, z_weight=-1)
EXACT, SAMPLED = Problem(MODEL, (3, 2), LABEL), Problem(MODEL, (3, 2), LABEL, max_cells=0, n_samples=8000)
LANDMARKS = EXACT.sample(4, seed=0).z
NEED_ONLY_ODDS = [
    ("odds_error",),
    ("surrogate_risk",),
    ("surrogate_error",),
    ("landmark_variance",),
    ("plug_in_risk", LANDMARKS),
    ("best_linear_risk", LANDMARKS),
]


def giving(odds, **methods):
    return SimpleNamespace(odds=lambda x, z: np.array(odds), **methods)


def to_bfloat16(values):
    return (values.astype(np.float32).view(np.uint32) + 0x8000 & 0xFFFF0000).view(np.float32)


def test_two_bits_worked_on_paper():
    # g* is 1.5 on the diagonal and 0.5 off it, f_X = f_Z = ∓0.75, μ = ∓0.375 and ε_X = 0.1875.
    critic = giving([[2, -3], [-3, 2]])
    assert BITS.odds(critic).tolist() == [[2, -3], [-3, 2]]
    assert BITS.odds_error(critic).value == pytest.approx((0.5**2 + 3.5**2) / 2)
    assert BITS.compare(critic).mu == pytest.approx([-1.875, 1.875])
    assert BITS.surrogate_error(critic).value == pytest.approx(1.5**2)
    assert BITS.surrogate_risk(critic).value == pytest.approx(0.1875 + 1.125**2)
    assert BITS.landmark_variance(critic).value == pytest.approx(0.375**2)
    assert BITS.plug_in_risk([0], critic).value == pytest.approx(0.1875 + (0.75**2 + 1.5**2) / 2)
    assert BITS.best_linear_risk([0], critic).value == pytest.approx(0.75 - 1.875**2 / 6.5)
    assert BITS.odds_bound(critic) == 3


@pytest.mark.parametrize("question", NEED_ONLY_ODDS, ids=lambda question: question[0])
def test_monte_carlo_agrees_with_the_table(question):
    (name, *arguments), critic = question, Signed(MODEL, lambda odds: 2 * odds - 2)
    truth, found = (getattr(problem, name)(*arguments, critic) for problem in (EXACT, SAMPLED))
    assert (truth.exact, found.exact) == (True, False)
    assert abs(found.value - truth.value) < 4 * found.stderr
    # The same test tells this critic from one that is cut off at 0.
    clamped = getattr(EXACT, name)(*arguments, Signed(MODEL, lambda odds: np.maximum(2 * odds - 2, 0)))
    assert abs(found.value - clamped.value) > 4 * found.stderr


@pytest.mark.parametrize(
    "problem", [EXACT, Problem(MODEL, (3, 2), LABEL, max_cells=0, n_samples=128)], ids=["table", "sampled"]
)
def test_odds_alone_serve_for_everything_unless_they_are_negative(problem):
    by_odds, by_logs = Signed(MODEL, np.sqrt), Altered(MODEL, lambda scores: scores / 2)
    for name, *arguments in [*NEED_ONLY_ODDS, ("cross_entropy",), ("excess_cross_entropy",)]:
        ask = getattr(problem, name)
        assert ask(*arguments, by_odds).value == pytest.approx(ask(*arguments, by_logs).value, rel=1e-10), name
    for ask in (problem.cross_entropy, problem.excess_cross_entropy):
        with pytest.raises(ValueError, match=r"negative odds.*undefined"):
            ask(Signed(MODEL, lambda odds: odds - 1))


def test_a_clamped_log_odds_does_not_hide_negative_odds():
    critic = giving([[2, -3], [-3, 2]], log_odds=Constant().log_odds)
    assert BITS.odds(critic).min() == -3
    with pytest.raises(ValueError, match="negative odds"):
        BITS.excess_cross_entropy(critic)


def test_zero_odds_cost_infinity_but_odds_that_underflow_do_not():
    assert BITS.cross_entropy(giving(np.zeros((2, 2)))).value == np.inf
    assert BITS.cross_entropy(giving(np.zeros((2, 2)), log_odds=Constant(-2000.0).log_odds)).value == 1000
    assert BITS.cross_entropy(giving(np.full((2, 2), np.inf), log_odds=Constant(2000.0).log_odds)).value == 1000


def test_odds_of_takes_either_kind_of_critic():
    assert odds_of(giving([[-1.0]]), [[1, 0]], [[0, 1]]).tolist() == [[-1]]
    stored = SimpleNamespace(odds=np.zeros(3), log_odds=Constant().log_odds)  # this `odds` is no method
    assert odds_of(stored, [[1, 0]], [[0, 1]]).tolist() == [[1]]


@pytest.mark.parametrize(
    ("rounding", "bits"), [(np.float32, 24), (np.float16, 11), (to_bfloat16, 8)], ids=["float32", "float16", "bfloat16"]
)
def test_the_round_off_of_signed_odds_is_not_fitted(rounding, bits):
    problem = Problem(MODEL, (5, 2), LABEL)
    table, unrounded = problem.table(), Signed(MODEL, lambda odds: odds - 1)
    critic = Signed(MODEL, lambda odds: rounding(odds - 1))
    if rounding is to_bfloat16:  # NumPy has no such type
        critic.odds_precision = 2.0**-7
    features, truth = table.odds(critic), problem.best_linear_risk(table.z_views, unrounded).value
    assert table.precision(unrounded) == ROUNDOFF
    assert 2.0**-bits < table.precision(critic) <= 32 * 2.0**-bits
    assert problem.best_linear_risk(table.z_views, critic).value > truth - 1e-4
    assert table.linear_fit(features, precision=1e-14).risk < truth - 1e-4


@pytest.mark.parametrize(
    ("odds", "message"),
    [
        ([[1, np.nan], [1, 1]], r"NaN.*\(0, 1\)"),
        ([[1, 1], [-np.inf, 1]], r"infinite.*\(1, 0\)"),
        ([[1, 1], [1, np.inf]], "infinite"),
        ([[1, 1], [1, -1e200]], "overflow"),
        ([1, 1], "shape"),
    ],
)
def test_bad_odds_name_their_cause(odds, message):
    with pytest.raises(ValueError, match=message):
        BITS.odds_error(giving(odds))
