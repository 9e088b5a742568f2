import math

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import verify
from tests.doubles import Altered, Constant
from tests.verify.claims.edge_subjects import ODD, violated
from topicsim import SingleTopic, Table
from verify.claims.related import normalisation
from verify.claims.related.normalisation import constant_disagreement, levels
from verify.problems.toys import disjoint, uneven


def signs(rho):
    return Table(np.array([[1 + rho, 1 - rho], [1 - rho, 1 + rho]]) / 4, np.zeros((2, 2)))


@pytest.mark.parametrize(("negatives", "verdict"), [(1, "holds"), (2, "violated")])
def test_a_classifier_trained_on_unbalanced_classes_is_not_normalised(negatives, verdict):
    table, rng = signs(0.5), np.random.default_rng(0)
    true, independent = rng.multinomial(10**5, table.joint.ravel()), rng.multinomial(negatives * 10**5, [0.25] * 4)
    cells = np.eye(4)
    fitted = LogisticRegression(C=1e6).fit(np.vstack([cells, cells]), [1] * 4 + [0] * 4, np.append(true, independent))
    result = verify.check(
        "normalisation", table, Altered(Constant(), lambda _: fitted.decision_function(cells).reshape(2, 2))
    )
    assert result.verdict == verdict
    assert result.deciding_part.left == pytest.approx(1 - 1 / negatives, abs=0.02)


def test_both_bounds_are_attained_near_independence():
    scaled = verify.check("normalisation", signs(0), Constant(1e-3)).parts[0]
    assert scaled.left == pytest.approx(scaled.right, rel=1e-3)
    table = signs(1e-2)
    across = levels(table, -1e-9 * table.scores())
    assert across["disagreement"] == pytest.approx(math.sqrt(8 * across["excess_cross_entropy"]), rel=1e-3)


def test_random_critics_on_random_tables_obey_both_bounds():
    rng = np.random.default_rng(0)
    for spread in np.geomspace(1e-4, 10, 200):
        table = Table(rng.dirichlet(np.full(12, 0.3)).reshape(3, 4), np.zeros((3, 4)))
        row = levels(table, table.scores() + spread * rng.normal(size=(3, 4)))
        assert row["normalisation_error"] ** 2 <= 4 * row["curvature"] * row["excess_cross_entropy"]
        assert row["disagreement"] ** 2 <= 8 * row["excess_cross_entropy"]


@pytest.mark.parametrize("value", [-1.0, 0.0, 1.0])
def test_every_constant_critic_has_the_same_disagreement(value):
    table = disjoint().table()
    row = levels(table, table.scores(Constant(value)))
    assert (row["disagreement"], constant_disagreement(table)) == pytest.approx((0.62, 0.62))  # 1 − Σ prior²


def test_odds_of_zero_make_the_bounds_vacuous():
    verdicts = [part.verdict for part in verify.check("normalisation", disjoint(), Constant(-np.inf)).parts]
    assert verdicts == ["vacuous", "vacuous", "violated"]


def test_the_ceiling_bounds_the_odds_of_far_longer_landmarks(family):
    problem = uneven(family)
    x, z = problem.table().x_views, problem.model.sample(500, (0, 40), seed=0).z
    slack = normalisation.log_ceilings(problem.model, x) - problem.model.log_odds(x, z).max(axis=1)
    assert -1e-12 < slack.min() < 0.5


@pytest.mark.parametrize(
    ("twin", "start"), [("unigram-landmarks", "Σ_z"), ("no-curvature", "rms"), ("4-delta", "the level sets")]
)
def test_each_twin_breaks_its_own_part(twin, start):
    (name,) = violated(verify.check("normalisation", uneven("single"), twin=twin))
    assert name.startswith(start)


def test_a_sampler_with_another_prior_is_caught_by_the_sampled_landmarks():
    problem = uneven("single")
    problem.model.sample = SingleTopic(problem.model.topics, [0.4, 0.3, 0.3]).sample
    assert any("sampled landmarks" in name for name in violated(verify.check("normalisation", problem)))


def test_scaled_odds_are_caught_without_a_table():
    problem = ODD["poisson"]()
    right = problem.model.log_prob
    problem.model.log_prob = lambda x: right(x) - 0.3
    assert "E_⊗[g*] = 1, importance sampled" in violated(verify.check("normalisation", problem))


def test_a_critic_needs_a_table():
    assert verify.check("normalisation", ODD["poisson"](), Constant()).verdict == "not-applicable"


@pytest.mark.parametrize("name", ODD)
def test_odd_subjects(name):
    expected = "not-applicable" if name == "out of reach" else "holds"
    assert verify.check("normalisation", ODD[name]()).verdict == expected


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"tolerance": 0}, "tolerance"),
        ({"training": "longer"}, "training"),
        ({"n_docs": 10}, "n_docs"),
        ({"training": "sample-sizes", "critic": Constant()}, "not both"),
        ({"twin": "unigram-landmarks", "critic": Constant()}, "takes no critic"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(ValueError, match=message):
        verify.check("normalisation", disjoint(), **settings)
