import numpy as np
import pytest

import topicsim
import verify
from tests.doubles import Altered, Constant
from topicsim import with_redundancy
from topicsim.population.critics import Perturbed
from verify.claims.central.error_transform import HELLINGER_RISK, NORMALISED_RISK
from verify.figures.error_transform import measure_kinds
from verify.problems import toys


def decades(rows):
    excesses = [row["excess_cross_entropy"] for row in rows]
    return np.log10(max(excesses) / min(excesses))


def test_the_slopes_are_fitted_over_three_decades(family):
    result = verify.check("error-transform", toys.moderate(family), n_draws=2)
    assert [part.left for part in result.parts if part.kind == "rate"] == pytest.approx([1, 1, 1], abs=0.01)
    assert decades([row for row in result.details["critics"] if row["step"] <= 0.01]) > 3


def test_the_best_readout_pays_differently_for_each_kind_of_error():
    table = measure_kinds(sizes=(32, 256), n_draws=32)
    np.testing.assert_allclose(table["excess_cross_entropy"], 7e-4)
    for _, rows in table.groupby("family"):
        cost = rows.pivot(index="series", columns="n_landmarks", values="best_linear_cost")
        assert cost.loc["u(x)", 256] == pytest.approx(cost.loc["u(x)", 32], rel=0.05)
        assert 0 < cost.loc["u(x,z)", 256] < cost.loc["u(x,z)", 32] / 4 < cost.loc["u(x)", 256]
        assert cost.loc["u(z)"].abs().max() < 1e-10


@pytest.mark.slow
def test_training_spans_three_decades_and_beats_the_untrained_control(family):
    result = verify.check("error-transform", toys.learnable(family), training="checkpoints", n_docs=50_000, n_draws=8)
    control, *trained = result.details["critics"]
    assert control["series"] == "untrained"
    assert decades([control, *trained]) > 3
    assert trained[-1]["surrogate_error"] < control["surrogate_error"] / 100
    assert trained[-1]["best_linear_risk"].value < control["best_linear_risk"].value


def test_the_truth_as_a_critic_costs_nothing(family):
    problem = toys.moderate(family)
    result = verify.check("error-transform", problem, problem.model)
    assert result.verdict == "holds"
    assert result.details["critics"][0]["excess_cross_entropy"] < 1e-25


@pytest.mark.parametrize("critic", [Constant(), Constant(-np.inf), Constant(40.0)])
def test_a_useless_critic_gets_a_vacuous_bound(critic):
    assert verify.check("error-transform", toys.moderate("single"), critic, n_draws=2).verdict == "vacuous"


def test_a_critic_that_cannot_be_normalised_predicts_0_and_has_no_bound():
    problem = toys.moderate("single")
    (row,) = verify.check("error-transform", problem, Constant(-np.inf), n_draws=2).details["critics"]
    assert row["normalised_risk"] == pytest.approx(problem.label_variance().value + problem.label_mean().value ** 2)
    assert row["normalised_risk_bound"] == np.inf


def test_where_g_is_huge_the_first_bound_is_vacuous_and_the_one_with_no_g_decides():
    result = verify.check("error-transform", with_redundancy(1e-4, "lda"), n_draws=2)
    assert result.parts[0].verdict == "vacuous"
    assert {part.verdict for part in result.parts[1:]} == {"holds"}
    assert (result.verdict, result.deciding_part.name) == ("holds", NORMALISED_RISK.wording)


@pytest.mark.parametrize("max_cells", [10**7, 0])
def test_a_critic_that_allows_what_hardly_occurs_keeps_a_bound_on_its_risk(max_cells):
    true, smoothed = (
        topicsim.SingleTopic([[0.9 - rare, 0.1, rare], [0.1, 0.9 - rare, rare], [rare, rare, 1 - 2 * rare]])
        for rare in (1e-12, 1e-3)
    )
    problem = topicsim.Problem(true, (1, 1), topicsim.Label([-1, 1, 0]), max_cells=max_cells)
    verdicts = {part.name: part.verdict for part in verify.check("error-transform", problem, smoothed, n_draws=2).parts}
    assert verdicts[HELLINGER_RISK.wording] == "holds"
    assert verdicts[NORMALISED_RISK.wording] == "vacuous"


def test_true_zeros_in_the_odds():
    problem = topicsim.Problem(topicsim.SingleTopic(np.eye(3)), (2, 2), topicsim.Label([-1, 0, 1]))
    assert verify.check("error-transform", problem).verdict == "holds"


def test_with_no_bound_on_the_odds_the_normalised_critic_leads():
    problem = toys.anchored("lda")  # its lengths are Poisson
    problem.n_samples = 2000
    result = verify.check("error-transform", problem, Altered(problem.model, lambda scores: 0.9 * scores), n_draws=2)
    assert (result.verdict, result.deciding_part.name) == ("holds", NORMALISED_RISK.wording)
    assert "odds_bound()" in result.parts[0].note
    assert result.details["excess_cross_entropy"].value > 0


def test_the_sampled_chain_measures_what_the_table_does(family):
    exact = with_redundancy(0.1, family, lengths=(2, 2))
    critic = type(exact.model)(topicsim.separated_topics(3, 6, 0.6), *([0.3] * (family == "lda")))
    sampled = topicsim.Problem(exact.model, exact.lengths, exact.label, max_cells=0)
    truth, found = (verify.check("error-transform", each, critic, n_draws=16) for each in (exact, sampled))
    (row,), (estimates,) = truth.details["critics"], found.details["critics"]
    for name in (
        "excess_cross_entropy",
        "surrogate_error",
        "normalised_error",
        "normalised_divergence",
        "plug_in_risk",
    ):
        low, high = estimates[name].interval(0.9999)
        assert low <= row[name] <= high < 2 * low, name
    assert estimates["odds_bound"] >= row["odds_bound"]
    assert estimates["linear_bound"] >= row["linear_bound"]
    # A sample cannot show that ĝ/g* is bounded, and this critic was not asked about short landmarks.
    others = [part for part in found.parts if "sinh" not in part.name and "short" not in part.name]
    assert {part.verdict for part in others} <= {"holds", "vacuous"}


def test_the_two_sharper_bounds_have_their_closed_forms():
    # On K disjoint equal topics with a label of ±1, ĝ = (1 + t)·g* has the error t² = 4(1+G)Δ as t → 0, and KL = 0.
    problem = topicsim.Problem(topicsim.SingleTopic(np.eye(4)), (1, 1), topicsim.Label([1, -1, 1, -1]))
    critic = Altered(problem.model, lambda scores: scores + np.log1p(1e-4))
    (row,) = verify.check("error-transform", problem, critic, n_draws=2).details["critics"]
    assert [row["surrogate_error"], row["linear_bound"]] == pytest.approx([1e-8, 1e-8], rel=1e-3)
    assert [row["normalised_error"], row["normalised_bound"]] == pytest.approx([0, 0], abs=1e-14)


@pytest.mark.parametrize("max_cells", [0, 10**7], ids=["sampled", "table"])
@pytest.mark.parametrize("twin", ["no-constant", "no-odds", "unnormalised"])
def test_a_twin_breaks_only_the_link_that_it_restates(family, twin, max_cells):
    problem = toys.moderate(family)
    problem.max_cells, problem.n_samples = max_cells, 1000
    result = verify.check("error-transform", problem, twin=twin, n_draws=2)
    violated = [part.name for part in result.parts if part.verdict == "violated"]
    assert violated == [verify.CLAIMS["error-transform"].twins[twin]]


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize(("factor", "wanted"), [(1, "holds"), (1 - 1e-6, "violated")])
def test_a_link_that_is_an_equality_is_judged_to_round_off(seed, factor, wanted):
    class Understated(topicsim.Table):
        def compare(self, critic=None):
            compared = super().compare(critic)
            understated = compared.odds_error() * factor
            compared.odds_error = lambda: understated
            return compared

    # With one view Z, Cauchy–Schwarz loses nothing.
    rng = np.random.default_rng(seed)
    table = Understated(rng.dirichlet(np.ones(4))[:, None], rng.normal(size=(4, 1)))
    parts = verify.check("error-transform", table, n_draws=2).parts
    assert [part.verdict for part in parts if part.name.startswith("E[(μ̂ − μ)²] ≤ E")] == [wanted]


def test_nearly_independent_views_refute_nothing():
    model = topicsim.SingleTopic([[0.3, 0.3, 0.4], [0.30001, 0.29997, 0.40002]])
    problem = topicsim.Problem(model, (1, 1), topicsim.Label([1, -1], word=[1, -2, 0.5], x_weight=1))
    assert verify.check("error-transform", problem, n_draws=2).verdict in ("holds", "vacuous")


def test_the_slope_is_found_where_the_first_order_error_nearly_cancels():
    joint = np.full((2, 2), 0.25)
    u = topicsim.Table(joint, joint).scores(Perturbed("u(z)", 1.0, seed=0))[0]
    table = topicsim.Table(joint, [[u[1], -0.999 * u[0]]] * 2)
    rates = [part for part in verify.check("error-transform", table, n_draws=2).parts if part.kind == "rate"]
    assert [part.verdict for part in rates] == ["holds"] * 3
